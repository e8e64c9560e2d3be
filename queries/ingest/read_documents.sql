-- JSON rows, each kept whole.
select
    $source_ids[file_index::integer + 1] as source_id,
    not coalesce(starts_with(document, '{'), false) as is_empty,
    document
from read_json(
    $files, format = $layout, compression = $codec, columns = {document: 'JSON'}, records = false,
    ignore_errors = true, hive_partitioning = false, maximum_object_size = $object_size
)
