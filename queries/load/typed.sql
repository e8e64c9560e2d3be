-- The last step of every load: one row of text fields (`named`) becomes one typed row.
with attempted as (
    select
        *,
        first_try_at_time(timestamp) as first_try,
        try_cast(columns('^(bytes_emitted|fallback_attempt|choice|.*_units)$') as integer) as "\1_number",
        try_cast(columns('^(http_status|latency_ms)$') as double) as "\1_number"
    from named
),

converted as (
    select
        *,
        as_time(timestamp, first_try) as moment,
        case when http_status_number between 100 and 599 then http_status_number::smallint end as status,
        as_flag(stream_started) as started,
        as_count(bytes_emitted, bytes_emitted_number) as bytes,
        as_flag(schema_valid) as valid,
        as_count(fallback_attempt, fallback_attempt_number) as attempt,
        as_duration(latency_ms, latency_ms_number) as latency,
        as_count(input_units, input_units_number) as input,
        as_count(output_units, output_units_number) as output,
        nullif(as_count(max_output_units, max_output_units_number), 0) as cap,
        as_count(reasoning_units, reasoning_units_number) as reasoning,
        as_flag(stream_finished) as finished,
        as_flag(cache_hit) as cached,
        as_count(choice, choice_number) as choice_index,
        as_cost(cost_usd) as dollars,
        reason_rewritten::boolean as rewritten,
        nullif(output_began::boolean, false) as began,
        as_reason(native_reason) as reason,
        as_error_code(error_code) as code,
        case when ending_hint is not null then
            nullif(regexp_extract(lower(trim(ending_hint)), '^(tool_call|restricted|limit|errored)$'), '')
        end as hint
    from attempted
)

select
    source_id,
    position,
    hash(
        route_id, model_alias, provider_family, reason, hint, code, status,
        output = 0, bytes > 0 or output > 0, started, finished, cached, rewritten, began, logged_by
    ) as kind,
    moment as timestamp,
    as_id(request_id) as request_id,
    as_id(action_scope) as action_scope,
    route_id,
    provider_family,
    model_alias,
    status as http_status,
    started as stream_started,
    bytes as bytes_emitted,
    reason as native_reason,
    as_word(normalized_state) as normalized_state,
    valid as schema_valid,
    as_word(selected_action) as selected_action,
    attempt as fallback_attempt,
    latency as latency_ms,
    input as input_units,
    output as output_units,
    as_word(policy_class) as policy_class,
    cap as max_output_units,
    reasoning as reasoning_units,
    finished as stream_finished,
    code as error_code,
    hint as ending_hint,
    cached as cache_hit,
    choice_index as choice,
    nullif(custom_id, '') as custom_id,
    labels,
    rewritten as reason_rewritten,
    span,
    as_user_key(user_key, "user") as user_key,
    dollars as cost_usd,
    left(as_id(response_id), 400) as response_id,
    began as output_began,
    logged_by,
    coalesce(is_call::boolean, true) as is_call,
    -- Only the engine's own reading of a file leaves a doubt; `is_watched` is null for the calls that Python found.
    case
        when is_watched is null then 0
        when is_watched then 2
        -- A line that cannot be parsed is no call either, but it names no model.
        when not converted.is_call::boolean then if(model_alias is null, 2, 0)
        -- The test for a blank is slow, and the engine would not keep the order of an OR.
        when has_every_reason and (strlen(reason) > 9 or reason in ('end_turn', 'stop')) then 0
        when has_every_reason and not is_blank(reason) then 0
        when coalesce(model_alias, route_id, custom_id) is null then 2
        when has_every_reason and reason is null and (code is not null or status >= 400 or hint is not null) then 0
        when output is not null then 1
        else 2
    end as doubt,
    opens_row,
    -- The bits are in the order of misread_fields().
    misread_bit(converted.timestamp, moment, 0)
        | misread_bit(converted.http_status, status, 1)
        | misread_bit(converted.stream_started, started, 2)
        | misread_bit(converted.bytes_emitted, bytes, 3)
        | misread_bit(converted.schema_valid, valid, 4)
        | misread_bit(converted.fallback_attempt, attempt, 5)
        | misread_bit(converted.latency_ms, latency, 6)
        | misread_bit(converted.input_units, input, 7)
        | misread_bit(converted.output_units, output, 8)
        | misread_bit(converted.max_output_units, cap, 9)
        | misread_bit(converted.reasoning_units, reasoning, 10)
        | misread_bit(converted.stream_finished, finished, 11)
        | misread_bit(converted.cache_hit, cached, 12)
        | misread_bit(converted.choice, choice_index, 13)
        | misread_bit(converted.cost_usd, dollars, 14) as misread
from converted
