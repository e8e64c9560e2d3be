-- Batch results of OpenAI (and compatible servers), Anthropic, Gemini and Vertex. One row per choice;
-- a line that failed, expired or was cancelled is one request that generated nothing.
--
-- reads custom_id: custom_id key
-- reads timestamp: processed_time
-- reads http_status: response.status_code
-- reads error_code: error result.error result.type status
-- reads max_output_units: request
-- reads also: id
with choices as (
    select
        *,
        line.body as body,
        unnest(line.body.choices) as answer,
        generate_subscripts(line.body.choices, 1) as place,
        -- Vertex leaves `status` empty on success.
        coalesce(line.body.error, result.error, error, status) as failure
    from raw
)

select
    line,
    coalesce(processed_time, body.time) as timestamp,
    coalesce(body.id, id) as request_id,
    coalesce(body.provider, if(result.type is not null, 'anthropic', null)) as provider_family,
    body.model as model_alias,
    coalesce(response.status_code, error_status(failure)) as http_status,
    answer.reason as native_reason,
    body.latency as latency_ms,
    body.input as input_units,
    if_single(body.choices, body.output) as output_units,
    coalesce(body.cap, cap_in(request)) as max_output_units,
    if_single(body.choices, body.reasoning) as reasoning_units,
    coalesce(error_name(failure), nullif(result.type, 'succeeded')) as error_code,
    hint_or_error(answer.hint, is_error(failure)) as ending_hint,
    answer.choice,
    coalesce(custom_id, key) as custom_id,
    if(body.is_embedding, false, null) as is_call,
    place = 1 as opens_row
from choices
