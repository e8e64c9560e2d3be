-- The usual names: a decision record, any flat log, and the keys around a provider's body in an unknown envelope.
-- Every field is also read under its own name, which comes first.
--
-- reads timestamp: ts time created_at created start_time @timestamp datetime_utc request_time datetime
-- reads timestamp: request_datetime
-- reads request_id: id
-- reads response_id: response_id completion_id gen_ai.response.id
-- reads action_scope: action_id
-- reads route_id: route
-- reads provider_family: provider gen_ai.provider.name gen_ai.system
-- reads model_alias: model model_name model_id model_version gen_ai.response.model gen_ai.request.model
-- reads model_alias: request.model
-- reads http_status: status_code http.status http.status_code http.response.status_code
-- reads stream_started: stream streamed
-- reads native_reason: native_finish_reason raw_finish_reason finish_reason stop_reason done_reason
-- reads native_reason: finish_reasons gen_ai.response.finish_reasons
-- reads fallback_attempt: attempt
-- reads latency_ms: duration_ms
-- reads input_units: {input} usage.{input} token_usage.{input} usage_metadata.{input} gen_ai.usage.{input}
-- reads output_units: {output} usage.{output} token_usage.{output} usage_metadata.{output} gen_ai.usage.{output}
-- reads input_units: tokens.input
-- reads output_units: tokens.output
-- reads max_output_units: max_completion_tokens max_tokens max_output_tokens request.{cap}
-- reads max_output_units: gen_ai.request.max_tokens options_json.{cap} params.max_tokens
-- reads reasoning_units: reasoning_tokens usage.reasoning_tokens usage.completion_tokens_details.reasoning_tokens
-- reads error_message: error_message exception exc_info err error error_type error_class
-- reads error_code: error
-- reads user: user_id user
-- reads cost_usd: cost
-- reads labels: labels
-- reads tenant: tenant tenant_id
-- reads release: release
-- reads environment: environment
-- uses status: status
-- uses error: error
-- uses translated: finish_reason
-- reads total_units: total_tokens usage.total_tokens
-- reads thought_units: thoughts_token_count usage_metadata.thoughts_token_count
-- reads token_count: tokens
-- reads score: reward correct is_correct acc exact_match
-- reads custom_id: doc_id sample_id question_id problem_id
-- reads eval_task: task task_name benchmark dataset
-- reads duration: duration
-- reads sample_weight: {sampling}
select * replace (
    -- A list or an object is no id: LangChain's `id` is the path of a class.
    case
        when not (starts_with(request_id, '[') or starts_with(request_id, '{')) then request_id
        when not json_valid(request_id) then request_id
    end as request_id,
    coalesce(http_status, nullif(regexp_extract(status, '^\d{3}$'), ''), error_status(error)) as http_status,
    if(error_code = error, error_name(error), error_code) as error_code,
    coalesce(
        ending_hint,
        gateway_hint(native_reason, translated),
        if(is_error(error) or lower(status) in ('error', 'failed', 'failure'), 'errored', null)
    ) as ending_hint
)
from raw
