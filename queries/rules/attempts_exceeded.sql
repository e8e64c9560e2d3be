-- fires: an action made more attempts than its route allows
-- needs: action_scope selected_action
-- undecided: selected_action on every attempt
-- fix: Count attempts per user action, across routes, and degrade when they are used up.
select
    row_id,
    case
        when attempt_number > attempts_allowed then true
        -- Each earlier step with no known action may have spent an attempt.
        when attempt_number + coalesce(sum((action is null)::integer) over earlier, 0) <= attempts_allowed then false
    end as broken,
    spent_units as wasted_units
from steps
window earlier as (partition by action_scope order by step rows between unbounded preceding and 1 preceding)
