-- Where did production differ from the table, and what would a new mapping move?

-- What did the gateway face, and what did it do? One row per distinct input to the decision table.
create temp macro situations(scope, sequences) as table
select
    route_id,
    native_reason,
    state,
    cause,
    is_allowed,
    logged_state,
    coalesce(cause <> 'not_logged' and logged_state not in (state, cause), false) as state_differs,
    action,
    schema_valid,
    coalesce(bytes_emitted > 0, false) as delivered,
    attempt_number < attempts_allowed as has_attempts_left,
    count(*) as count,
    min(request_id) as example
from attempts(scope, sequences)
group by all
order by all;

-- The records whose kind is in `moves`, with what a candidate mapping would make of each.
create temp macro moved_records(scope, moves) as table
with moved as (
    select unnest(
        from_json(moves, '[{"kind": "UBIGINT", "state_after": "VARCHAR", "cause_after": "VARCHAR"}]'), recursive := true
    )
)

select
    timestamp, request_id, action_scope, route_id, provider_family, native_reason,
    state as state_before, cause as cause_before, state_after, cause_after, sources.name as source, position
from scoped(scope) join moved using (kind) join sources using (source_id)
order by state_after <> 'complete', source_id, position, row_id;
