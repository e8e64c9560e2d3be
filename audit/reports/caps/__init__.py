"""What cap do I need? `today` picks the answers that still count, `advice` sizes the cap, and `report` shows it."""
