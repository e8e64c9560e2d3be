"""From paths to rows of `records`: find the files, detect each one's format, load, account for every row."""
