-- How each layout of file is read.

-- query: csv
-- The rows of CSV files that were rewritten with no header and no broken row.
select $source_ids[file_index::integer + 1] as source_id, *
from read_csv(
    $files, columns = $columns, delim = ',', quote = '"', escape = '"', new_line = '\n', header = false,
    auto_detect = false, hive_partitioning = false
)

-- query: spool
-- The calls that Python found, with the text fields in $columns.
from read_json(
    $file, format = 'newline_delimited', compression = 'uncompressed', columns = $columns, records = true,
    hive_partitioning = false
)

-- query: json
-- JSON rows, with only the keys in $columns parsed. A line that cannot be parsed gives a row of nulls.
select $source_ids[file_index::integer + 1] as source_id, *
from read_json(
    $files, format = $layout, compression = $codec, columns = $columns, records = true,
    ignore_errors = true, case_insensitive_keys = true, hive_partitioning = false
)

-- query: bundle
-- The same, where each row gives its file's number. A line that cannot be parsed does not, and fails the bundle.
select coalesce("audit source", error('a damaged line')) as source_id, *
from read_json(
    $files, format = 'newline_delimited', compression = 'uncompressed', columns = $columns, records = true,
    ignore_errors = true, case_insensitive_keys = true, hive_partitioning = false
)

-- query: parquet
-- The rows of Parquet files that share one schema.
select $source_ids[file_index::integer + 1] as source_id, *
from read_parquet($files, hive_partitioning = false)

-- query: parquet_columns
-- One row per column of $file.
describe from read_parquet($file, hive_partitioning = false)

-- query: parquet_documents
-- The rows of $file, as JSON.
select to_json(document) from read_parquet($file, hive_partitioning = false) as document

-- query: try_pattern
-- Fails if $pattern is no regular expression.
select regexp_matches('', $pattern)

-- query: try_time_format
-- Fails if $time_format is no strptime format.
select try_strptime('', $time_format)

-- query: stage
-- Write the loaded records, which hold no log text, to $file.
-- A row group here can overshoot by 2,047 rows, and must still fit one of the store's, which holds 122,880.
-- Otherwise the store gains a sliver after each, and merges them on closing, which writes the table a second time.
copy (select * exclude (is_call, doubt, opens_row, misread) from records)
to $file (format parquet, compression lz4, row_group_size 120000)
