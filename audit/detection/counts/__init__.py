"""How many? Counted in SQL."""
