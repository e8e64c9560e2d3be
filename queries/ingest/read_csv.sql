-- The rows of one CSV file whose header is already blanked. Lines that do not fit go to `reject_errors`.
select $source_ids[1] as source_id, *
from read_csv(
    $files, columns = $columns, delim = $delimiter, quote = '"', escape = '"', new_line = '\n', header = false,
    auto_detect = false, store_rejects = true, hive_partitioning = false, max_line_size = $object_size,
    buffer_size = 2 * $object_size
)
