"""What needs attention this week? Read `measure`, then `attention`, `opening` and `report`."""
