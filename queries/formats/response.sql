-- Provider response bodies, bare or under a `response` key. One row per choice.
-- The keys around a body are read as a decision record, and say more than the body except about its ending.
--
-- reads max_output_units: request
with choices as (
    select *, unnest(line.body.choices) as answer, generate_subscripts(line.body.choices, 1) as place
    from decision_record
)

select * exclude (answer, place) replace (
    coalesce(timestamp, line.body.time) as timestamp,
    coalesce(request_id, line.body.id) as request_id,
    coalesce(provider_family, line.body.provider) as provider_family,
    coalesce(model_alias, line.body.model) as model_alias,
    coalesce(http_status, error_status(line.body.error)) as http_status,
    coalesce(answer.reason, native_reason) as native_reason,
    coalesce(latency_ms, line.body.latency) as latency_ms,
    coalesce(line.body.input, input_units) as input_units,
    if_single(line.body.choices, coalesce(line.body.output, output_units)) as output_units,
    coalesce(max_output_units, line.body.cap, cap_in(line.request)) as max_output_units,
    if_single(line.body.choices, coalesce(line.body.reasoning, reasoning_units)) as reasoning_units,
    coalesce(error_code, error_name(line.body.error)) as error_code,
    coalesce(
        nullif(hint_or_error(answer.hint, line.body.error is not null), 'tool_call'), ending_hint, answer.hint
    ) as ending_hint,
    coalesce(choice, answer.choice::varchar) as choice
),
    if(line.body.is_embedding or line.body.is_chunk, false, null) as is_call,
    place = 1 as opens_row
from choices
