"""The flat reader: DuckDB alone reads the usual rows of a large log that has no bodies, and leaves the odd ones."""
