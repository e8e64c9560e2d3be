-- From calls to responses: one row per choice, with what the provider's body says laid over what its envelope does.
-- `needs_no_reason` is true if the general reader would take the row for a whole call even with no reason.

-- query: of_records
select
    * replace (coalesce(timestamp, outer_time) as timestamp),
    case when native_reason is null and other_reason is null and coalesce(model_alias, route_id) <> ''
        then output_units <> '' or http_status[1] in ('4', '5') or not means_no_error(error_code)
    end as needs_no_reason
from earlier

-- query: of_bodies
with choices as (
    select
        *,
        unnest(coalesce(body.choices, one_choice(null, null))) as item,
        unnest(range(coalesce(len(body.choices), 1))) as place,
        -- One usage figure cannot be shared out among several choices.
        coalesce(len(body.choices) <= 1, true) as is_single
    from earlier
)

select * replace (
    coalesce(timestamp, body.time, outer_time) as timestamp,
    coalesce(request_id, body.id) as request_id,
    coalesce(response_id, body.id) as response_id,
    coalesce(provider_family, body.provider) as provider_family,
    coalesce(model_alias, body.model) as model_alias,
    coalesce(http_status::varchar, error_status(body.error)) as http_status,
    coalesce(stream_started::varchar, body.is_stream::varchar) as stream_started,
    coalesce(stream_finished::varchar, body.is_finished::varchar) as stream_finished,
    coalesce(bytes_emitted, body.bytes) as bytes_emitted,
    coalesce(item.reason, native_reason) as native_reason,
    coalesce(latency_ms, body.latency) as latency_ms,
    coalesce(body.input, input_units) as input_units,
    if(is_single, coalesce(body.output, output_units), null) as output_units,
    coalesce(max_output_units, body.cap) as max_output_units,
    if(is_single, coalesce(body.reasoning, reasoning_units), null) as reasoning_units,
    if(place = 0 or coalesce(cost_usd, body.cost) is null, coalesce(cost_usd, body.cost), '0') as cost_usd,
    coalesce(error_code, error_name(body.error)) as error_code,
    -- An error makes an ending worse than a tool call, but says less than a restriction or a limit.
    coalesce(
        nullif(item.hint, 'tool_call'), if(ending_hint = 'limit' or body.error is null, ending_hint, 'errored'), item.hint
    ) as ending_hint,
    coalesce(choice, if(body.choices is null, null, item.choice::varchar)) as choice,
    if(body.is_embedding, 'false', is_call::varchar) as is_call
),
    null::boolean as needs_no_reason
from choices
