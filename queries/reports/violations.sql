-- Did the gateway act safely? Each rule is a SELECT in queries/rules, on `attempts`, `sequences` or `steps`.
-- It gives `row_id`, `broken` (null if the log cannot tell) and `wasted_units` for each record that it concerns.

-- What can be checked? One row per combination of the fields and settings in `needs` that an action has.
create temp macro action_fields(scope, sequences, needs) as table
with per_record as not materialized (
    select action_key, is_lone, columns(lambda name: list_contains(needs, name)) is not null
    from (
        select * replace (
            action as selected_action, nullif(cause, 'not_logged') as native_reason,
            nullif(contract, false) as contract, nullif(stop_strings, false) as stop_strings
        )
        from (
            select *, true as is_lone from lone_attempts(scope, sequences)
            union all
            select *, false from query_table(sequences)
        )
    )
),

per_action as (
    select * exclude (action_key, is_lone), 1 as records from per_record where is_lone
    union all
    select bool_or(columns(* exclude (action_key, is_lone))), count(*) from per_record where not is_lone group by action_key
)

select * exclude (records), count(*) as actions, sum(records)::bigint as records
from per_action
group by all;

-- One row per rule and action, at the first of the stored `verdicts` that broke it. `waived` lists the waivers in force.
create temp macro violations(scope, verdicts, waived) as table
with waivers as (
    select unnest(from_json(waived, '[{
        "rule": "VARCHAR", "route": "VARCHAR", "conditions": "INTEGER", "up_to": "DOUBLE"
    }]'), recursive := true)
),

covered as (
    select waivers.rule, row_id
    from waivers
    join query_table(verdicts) as found on found.rule = waivers.rule and broken
    join classified(scope) using (row_id)
    join (select route_id, count(*) as calls from scoped(scope) group by route_id) using (route_id)
    where coalesce(route = route_id, true) and (waivers.conditions is null or (waivers.conditions, row_id) in (from matching_rows))
    qualify up_to is null or count(*) over (partition by waivers, route_id) <= up_to * calls
),

located as (
    select
        rule, action_scope, request_id, route_id, timestamp, source_id, position, label, row_id,
        sum(if(broken, wasted_units, null)) over (partition by rule, action_key)::bigint as wasted_units,
        action_key,
        case
            when broken is null then 'undecided'
            when (rule, row_id) in (from covered) then 'waived'
            else 'broken'
        end as verdict
    from query_table(verdicts) as found join acted(scope) using (row_id)
)

from located
qualify row_number() over (
    partition by rule, action_key order by verdict = 'undecided', verdict = 'waived', timestamp, row_id
) = 1;

-- One row per rule, verdict and route. `option` is the flag of `audit records` that finds the first example.
create temp macro violation_counts(violations) as table
select
    rule,
    verdict,
    route_id,
    count(*) as actions,
    sum(wasted_units)::bigint as wasted_units,
    min(label, 3) as examples,
    arg_min(case when action_scope is not null then '--action' when request_id is not null then '--request' else '' end, label)
        as option
from query_table(violations)
group by all
order by rule, actions desc, route_id;

-- One row per rule and action that broke it.
create temp macro list_violations(violations) as table
select
    rule, action_scope, request_id, route_id, timestamp, sources.name as source, position, wasted_units,
    verdict = 'waived' as waived
from query_table(violations) join sources using (source_id)
where verdict <> 'undecided'
order by rule, timestamp, action_scope, request_id, source_id, position;
