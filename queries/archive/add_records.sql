-- Add the staged records of $staged_ids under the store's own $source_ids. What was pruned stays out.
insert into records by name
select * replace ($source_ids[list_position($staged_ids, source_id)] as source_id)
from read_parquet($file, hive_partitioning = false)
where list_contains($staged_ids, source_id)
    and coalesce(timestamp >= (select value::timestamptz from meta where key = 'pruned_before'), true)
