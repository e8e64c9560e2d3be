-- Which requests never got a good response? `wanted` is as in records.sql.
--
-- A call is one attempt, with all its choices. A request is a call and the further attempts at it. A thread is where
-- those are looked for: an action, which may be a whole conversation; else a batch line's id; else the application's
-- own request id, where the provider's id is another; else the call alone.

-- An aggregate: true if any value is, else null if any is unknown, else false.
create temp macro any_or_unknown(x) as case when bool_or(x) then true when count(x) = count(*) then false end;

-- An id that much of the traffic shares, such as a header with one value, does not show that two calls are one request.
create temp macro placeholder_actions() as table
with named as not materialized (from records where not is_copy and action_scope <> '')

select action_scope
from named join endings using (kind)
where hash(action_scope) in (select hash(action_scope) from named group by all having count(*) >= 10)  -- only narrows the search
group by action_scope
having count(*) filter (where is_finished) >= 10
    and (count(*) >= 0.2 * (select count(*) from named) or min(user_key) <> max(user_key));

-- The records of each thread that has a bad ending.
create temp macro troubled_records(scope, wanted) as table
with marked as not materialized (
    select
        *,
        -- Backends reuse ids, so the choices of a call share its time too.
        hash(request_id, timestamp, fallback_attempt, if(request_id is null, (source_id, position), null)) as call_key,
        coalesce(action_scope, custom_id) is null and response_id <> request_id as has_own_request_id,
        case
            when action_scope is not null then hash(1, action_scope)
            when custom_id is not null then hash(2, custom_id)
            when has_own_request_id then hash(3, request_id)
            else call_key
        end as thread,
        -- A route that is capped by design has nothing to re-run, unless it is asked about by name.
        ((is_truncated or suspected is true) and (not is_by_design or scope['routes'] is not null)) or is_interrupted
            or (custom_id is not null and cause = 'unavailable')
            or (not may_hide_truncation and list_contains(wanted['causes']::varchar[], cause) is true) as is_bad
    from judged(scope)
)

select
    thread, call_key, row_id, source_id, position, timestamp, fallback_attempt, action, cause, is_bad, is_generation,
    -- A failure often names a model by its alias, and a response by its snapshot.
    regexp_replace(lower(model_alias), '^.*/|[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|latest)$', '', 'g') as model,
    if(action_scope is null and custom_id is not null and not route_is_model, nullif(route_id, '(no route)'), null) as task,
    coalesce(action_scope in (from placeholder_actions), false) as is_placeholder,
    score is not null as is_scored, max_output_units,
    hash(route_id, model_alias, source_id, coalesce(max_output_units, 0)) in (from separate_runs(scope)) as is_separate_run,
    in_scope, input_units, bytes_emitted, stream_started, cache_hit,
    -- An id that spans a long time is a placeholder, and ties nothing together.
    action_scope is not null or (
        has_own_request_id and min(call_key) over same <> max(call_key) over same
        and epoch(max(timestamp) over same) - epoch(min(timestamp) over same) < 1800
    ) is true as in_action,
    action_scope is null and custom_id is not null as is_line,
    (is_finished or cause = 'paused') and not is_bad and schema_valid is not false as is_good,
    action_scope = wanted['action']::varchar or wanted['request']::varchar in (request_id, custom_id, response_id)
        as is_named,
    -- If one key has the same choice twice, those are two separate calls.
    row_number() over (partition by thread, call_key, choice order by source_id, position, row_id) as repetition
from marked left join action_names using (selected_action)
where thread in (select thread from marked where is_bad and selects_names(scope, route_id, model_alias))
window same as (partition by thread);

-- One row per file whose batch ids also name other requests, as "request-1" does in every batch.
create temp macro files_reusing_ids(scope) as table
select distinct unnest(files) as source_id
from (
    select list(source_id) as files
    from classified(scope)
    where custom_id is not null and is_finished
    group by custom_id
    having count(distinct nullif(input_units, 0)) > 1
);

-- One row per call of those threads. `step` counts up through each thread, and is unique among all.
create temp macro troubled_calls(scope, wanted) as table
with calls as (
    select
        thread,
        min(timestamp) as began,
        min((source_id, position, row_id)) as place,
        coalesce(min(fallback_attempt), 0) as counter,
        max(nullif(input_units, 0)) as size,
        min(model) as model,
        min(task) as task,
        bool_or(is_scored) as is_scored,
        bool_or(is_separate_run) as is_separate_run,
        coalesce(max(max_output_units), 0) as cap,
        bool_or(is_placeholder) as is_placeholder,
        bool_or(in_action) as in_action,
        bool_or(is_line) as is_line,
        bool_or(is_line and source_id not in (from files_reusing_ids(scope))) as has_own_id,
        bool_or(in_scope) as in_scope,
        bool_or(is_named) as is_named,
        bool_or(is_generation) as is_generation,
        bool_or(is_good) as is_good,
        count(action) > 0 as is_decided,
        bool_or(action in ('retry', 'repair', 'fallback')) is true as was_retried,
        bool_or(action in ('accept', 'continue')) is true as was_taken,
        -- A bad choice does no harm where the gateway took a good one.
        if(bool_or(is_good and action = 'accept'), null, min(row_id) filter (where is_bad)) as bad_row,
        bool_or(is_bad and action = 'accept') is true as accepted_bad,
        bool_or(cause = 'tool_call') as asked_for_tool,
        bool_or(cause in ('not_logged', 'unspecified', 'unmapped')) as has_unknown_ending,
        any_or_unknown(case
            when bytes_emitted > 0 or (is_bad and action = 'accept') then true
            when bytes_emitted = 0 or not is_generation then false
            when action not in ('accept', 'continue') and stream_started is not true then false
        end) as reached_user,
        any_or_unknown(is_bad and is_generation and cache_hit) as from_cache
    from troubled_records(scope, wanted)
    group by thread, call_key, repetition
),

-- Many batch results have no time. A line is sent again because it failed, so there the failures come first.
timed as (
    select
        *,
        is_line and bool_or(began is null) over same as is_unordered,
        -- Another model's answer is no retry, nor is the answer to another task's question of the same number.
        hash(thread, coalesce(model, min(model) over same), coalesce(task, min(task) over same)) as asker
    from calls
    window same as (partition by thread)
)

select
    *,
    row_number() over (
        order by thread, if(is_unordered, (bad_row is null and is_good, is_generation), null), began, counter, place
    ) as step,
    dense_rank() over (partition by thread order by counter) as counter_rank
from timed;

-- Those calls, each with the step of the next attempt at the same request, or null. `calls` names their stored rows.
create temp macro linked_calls(calls) as table
with counted_retries as (
    -- A higher attempt number continues the nearest call with the number below, by choice one of its own size.
    select coalesce(alike.step, nearest.step) as step, min(retry.step) as counted_next
    from query_table(calls) as retry
    asof left join (from query_table(calls) where not is_good or was_retried) as alike
        on retry.thread = alike.thread and retry.counter_rank - 1 = alike.counter_rank and retry.size = alike.size
        and retry.step > alike.step
    asof left join (from query_table(calls) where not was_taken) as nearest
        on retry.thread = nearest.thread and retry.counter_rank - 1 = nearest.counter_rank and retry.step > nearest.step
    where retry.counter_rank > 1
    group by all
),

neighbours as (
    select
        *,
        lead(step) over in_thread as following,
        lead(size) over in_thread as following_size,
        lead(not is_generation) over in_thread and lead(step, 2) over in_thread is null as only_a_failure_follows,
        if(size is null, null, lead(step) over (partition by thread, size order by step)) as same_size,
        if(size is null, null, lead(step) over (partition by asker, size order by step)) as asked_again,
        lead(step) over (partition by asker order by step) as asked_next,
        lead(size) over (partition by asker order by step) as size_asked_next,
        max((cap, is_good, step, place[1])) filter (where not is_separate_run) over (partition by asker) as roomiest,
        bool_or(is_good) over later as good_follows,
        bool_or(is_good and size is null) over later as unsized_good_follows
    from query_table(calls)
    window
        in_thread as (partition by thread order by step),
        later as (partition by asker order by step rows between 1 following and unbounded following)
)

select
    *,
    case
        when not in_action and not is_line then null
        when counted_next is not null then counted_next
        when was_retried then if(following_size is null, following, coalesce(same_size, following))
        when is_placeholder or (is_good and bad_row is null) then null
        -- An eval asks a question several times on purpose. A re-run has a larger cap, or else a file of its own.
        when is_scored and is_line and is_generation
            then if(roomiest[1] > cap or (cap = 0 and roomiest[4] <> place[1]), roomiest[3], null)
        when has_own_id and (size is null or size_asked_next is null) then asked_next
        -- A failure has no size to match. As the last call it can count as an attempt, since it recovers nothing.
        when following_size is null and only_a_failure_follows then following
        else asked_again
    end as next_attempt,
    (not in_action and not is_line) or is_placeholder or if(size is null, good_follows, unsized_good_follows) is true and not is_scored
        as may_be_recovered
from neighbours left join counted_retries using (step);

-- One row per request to re-run, with the `row_id` of its last bad response. `links` names the rows of `linked_calls`.
create temp macro unrecovered(links, wanted) as table
with recursive jumps as (
    select step, coalesce(next_attempt, step) as target, 1::bigint as reach from query_table(links)
    union all
    -- Each round doubles the reach, so that a long run of retries takes few rounds.
    select here.step, there.target, 2 * here.reach
    from jumps as here join jumps as there on here.target = there.step
    where here.reach < (select max(length) from (select count(next_attempt) as length from query_table(links) group by thread))
),

threads as (
    select
        thread,
        bool_or(is_named) as is_named,
        any_or_unknown(case
            when not is_generation then false
            when asked_for_tool then if(is_decided, was_taken, nullif(following is not null, false))
            -- Without an action's id, its other steps cannot be seen.
            when in_action and not has_unknown_ending then false
        end) as ran_tool
    from query_table(links)
    group by thread
),

requests as (
    select
        thread,
        -- A response says more than a failure to get one.
        arg_max(bad_row, (is_generation, step)) filter (where bad_row is not null) as row_id,
        count(*) as attempts,
        any_or_unknown(reached_user) as reached_user,
        any_or_unknown(from_cache) as from_cache,
        bool_or(accepted_bad and bad_row is not null) as was_accepted,
        bool_or(is_placeholder) as is_placeholder,
        arg_max(may_be_recovered, step) and not was_accepted as may_be_recovered
    from query_table(links) as calls
    join (select step, max(target) as request from jumps group by step) using (step)
    group by thread, request
    having bool_or(in_scope) and (
        was_accepted
        or max(step) filter (where bad_row is not null) >= coalesce(max(step) filter (where is_good), 0)
    )
)

select row_id, attempts, ran_tool, reached_user, from_cache, may_be_recovered, is_placeholder
from requests join threads using (thread)
where is_named or coalesce(wanted['action']::varchar, wanted['request']::varchar) is null;
