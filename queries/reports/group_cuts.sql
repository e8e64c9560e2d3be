-- User actions, and those with a cut. One row per group that logs actions.
-- The mask only narrows the search: the scan can apply it, and so need not unpack every action's name.
set variable cut_mask = (
    select list(slot in (select kind % 4096 from endings where is_truncated) order by slot) from range(4096) as slots(slot)
);

with cut as (
    select group_key, count(distinct hash(action_scope)) as actions_truncated
    from grouped
    where getvariable('cut_mask')[(stored_kind % 4096)::integer + 1] and is_truncated and action_scope is not null
    group by group_key
)

select group_index, actions, coalesce(actions_truncated, 0) as actions_truncated
from groups
join group_actions using (group_key)
left join cut using (group_key)
