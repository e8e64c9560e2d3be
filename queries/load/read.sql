-- How each layout of file is read.

-- query: read_csv
-- The rows of CSV files that were rewritten with no header and no broken row.
select $source_ids[file_index::integer + 1] as source_id, *
from read_csv(
    $files, columns = $columns, delim = ',', quote = '"', escape = '"', new_line = '\n', header = false,
    auto_detect = false, hive_partitioning = false, max_line_size = $object_size, buffer_size = 2 * $object_size
)

-- query: read_documents
-- JSON rows, each kept whole.
select
    $source_ids[file_index::integer + 1] as source_id,
    not coalesce(starts_with(document, '{'), false) as is_empty,
    document
from read_json(
    $files, format = $layout, compression = $codec, columns = {document: 'JSON'}, records = false,
    ignore_errors = true, hive_partitioning = false, maximum_object_size = $object_size
)

-- query: read_json
-- JSON rows, with only the keys in $columns parsed. A line that cannot be parsed gives a row of nulls.
select $source_ids[file_index::integer + 1] as source_id, *
from read_json(
    $files, format = $layout, compression = $codec, columns = $columns, records = true,
    ignore_errors = true, case_insensitive_keys = true, hive_partitioning = false, maximum_object_size = $object_size
)

-- query: read_parquet
-- The rows of Parquet files that share one schema.
select $source_ids[file_index::integer + 1] as source_id, *
from read_parquet($files, hive_partitioning = false)

-- query: parquet_columns
-- One row per column of $file.
describe from read_parquet($file, hive_partitioning = false)

-- query: parquet_sample
-- The first $rows rows of $file, as JSON.
select to_json(sampled) as document
from (from read_parquet($file, hive_partitioning = false) limit $rows) as sampled

-- query: try_pattern
-- Fails if $pattern is no regular expression.
select regexp_matches('', $pattern)

-- query: try_time_format
-- Fails if $time_format is no strptime format.
select try_strptime('', $time_format)

-- query: stage
-- Write the loaded records, which hold no log text, to $file.
copy (select * exclude (is_call, opens_row, misread) from records) to $file (format parquet, compression lz4)
