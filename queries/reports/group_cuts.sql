-- Hidden cuts, and user actions with a cut. One row per group.
with hidden as (
    select group_key, count(*) as suspected
    from grouped
    where suspected and (
        output_units >= 0.9 * max_output_units
        or output_units between (select min(lowest) from ceilings) and (select max(highest) from ceilings)
    )
    group by group_key
),

cut as (
    select group_key, count(distinct hash(action_scope)) as actions_truncated
    from grouped
    where is_truncated and action_scope is not null
    group by group_key
)

select group_index, coalesce(suspected, 0) as suspected, actions, coalesce(actions_truncated, 0) as actions_truncated
from groups
left join hidden using (group_key)
left join cut using (group_key)
left join group_actions using (group_key)
order by group_index
