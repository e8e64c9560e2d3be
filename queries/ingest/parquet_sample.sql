-- The first $rows rows of $file, as JSON.
select to_json(sampled) as document
from (from read_parquet($file, hive_partitioning = false) limit $rows) as sampled
