-- OpenRouter's activity export, whose columns vary, and its API's generation records.
--
-- signs: model_permaslug finish_reason_raw finish_reason_normalized tokens_completion native_tokens_completion
-- reads timestamp: created_at
-- reads request_id: generation_id id
-- reads route_id: api_key_name app_name
-- reads provider_family: provider_name
-- reads model_alias: model_permaslug model
-- reads native_reason: finish_reason_raw native_finish_reason finish_reason_normalized finish_reason
-- reads input_units: native_tokens_prompt tokens_prompt
-- reads output_units: native_tokens_completion tokens_completion
-- reads reasoning_units: native_tokens_reasoning tokens_reasoning
-- reads latency_ms: generation_time_ms generation_time
-- reads stream_started: streamed
-- reads cost_usd: cost_total total_cost
-- reads user: external_user user
-- uses translated: finish_reason_normalized finish_reason
-- uses cancelled: cancelled
select * replace (
    2 as route_rank,
    request_id as response_id,
    filled(route_id) as route_id,
    filled(native_reason) as native_reason,
    -- 499 is the status for a caller that hung up.
    if(as_flag(cancelled) and is_blank(native_reason), '499', null) as http_status,
    as_flag(cancelled) is not true as stream_finished,
    gateway_hint(native_reason, translated) as ending_hint,
    -- A row of totals has token counts too.
    coalesce(timestamp, model_alias, filled(native_reason)) is not null as is_call
)
from raw
