-- OpenRouter's activity export, whose columns vary. One row per generation.
--
-- reads timestamp: created_at
-- reads request_id: generation_id
-- reads route_id: api_key_name app_name
-- reads provider_family: provider_name
-- reads model_alias: model_permaslug model
-- reads native_reason: finish_reason_raw finish_reason_normalized
-- reads input_units: tokens_prompt
-- reads output_units: tokens_completion
-- reads reasoning_units: tokens_reasoning
-- reads latency_ms: generation_time_ms
-- reads stream_started: streamed
-- reads http_status: cancelled
with endings as (
    select *, coalesce(filled(finish_reason_raw), filled(finish_reason_normalized)) as reason from raw
)

select
    line,
    created_at as timestamp,
    generation_id as request_id,
    coalesce(filled(api_key_name), filled(app_name)) as route_id,
    provider_name as provider_family,
    coalesce(model_permaslug, model) as model_alias,
    -- 499 is the status for a client that hung up.
    if(as_flag(cancelled) and reason is null, '499', null) as http_status,
    streamed as stream_started,
    reason as native_reason,
    generation_time_ms as latency_ms,
    tokens_prompt as input_units,
    tokens_completion as output_units,
    tokens_reasoning as reasoning_units,
    as_flag(cancelled) is not true as stream_finished,
    gateway_hint(finish_reason_raw, finish_reason_normalized) as ending_hint,
    -- A row of totals has token counts too.
    coalesce(created_at, model_permaslug, model, reason) is not null as is_call
from endings
