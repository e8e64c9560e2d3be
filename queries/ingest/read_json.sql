-- JSON rows, with only the keys in $columns parsed. A line that cannot be parsed gives a row of nulls.
select $source_ids[file_index::integer + 1] as source_id, *
from read_json(
    $files, format = $layout, compression = $codec, columns = $columns, records = true,
    ignore_errors = true, case_insensitive_keys = true, hive_partitioning = false, maximum_object_size = $object_size
)
