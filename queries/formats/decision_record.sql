-- Decision records, and any flat log that uses the usual names. One row per input row.
--
-- reads timestamp: timestamp ts time created_at created start_time @timestamp
-- reads request_id: request_id id
-- reads action_scope: action_scope action_id
-- reads route_id: route_id route
-- reads provider_family: provider_family provider
-- reads model_alias: model_alias model model_name
-- reads http_status: http_status status_code status
-- reads stream_started: stream_started stream streamed
-- reads bytes_emitted: bytes_emitted
-- reads native_reason: native_reason native_finish_reason finish_reason stop_reason done_reason
-- reads normalized_state: normalized_state
-- reads schema_valid: schema_valid
-- reads selected_action: selected_action
-- reads fallback_attempt: fallback_attempt attempt
-- reads latency_ms: latency_ms duration_ms
-- reads input_units: input_units prompt_tokens input_tokens usage.prompt_tokens usage.input_tokens
-- reads output_units: output_units completion_tokens output_tokens usage.completion_tokens usage.output_tokens
-- reads policy_class: policy_class
-- reads max_output_units: max_output_units max_completion_tokens max_tokens max_output_tokens
-- reads reasoning_units: reasoning_units reasoning_tokens
-- reads stream_finished: stream_finished
-- reads error_code: error_code error
-- reads ending_hint: ending_hint
-- reads cache_hit: cache_hit
-- reads choice: choice
-- reads custom_id: custom_id
-- reads also: labels
select
    line,
    coalesce(nullif(timestamp, ''), nullif(ts, ''), time, created_at, created, start_time, "@timestamp") as timestamp,
    coalesce(nullif(request_id, ''), id) as request_id,
    coalesce(action_scope, action_id) as action_scope,
    coalesce(nullif(route_id, ''), route) as route_id,
    coalesce(nullif(provider_family, ''), provider) as provider_family,
    coalesce(nullif(model_alias, ''), model, model_name) as model_alias,
    coalesce(http_status, status_code, nullif(regexp_extract(status, '^\d{3}$'), ''), error_status(error)) as http_status,
    coalesce(stream_started, stream, streamed) as stream_started,
    bytes_emitted,
    if(coalesce(native_finish_reason, finish_reason, stop_reason, done_reason) is null, native_reason, coalesce(
        filled(native_reason), filled(native_finish_reason), filled(finish_reason), filled(stop_reason), done_reason,
        native_reason, finish_reason, stop_reason
    )) as native_reason,
    normalized_state,
    schema_valid,
    selected_action,
    coalesce(fallback_attempt, attempt) as fallback_attempt,
    coalesce(latency_ms, duration_ms) as latency_ms,
    coalesce(input_units, prompt_tokens, input_tokens, usage.prompt_tokens, usage.input_tokens) as input_units,
    coalesce(nullif(output_units, ''), completion_tokens, output_tokens, usage.completion_tokens, usage.output_tokens)
        as output_units,
    policy_class,
    coalesce(nullif(max_output_units, ''), max_completion_tokens, max_tokens, max_output_tokens) as max_output_units,
    coalesce(reasoning_units, reasoning_tokens) as reasoning_units,
    stream_finished,
    coalesce(error_code, error_name(error)) as error_code,
    coalesce(
        ending_hint,
        gateway_hint(coalesce(native_reason, native_finish_reason), finish_reason),
        if(is_error(error) or lower(status) in ('error', 'failed', 'failure'), 'errored', null)
    ) as ending_hint,
    cache_hit,
    choice,
    custom_id,
    case when starts_with(labels, '{') then try_cast(try_cast(labels as json) as map(varchar, varchar)) end as labels
from raw
