-- The records whose kind is in $kinds, with what a candidate mapping would make of each.
with moved as (
    select unnest(
        from_json($kinds, '[{"kind": "UBIGINT", "state_after": "VARCHAR", "cause_after": "VARCHAR"}]'), recursive := true
    )
)

select
    timestamp, request_id, action_scope, route_id, provider_family, native_reason,
    state as state_before, cause as cause_before, state_after, cause_after, sources.name as source, position
from scoped join moved using (kind) join sources using (source_id)
order by state_after <> 'complete', source_id, row_id
