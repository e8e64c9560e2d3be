-- One row per group and hour that has generations.
select
    group_index,
    hour,
    sum(records)::bigint as total,
    sum(if(is_truncated, records, 0))::bigint as cut,
    sum(if(has_reason or is_truncated, records, 0))::bigint as reasoned
from group_hours join endings using (kind) join groups using (group_key)
where hour is not null and is_generation
group by all
order by group_index, hour
