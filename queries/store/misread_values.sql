-- Which fields held values of the wrong type? One row per source and field. $source_ids
select source_id, field, count(*) as count, min(position) as first_position
from records, (select unnest(misread_fields()) as field, unnest(range(len(misread_fields()))) as bit)
where is_call and misread > 0 and source_id in (select unnest($source_ids)) and misread & (1 << bit) > 0
group by all
order by all
