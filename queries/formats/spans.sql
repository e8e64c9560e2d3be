-- Spans under the OpenTelemetry GenAI or the OpenInference conventions, one span per row. One row per choice.
-- Spans that repeat a call are set aside later, by copies_by_span.sql, since they may lie in other files.
--
-- finds timestamp: startTimeUnixNano start_time startTime
-- finds request_id: gen_ai.response.id spanId span_id
-- finds route_id: service.name gen_ai.agent.name
-- finds provider_family: gen_ai.provider.name gen_ai.system llm.provider llm.system
-- finds model_alias: gen_ai.response.model gen_ai.request.model llm.model_name
-- finds native_reason: gen_ai.response.finish_reasons finish_reason stop_reason finishReason
-- finds input_units: gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt
-- finds output_units: gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion
-- finds max_output_units: gen_ai.request.max_tokens max_tokens max_completion_tokens
-- finds latency_ms: endTimeUnixNano end_time endTime
with envelopes as (
    select
        line,
        document,
        document ->> [
            '/traceId', '/trace_id', '/context/trace_id', '/context.trace_id',
            '/spanId', '/span_id', '/context/span_id', '/context.span_id',
            '/parentSpanId', '/parent_span_id', '/parent_id',
            '/startTimeUnixNano', '/start_time', '/startTime', '/start_time_unix_nano',
            '/endTimeUnixNano', '/end_time', '/endTime', '/end_time_unix_nano',
            '/status/code', '/status/status_code', '/status_code',
            '/resource/service.name', '/resource/attributes/service.name', '/service_name'
        ] as found,
        from_json(document, '{"name": "VARCHAR", "span_kind": "VARCHAR", "attributes": "VARCHAR"}') as span
    from raw
),

attributed as (
    select
        line,
        span.name,
        span.span_kind,
        coalesce(found[1], found[2], found[3], found[4]) as trace_id,
        coalesce(found[5], found[6], found[7], found[8]) as span_id,
        coalesce(found[9], found[10], found[11]) as parent_id,
        coalesce(found[12], found[13], found[14], found[15]) as started,
        coalesce(found[16], found[17], found[18], found[19]) as ended,
        coalesce(regexp_matches(upper(coalesce(found[20], found[21], found[22])), '^2$|ERROR$'), false) as failed,
        coalesce(found[23], found[24], found[25]) as service,
        attribute_map(document, case
            when starts_with(span.attributes, '[') then try(attribute_object(span.attributes))
            else json_in(span.attributes)
        end) as a
    from envelopes
),

calls as (
    select
        *,
        coalesce(
            a['gen_ai.response.finish_reasons'], a['gen_ai.completion.0.finish_reason'], a['llm.finish_reason'],
            a['llm.response.finish_reason'], a['ai.response.finishReason']
        ) as listed,
        coalesce(
            lower(coalesce(a['gen_ai.operation.name'], a['llm.request.type'], a['openinference.span.kind']))
                in ('chat', 'completion', 'text_completion', 'generate_content', 'llm'),
            upper(span_kind) = 'LLM' or listed is not null or a['gen_ai.request.model'] is not null
                and (failed or coalesce(a['gen_ai.usage.output_tokens'], a['gen_ai.usage.completion_tokens']) is not null),
            false
        ) as is_call,
        if(is_call, coalesce(a['output.value'], a['gen_ai.output.messages']), null) as output,
        body_in(output) as provider_body
    from attributed
),

digested as (select *, digest(provider_body) as body from calls),

endings as (select *, traced_choices(body, output, listed) as choices from digested),

answers as (select *, unnest(choices) as answer, generate_subscripts(choices, 1) as place from endings)

select
    line,
    started as timestamp,
    -- Span ids are unique only within a trace, which the timestamp makes up for.
    coalesce(a['gen_ai.response.id'], span_id) as request_id,
    coalesce(service, a['service.name'], a['gen_ai.agent.name']) as route_id,
    coalesce(a['gen_ai.provider.name'], a['gen_ai.system'], a['llm.provider'], a['llm.system'], body.provider)
        as provider_family,
    coalesce(a['gen_ai.response.model'], a['gen_ai.request.model'], a['llm.model_name']) as model_alias,
    coalesce(a['http.response.status_code'], nullif(regexp_extract(a['error.type'], '^[45]\d\d$'), '')) as http_status,
    coalesce(a['gen_ai.request.stream'], a['llm.is_streaming'], try(json_in(a['llm.invocation_parameters']) ->> 'stream'))
        as stream_started,
    answer.reason as native_reason,
    elapsed_ms(started, ended) as latency_ms,
    coalesce(a['gen_ai.usage.input_tokens'], a['gen_ai.usage.prompt_tokens'], a['llm.token_count.prompt'], body.input)
        as input_units,
    if_single(choices, coalesce(
        a['gen_ai.usage.output_tokens'], a['gen_ai.usage.completion_tokens'], a['llm.token_count.completion'], body.output
    )) as output_units,
    coalesce(a['gen_ai.request.max_tokens'], cap_in(a['llm.invocation_parameters']), body.cap) as max_output_units,
    if_single(choices, coalesce(
        a['gen_ai.usage.reasoning.output_tokens'], a['llm.usage.reasoning_tokens'],
        a['llm.token_count.completion_details.reasoning'], body.reasoning
    )) as reasoning_units,
    ended is not null and not failed as stream_finished,
    a['error.type'] as error_code,
    hint_or_error(answer.hint, failed) as ending_hint,
    answer.choice,
    {trace: trace_id, id: span_id, parent: parent_id, name: name} as span,
    is_call,
    place = 1 as opens_row
from answers
