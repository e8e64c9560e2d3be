-- What did the gateway face, and what did it do? One row per distinct input to the decision table.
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
from attempts
group by all
order by all
