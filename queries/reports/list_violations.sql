-- One row per rule and action that broke it.
select
    rule, action_scope, request_id, route_id, timestamp, sources.name as source, position, wasted_units,
    verdict = 'waived' as waived
from violations join sources using (source_id)
where verdict <> 'undecided'
order by rule, timestamp, action_scope, request_id, source_id, position
