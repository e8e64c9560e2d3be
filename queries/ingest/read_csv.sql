-- The rows of CSV files that were rewritten with no header and no broken row.
select $source_ids[file_index::integer + 1] as source_id, *
from read_csv(
    $files, columns = $columns, delim = ',', quote = '"', escape = '"', new_line = '\n', header = false,
    auto_detect = false, hive_partitioning = false, max_line_size = $object_size, buffer_size = 2 * $object_size
)
