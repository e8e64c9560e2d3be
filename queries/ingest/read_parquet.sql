-- The rows of Parquet files that share one schema.
select $source_ids[file_index::integer + 1] as source_id, *
from read_parquet($files, hive_partitioning = false)
