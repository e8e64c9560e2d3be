"""The only package that imports DuckDB: connections, tables, named queries."""
