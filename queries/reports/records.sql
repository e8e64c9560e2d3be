-- Which rows? What do I re-run? `wanted` is a struct of `states`, `causes`, `suspected`, `action`, `request` and
-- `row_ids`, a JSON array.

-- Whether --state, --cause, --suspected and --problem keep a record.
create temp macro is_wanted(wanted, state, cause, suspected, row_id) as
    (wanted['states'] is null or list_contains(wanted['states']::varchar[], state))
    and (wanted['causes'] is null or list_contains(wanted['causes']::varchar[], cause))
    and (not wanted['suspected'] or suspected)
    and (wanted['row_ids'] is null or row_id in (select unnest(wanted['row_ids']::varchar::json::bigint[])));

-- The wanted records in scope, in the order of their files.
create temp macro listed_records(scope, wanted) as table
select * exclude (source_id, row_id, in_scope)
from exportable(scope)
where in_scope and is_wanted(wanted, state, cause, suspected, row_id)
order by source_id, position, row_id;

-- How many those are, and the id of the first. One row.
create temp macro listed_count(scope, wanted) as table
select count(*) as records, arg_min(request_id, (source_id, position, row_id)) as example
from judged(scope)
where in_scope and is_wanted(wanted, state, cause, suspected, row_id);

-- Every record of the action, or of the request's action, that was named: in order of time, attempt and position.
create temp macro named_calls(scope, wanted) as table
with named as (
    select action_scope, row_id, timestamp, if(response_id <> request_id, request_id, null) as own_id
    from scoped(scope)
    where action_scope = wanted['action']::varchar
        or wanted['request']::varchar in (request_id, custom_id, response_id, span.trace, span.id)
        -- The id may be only in another log of the same call.
        or response_id in (
            select response_id from records where is_copy and wanted['request']::varchar in (request_id, span.trace, span.id)
        )
),

-- The attempts that share the application's own request id.
retries as (
    select calls.row_id
    from classified(scope) as calls join named on request_id = own_id
    where abs(epoch(calls.timestamp) - epoch(named.timestamp)) < 1800
)

select * exclude (source_id, in_scope)
from exportable(scope)
where (action_scope in (select action_scope from named) or row_id in (select row_id from named union from retries))
    and is_wanted(wanted, state, cause, suspected, row_id)
order by timestamp, fallback_attempt, choice, source_id, position, row_id;

-- The same, as users see them.
create temp macro action_records(scope, wanted) as table select * exclude (row_id) from named_calls(scope, wanted);

-- The records in scope that were truncated or interrupted, in order of time.
create temp macro troubled_calls_of_scope(scope) as table
select * exclude (source_id, in_scope)
from exportable(scope)
where in_scope and (state = 'incomplete_limit' or suspected or cause in ('aborted', 'stream_dropped'))
order by timestamp, source_id, position, row_id;

-- The re-run list, from the stored rows of `unrecovered`.
create temp macro rerun_list(scope, unrecovered, wanted) as table
select * exclude (source_id, row_id, in_scope, may_be_recovered, is_placeholder)
from exportable(scope) join query_table(unrecovered) using (row_id)
where is_wanted(wanted, state, cause, suspected, row_id)
order by timestamp, fallback_attempt, choice, source_id, position, row_id;

-- How long is the re-run list, how sure, and what already happened to its requests? One row.
create temp macro rerun_count(scope, unrecovered, wanted) as table
select
    count(*) as records,
    arg_min(request_id, (source_id, position, row_id)) as example,
    count(*) filter (where reached_user) as reached_user,
    count(*) filter (where ran_tool) as ran_tool,
    count(*) filter (where from_cache) as from_cache,
    count(*) filter (where may_be_recovered and (is_placeholder or coalesce(action_scope, custom_id) is null)) as without_ids,
    count(*) filter (where may_be_recovered and not is_placeholder and coalesce(action_scope, custom_id) is not null)
        as without_sizes
from judged(scope) join query_table(unrecovered) using (row_id)
where is_wanted(wanted, state, cause, suspected, row_id);
