-- One row per rule and action, at the first record that broke it. $waivers lists those in force.
create or replace temp table violations as
with waivers as (
    select unnest(from_json($waivers, '[{"rule": "VARCHAR", "route": "VARCHAR"}]'), recursive := true)
),

located as (
    select
        rule, action_scope, request_id, route_id, timestamp, source_id, position, label, row_id,
        sum(if(broken, wasted_units, null)) over (partition by rule, action_key)::bigint as wasted_units,
        action_key,
        case
            when broken is null then 'undecided'
            when exists (from waivers where waivers.rule = verdicts.rule and coalesce(route = route_id, true)) then 'waived'
            else 'broken'
        end as verdict
    from verdicts join acted using (row_id)
)

from located
qualify row_number() over (
    partition by rule, action_key order by verdict = 'undecided', verdict = 'waived', timestamp, row_id
) = 1
