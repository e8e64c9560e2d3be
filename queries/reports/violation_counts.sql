-- One row per rule, verdict and route. `option` is the flag of `audit records` that finds the first example.
select
    rule,
    verdict,
    route_id,
    count(*) as actions,
    sum(wasted_units)::bigint as wasted_units,
    min(label, 3) as examples,
    arg_min(case when action_scope is not null then '--action' when request_id is not null then '--request' else '' end, label)
        as option
from violations
group by all
order by rule, actions desc, route_id
