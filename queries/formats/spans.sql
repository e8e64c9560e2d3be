-- Spans and log records under the conventions of OpenTelemetry GenAI, OpenInference, OpenLLMetry, LiteLLM, Logfire,
-- Vercel's SDK, Langfuse's SDK and MLflow: in OTLP, or one a row. Attributes may be dotted, nested or columns.
-- What a span inherits, and which spans repeat a call, is worked out later, in store/: they may lie in other files.
--
-- signs: spanId+attributes context.span_id+attributes spanContext+attributes
-- signs: attributes.gen_ai.operation.name attributes.gen_ai.system+body attributes.openinference eventName+body
-- signs: spanId+traceId+startTimeUnixNano+name+!gen_ai+!content
-- within otlp: scopeSpans instrumentationLibrarySpans scopeLogs
-- body: attributes.output.value attributes.mlflow.spanOutputs attributes.langfuse.observation.output
-- body: attributes.langfuse.observation.metadata attributes.llm.* attributes.response_data
-- body: events[*].attributes.mlflow.chunk.value
-- reads timestamp: startTimeUnixNano startTime timeUnixNano observedTimeUnixNano timestamp
-- reads response_id: attributes.gen_ai.response.id attributes.ai.response.id
-- reads route_id: attributes.gen_ai.agent.name attributes.ai.telemetry.functionId
-- reads route_id: attributes.traceloop.workflow.name attributes.agent.name
-- reads provider_family: attributes.gen_ai.provider.name attributes.gen_ai.system attributes.llm.provider
-- reads provider_family: attributes.llm.system attributes.mlflow.llm.provider
-- reads provider_family: attributes.langfuse.observation.metadata.ls_provider
-- reads model_alias: attributes.gen_ai.response.model attributes.gen_ai.request.model attributes.llm.model_name
-- reads model_alias: attributes.ai.model.id attributes.langfuse.observation.model.name attributes.mlflow.llm.model
-- reads http_status: attributes.http.response.status_code attributes.error.code
-- reads http_status: attributes.litellm.provider.error.code
-- reads stream_started: attributes.gen_ai.request.stream attributes.llm.is_streaming attributes.gen_ai.is_streaming
-- reads stream_started: attributes.llm.invocation_parameters.stream attributes.mlflow.spanInputs.stream
-- reads input_units: attributes.gen_ai.usage.input_tokens attributes.gen_ai.usage.prompt_tokens
-- reads input_units: attributes.llm.token_count.prompt attributes.ai.usage.inputTokens
-- reads input_units: attributes.ai.usage.promptTokens attributes.mlflow.chat.tokenUsage.input_tokens
-- reads input_units: attributes.langfuse.observation.usage_details.prompt_tokens
-- reads input_units: attributes.langfuse.observation.usage_details.input_tokens
-- reads output_units: attributes.gen_ai.usage.output_tokens attributes.gen_ai.usage.completion_tokens
-- reads output_units: attributes.llm.token_count.completion attributes.ai.usage.outputTokens
-- reads output_units: attributes.ai.usage.completionTokens attributes.mlflow.chat.tokenUsage.output_tokens
-- reads output_units: attributes.langfuse.observation.usage_details.completion_tokens
-- reads output_units: attributes.langfuse.observation.usage_details.output_tokens
-- reads reasoning_units: attributes.gen_ai.usage.reasoning.output_tokens attributes.gen_ai.usage.reasoning_tokens
-- reads reasoning_units: attributes.llm.usage.reasoning_tokens
-- reads reasoning_units: attributes.llm.token_count.completion_details.reasoning attributes.ai.usage.reasoningTokens
-- reads total_units: attributes.gen_ai.usage.total_tokens attributes.llm.usage.total_tokens
-- reads total_units: attributes.llm.token_count.total
-- reads max_output_units: attributes.gen_ai.request.max_tokens attributes.llm.invocation_parameters.{cap}
-- reads max_output_units: attributes.ai.settings.{cap} attributes.request_data.{cap}
-- reads max_output_units: attributes.langfuse.observation.model.parameters.{cap} attributes.mlflow.spanInputs.{cap}
-- reads error_code: attributes.error.type
-- reads error_message: status.message status.description status_message events[*].attributes.exception.message
-- reads choice: body.index
-- reads cost_usd: attributes.gen_ai.usage.cost attributes.gen_ai.cost.total_cost attributes.litellm.cost.total
-- reads cost_usd: attributes.operation.cost attributes.llm.cost.total attributes.mlflow.llm.cost.total_cost
-- reads cost_usd: attributes.langfuse.observation.cost_details.total
-- reads user: attributes.enduser.id attributes.user.id attributes.langfuse.user.id
-- reads user: ../trace_metadata.mlflow.trace.user ../info.trace_metadata.mlflow.trace.user
-- reads sample_weight: attributes.{sampling}
-- reads tenant: attributes.tenant.id attributes.tenant_id attributes.tenant attributes.metadata.tenant
-- reads tenant: attributes.metadata.user_api_key_team_alias attributes.metadata.user_api_key_team_id
-- reads release: ../resource.attributes.service.version resource.service.version attributes.service.version
-- reads release: attributes.langfuse.release
-- reads environment: ../resource.attributes.deployment.environment.name resource.deployment.environment.name
-- reads environment: attributes.deployment.environment.name ../resource.attributes.deployment.environment
-- reads environment: attributes.langfuse.environment
-- reads output_began: attributes.gen_ai.response.time_to_first_chunk? attributes.ai.response.msToFirstChunk?
-- reads output_began: attributes.langfuse.observation.completion_start_time?
-- reads output_began: attributes.output.value.generations[0][0].text?
-- uses listed: attributes.gen_ai.response.finish_reasons attributes.gen_ai.completion[*].finish_reason
-- uses listed: attributes.llm.finish_reason attributes.llm.response.finish_reason
-- uses listed: attributes.ai.response.finishReason attributes.anthropic.message.stop_reason
-- uses listed: attributes.langfuse.observation.metadata.finish_reason body.finish_reason
-- uses listed: events[*].attributes.finish_reason attributes.gen_ai.output.messages[*].finish_reason
-- uses listed: attributes.output.value.finish_reason attributes.output.value[0].finish_reason
-- uses listed: attributes.output.value.finishReason
-- uses operation: attributes.langfuse.observation.type attributes.mlflow.spanType attributes.gen_ai.operation.name
-- uses operation: attributes.llm.request.type attributes.openinference.span.kind attributes.ai.operationId
-- uses operation: span_kind
-- uses trace: traceId context.trace_id spanContext.traceId trace_rowid
-- uses span_id: spanId context.span_id spanContext.spanId
-- uses parent: parentSpanId parent_id parentSpanContext.spanId
-- uses name: name
-- uses endpoint: attributes.http.route
-- uses model_group: attributes.litellm.model_group
-- uses service: ../resource.attributes.service.name resource.service.name attributes.service.name service_name
-- uses service: ../info.tags.mlflow.traceName ../tags.mlflow.traceName
-- uses tracer: ../scope.name instrumentationScope.name ../instrumentationLibrary.name
-- uses ended: endTimeUnixNano endTime
-- uses status: status.code status.status_code status_code
-- uses message: status.message status.description status_message
-- uses events: events[*].name
-- uses exceptions: events[*].attributes.exception.type
-- uses last_delta: events[-1].attributes.mlflow.chunk.value.choices[0].delta?
-- uses last_ending: events[-1].attributes.mlflow.chunk.value.choices[0].finish_reason?
-- uses last_ending: events[-1].attributes.mlflow.chunk.value.usage?
-- uses level: attributes.langfuse.observation.level
-- uses usage: attributes.langfuse.observation.usage_details
-- uses logfire_type: attributes.logfire.span_type
-- uses logfire_tags: attributes.logfire.tags
with outcomes as (
    select
        * replace (
            hr_time(timestamp) as timestamp,
            hr_time(ended) as ended,
            -- A gateway's own endpoint names no feature.
            coalesce(route_id, if(regexp_matches(endpoint, '(chat/completions|v1/(completions|messages|responses))$'), null, endpoint))
                as route_id,
            -- MLflow makes up "stop" for a stream that was cancelled, whose last chunk has no ending.
            if(last_delta is not null and last_ending is null, struct_update(body, choices := one_choice(null, null)), body)
                as body
        ),
        last_delta is not null and last_ending is null as was_cancelled,
        coalesce(operation = 'fetch_response', false) as is_fetch,
        coalesce(regexp_matches(upper(status), '^2(\.0)?$|ERROR$') or level = 'ERROR', false) as failed,
        coalesce(error_code, try(exceptions ->> '$[0]'), exception_in(message)) as exception,
        coalesce(starts_with(tracer, 'litellm'), false) as is_litellm,
        -- A tracer writes "error" for a reason that never came.
        if(failed and listed in ('["error"]', 'error'), null, listed) as reasons,
        coalesce(reasons, body.choices[1].reason) is not null as has_reason
    from raw
),

-- A background call gets its reason later, from a span that fetches its response and knows little else.
started as (
    select
        source_id,
        response_id,
        true as is_fetch,
        min({time: timestamp, route: coalesce(route_id, service), model: model_alias, cap: max_output_units}) as start
    from outcomes
    where not is_fetch and response_id in (select response_id from outcomes where is_fetch)
    group by all
)

select outcomes.* replace (
    with_listed(body, reasons) as body,
    -- Span ids are unique only within a trace. That is safe here, since copies must share a timestamp too.
    coalesce(response_id, span_id) as request_id,
    coalesce(start.time, timestamp) as timestamp,
    coalesce(model_alias, start.model) as model_alias,
    coalesce(max_output_units, start.cap) as max_output_units,
    coalesce(
        start.route,
        route_id,
        model_group,
        if(starts_with(tracer, 'langfuse') or tracer = 'openinference.instrumentation.langchain', name, null),
        service,
        -- With no service, a trace goes by the function at its root.
        if(coalesce(parent, '') = '' and lower(operation) in ('chain', 'agent', 'workflow', 'unknown'), name, null)
    ) as route_id,
    case when is_fetch and start.route is null then 3 when is_fetch or route_id is null then 2 end as route_rank,
    coalesce(
        if(failed, nullif(status_of(exception, coalesce(nullif(message, ''), try(error_message ->> '$[0]'))), exception), null),
        nullif(regexp_extract(coalesce(http_status, error_code), '^\d{3}$'), '')
    ) as http_status,
    if(is_fetch, null, elapsed_ms(timestamp, ended)) as latency_ms,
    coalesce(input_units, usage_of(usage, 'input')) as input_units,
    coalesce(output_units, usage_of(usage, 'output')) as output_units,
    not (failed or was_cancelled) as stream_finished,
    if(failed, exception, error_code) as error_code,
    if(failed, 'errored', null) as ending_hint,
    output_began is not null
        or regexp_matches(events, 'First Token|[cC]hunk')
        -- Logfire logs a stream apart, once it is read. LiteLLM gives every failure an id of its own.
        or (logfire_type = 'log' and logfire_tags is not null)
        or (coalesce(response_id, body.id) is not null and not is_litellm) as output_began,
    if(is_litellm and has_reason, true, null) as reason_rewritten,
    case
        when name = 'openai.response' and starts_with(tracer, 'opentelemetry.instrumentation.openai') then 'openllmetry'
        when is_fetch then 'fetch_response'
        when has_reason or failed then null
        when tracer = 'opentelemetry.instrumentation.openai_v2' then 'otel_openai_v2'
        when starts_with(tracer, 'langfuse') then 'langfuse'
    end as logged_by,
    -- A log record that is no call only repeats its span's id.
    if(name is null and ended is null and not (has_reason or failed) and model_alias is null, null, {
        trace: trace, id: span_id, parent: parent, name: concat(tracer, ' ', name)
    }) as span,
    case
        -- Logfire's span for a streamed request ends before the stream begins.
        when logfire_type in ('span', 'pending_span') and contains(logfire_tags, 'LLM')
            and not (failed or has_reason) and output_units is null then false
        when logfire_type = 'pending_span' then false
        when is_fetch then has_reason
        when operation is not null then regexp_full_match(
            lower(operation),
            'chat|llm|chat_model|generation|anthropic_messages|a?(text_)?completion|a?responses|a?generate_content\w*'
                || '|ai\.\w+\.do(generate|stream)'
        )
        else has_reason or (model_alias is not null and (failed or output_units is not null))
    end as is_call
)
from outcomes left join started using (source_id, response_id, is_fetch)
