"""When did it start, and with what? Read `series`, `shifts`, `steps`, `explanations`, then `report` and `moment`."""
