-- Which rows? What do I re-run? `wanted` is a struct of `states`, `causes`, `suspected`, `action` and `request`.

-- Whether --state, --cause and --suspected keep a record.
create temp macro is_wanted(wanted, state, cause, suspected) as
    (wanted['states'] is null or list_contains(wanted['states']::varchar[], state))
    and (wanted['causes'] is null or list_contains(wanted['causes']::varchar[], cause))
    and (not wanted['suspected'] or suspected);

-- The wanted records in scope, in the order of their files.
create temp macro listed_records(scope, wanted) as table
select * exclude (source_id, row_id, in_scope)
from exportable(scope)
where in_scope and is_wanted(wanted, state, cause, suspected)
order by source_id, position, row_id;

-- How many those are, and the id of the first. One row.
create temp macro listed_count(scope, wanted) as table
select count(*) as records, arg_min(request_id, (source_id, position, row_id)) as example
from judged(scope)
where in_scope and is_wanted(wanted, state, cause, suspected);

-- Every record of the action, or of the request's action, that was named: in order of time, attempt and position.
create temp macro action_records(scope, wanted) as table
with named as (
    select action_scope, row_id
    from scoped(scope)
    where action_scope = wanted['action']::varchar or wanted['request']::varchar in (request_id, custom_id)
)

select * exclude (source_id, row_id, in_scope)
from exportable(scope)
where (action_scope in (select action_scope from named) or row_id in (select row_id from named))
    and is_wanted(wanted, state, cause, suspected)
order by timestamp, fallback_attempt, choice, source_id, position, row_id;

-- One row per action that ended badly or accepted a bad ending.
create temp macro unrecovered(scope, sequences, wanted) as table
with bad as (
    select row_id from judged(scope) where is_truncated or is_interrupted or suspected
),

judged_attempts as (
    select
        action_key, action_scope, request_id, row_id, step, action, cause, bytes_emitted, is_cached, is_finished,
        is_generation,
        row_id in (from bad) as is_bad
    from attempts(scope, sequences)
    where action_key in (select action_key from acted(scope) where row_id in (from bad))
),

marked as (
    select
        *,
        -- A later attempt that generated nothing recovered nothing.
        step = max(if(is_generation, step, null)) over (partition by action_key) as is_last,
        step < max(step) over (partition by action_key) as was_followed,
        bool_or(action = 'accept' and is_finished and not is_bad) over (partition by action_key, step) as took_a_good_choice
    from judged_attempts
)

select
    arg_max(row_id, (step, -row_id)) filter (where is_bad and (is_last or action = 'accept')) as row_id,
    max(step) as attempts,
    bool_or(cause = 'tool_call' and coalesce(action in ('accept', 'continue'), was_followed)) as ran_tool,
    coalesce(bool_or(bytes_emitted > 0 or (is_bad and action = 'accept')), false) as reached_user,
    bool_or(is_bad and is_cached) as from_cache
from marked
group by action_key
having bool_or(is_bad and (is_last or action = 'accept') and took_a_good_choice is not true)
    and coalesce(bool_or(action_scope = wanted['action']::varchar or request_id = wanted['request']::varchar), false)
        >= (coalesce(wanted['action']::varchar, wanted['request']::varchar) is not null);

-- The re-run list, from the stored rows of `unrecovered`.
create temp macro rerun_list(scope, unrecovered, wanted) as table
select * exclude (source_id, row_id, in_scope, user_key, cost_usd), user_key, cost_usd
from exportable(scope) join query_table(unrecovered) using (row_id)
where is_wanted(wanted, state, cause, suspected)
order by timestamp, fallback_attempt, choice, source_id, position, row_id;

-- How long is the re-run list, and what already happened to its actions? One row.
create temp macro rerun_count(scope, unrecovered, wanted) as table
select
    count(*) as records,
    arg_min(request_id, (source_id, position, row_id)) as example,
    count(*) filter (where reached_user) as reached_user,
    count(*) filter (where ran_tool) as ran_tool,
    count(*) filter (where from_cache) as from_cache
from judged(scope) join query_table(unrecovered) using (row_id)
where is_wanted(wanted, state, cause, suspected);
