-- Which rows gave no field at all? One row per source. $source_ids
select source_id, list(position order by position) as positions
from records
where is_call is null and source_id in (select unnest($source_ids))
group by source_id
