-- How did each group's records end? One row per group, in order.
with counted as (
    select
        group_key,
        cause,
        sum(records)::bigint as records,
        bool_or(is_generation and (has_reason or is_truncated)) as can_judge
    from group_hours join endings using (kind)
    group by all
)

select group_key, list(cause) as causes, list(records) as counts, bool_or(can_judge) as can_judge
from counted
group by group_key
order by group_key
