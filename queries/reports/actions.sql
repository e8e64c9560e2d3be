-- Records as parts of user actions. Filters select whole actions, and a record with no action_scope is its own.
--   attempts  every record, with `action` (selected_action in standard words), `step` and its route's settings
--   steps     one row per attempt of the actions that have several, with the `next` one beside it
create or replace temp table action_names as
select unnest(from_json($names, '[{"selected_action": "VARCHAR", "action": "VARCHAR"}]'), recursive := true);

create or replace temp table route_settings as
select kind, settings.* exclude (route_id), $any_tool in tools as has_any_tool
from (
    select unnest(from_json($routes, '[{
        "route_id": "VARCHAR", "max_attempts": "INTEGER", "deadline_ms": "DOUBLE", "token_budget": "BIGINT",
        "approved_fallbacks": ["VARCHAR"], "stop_strings": "BOOLEAN",
        "contract": "BOOLEAN", "formats": ["VARCHAR"], "tools": ["VARCHAR"], "context_size": "BIGINT"
    }]'), max_depth := 2)
) as settings
join endings using (route_id);

create or replace temp view acted as
select
    row_id, source_id, position, timestamp, action_scope, request_id, kind, route_id, provider_family, model_alias,
    native_reason, has_reason, word, state, cause, is_allowed, is_generation, is_finished, is_cached, in_scope,
    normalized_state, schema_valid, bytes_emitted, fallback_attempt, choice, input_units, output_units, max_output_units,
    action,
    action is null and selected_action is not null as has_unknown_action,
    route_settings.* exclude (kind),
    coalesce(action_scope, request_id, 'row ' || position) as label,
    if(action_scope is null, row_id::ubigint, hash(action_scope)) as action_key,
    coalesce(input_units, 0)::bigint + coalesce(output_units, 0) as spent_units,
    regexp_replace(lower(normalized_state), '[ -]', '_', 'g') as logged_state
from classified
join route_settings using (kind)
left join action_names using (selected_action);

-- Most actions have one record, and need no sorting.
create or replace temp table shared_scopes as
select hash(action_scope) as scope_hash
from classified
where action_scope is not null
group by scope_hash
having count(*) > 1 and bool_or(in_scope);

create or replace temp table sequences as
with marked as (
    select
        *,
        coalesce(choice > min(choice) over (partition by action_scope, request_id, fallback_attempt), false)
            as is_extra_choice
    from acted
    where action_scope is not null and hash(action_scope) in (from shared_scopes)
)

select
    *,
    greatest(sum((not is_extra_choice)::integer) over in_order, 1)::bigint as step,
    1 + coalesce(
        sum((not is_extra_choice and action in ('retry', 'repair', 'fallback'))::integer)
            over (in_order rows between unbounded preceding and 1 preceding),
        0
    )::bigint as attempt_number,
    first_value(max_attempts) over in_order as attempts_allowed
from marked
window in_order as (partition by action_scope order by timestamp, fallback_attempt, choice, source_id, row_id);

create or replace temp view lone_attempts as
select *, false as is_extra_choice, 1::bigint as step, 1::bigint as attempt_number, max_attempts as attempts_allowed
from acted
where in_scope and (action_scope is null or hash(action_scope) not in (from shared_scopes));

create or replace temp view attempts as from lone_attempts union all from sequences;

create or replace temp table steps as
select
    *,
    lead({
        route_id: route_id, model_alias: model_alias, cause: cause, fallback_attempt: fallback_attempt,
        input_units: input_units, output_units: output_units, max_output_units: max_output_units,
        spent_units: spent_units, row_id: row_id
    }) over (partition by action_scope order by step) as next
from sequences
where not is_extra_choice
