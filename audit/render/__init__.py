"""A Report as a table, JSON, CSV, Markdown, HTML, JSONL or Parquet. Log text stays text in each."""
