-- Langfuse observations, from the UI or API (camelCase) and from blob storage (snake_case). One row per choice.
-- Langfuse has no field for the reason: it is wherever the instrumentation left it.
--
-- reads timestamp: startTime start_time
-- reads request_id: id
-- reads route_id: name traceName trace_name
-- reads model_alias: model providedModelName provided_model_name
-- reads input_units: usageDetails usage_details promptTokens usage.input
-- reads output_units: usageDetails usage_details completionTokens usage.output
-- reads max_output_units: modelParameters model_parameters
-- reads latency_ms: endTime end_time
-- reads stream_started: completionStartTime completion_start_time
-- reads ending_hint: level
-- reads also: type traceId trace_id parentObservationId parent_observation_id output metadata
-- finds native_reason: finish_reason finishReason stop_reason stopReason gen_ai.response.finish_reasons
-- finds provider_family: gen_ai.provider.name gen_ai.system ls_provider
with generations as (
    select
        *,
        coalesce(upper(type) = 'GENERATION', false) as is_call,
        body_in(if(is_call, output, null)) as provider_body,
        try(json_in(if(is_call, metadata, null)) ->> ['/attributes', '/ls_provider', '/finish_reason', '/stop_reason'])
            as noted,
        map_entries(try_cast(try_cast(json_in(coalesce(usageDetails, usage_details)) as json) as map(varchar, double)))
            as used
    from raw
),

digested as (
    select
        *,
        digest(provider_body) as body,
        try(json_in(noted[1]) ->> [
            '/gen_ai.response.finish_reasons', '/ai.response.finishReason', '/gen_ai.completion.0.finish_reason',
            '/llm.finish_reason', '/gen_ai.provider.name', '/gen_ai.system', '/gen_ai.request.max_tokens'
        ]) as attribute
    from generations
),

endings as (
    select *, traced_choices(
        body,
        if(is_call, output, null),
        coalesce(attribute[1], attribute[2], attribute[3], attribute[4], noted[3], noted[4])
    ) as choices
    from digested
),

answers as (
    select *, unnest(choices) as answer, generate_subscripts(choices, 1) as place from endings
)

select
    line,
    coalesce(startTime, start_time) as timestamp,
    id as request_id,
    coalesce(nullif(name, ''), traceName, trace_name) as route_id,
    coalesce(attribute[5], attribute[6], noted[2], body.provider) as provider_family,
    coalesce(model, providedModelName, provided_model_name, body.model) as model_alias,
    filled(coalesce(completionStartTime, completion_start_time)) is not null as stream_started,
    answer.reason as native_reason,
    elapsed_ms(coalesce(startTime, start_time), coalesce(endTime, end_time)) as latency_ms,
    -- Usage types do not overlap: "input" leaves out cached tokens, and "output" leaves out reasoning.
    coalesce(
        body.input, list_sum([u.value for u in used if contains(u.key, 'input')])::varchar, promptTokens, usage.input
    ) as input_units,
    if_single(choices, coalesce(
        body.output, list_sum([u.value for u in used if contains(u.key, 'output')])::varchar,
        completionTokens, usage.output
    )) as output_units,
    coalesce(cap_in(coalesce(modelParameters, model_parameters)), attribute[7], body.cap) as max_output_units,
    if_single(choices, coalesce(
        body.reasoning, list_max([u.value for u in used if contains(u.key, 'reasoning')])::varchar
    )) as reasoning_units,
    filled(coalesce(endTime, end_time)) is not null and level is distinct from 'ERROR' as stream_finished,
    hint_or_error(answer.hint, level = 'ERROR') as ending_hint,
    answer.choice,
    {
        trace: coalesce(traceId, trace_id), id: id, parent: coalesce(parentObservationId, parent_observation_id), name: name
    } as span,
    is_call,
    place = 1 as opens_row
from answers
