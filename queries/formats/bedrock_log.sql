-- Bedrock model invocation logs: Converse, InvokeModel and their streams. One row per invocation.
-- The logged body is the model's own, or for a stream an array of its events.
--
-- reads timestamp: timestamp
-- reads request_id: requestId
-- reads route_id: requestMetadata.route identity.arn
-- reads model_alias: modelId
-- reads input_units: input.inputTokenCount input.cacheReadInputTokenCount input.cacheWriteInputTokenCount
-- reads output_units: output.outputTokenCount
-- reads max_output_units: input.inputBodyJson
-- reads native_reason: output.outputBodyJson
-- reads stream_started: operation
-- reads error_code: errorCode
with bodies as (
    select *, json_in(output.outputBodyJson) as logged_body from raw
),

streams as (
    select *, try(from_json(if(starts_with(logged_body, '['), logged_body, '[' || logged_body || ']'), '[{
        "stopReason": "VARCHAR", "stop_reason": "VARCHAR", "finish_reason": "VARCHAR", "completionReason": "VARCHAR",
        "delta": {"stop_reason": "VARCHAR"}, "messageStop": {"stopReason": "VARCHAR"},
        "results": [{"completionReason": "VARCHAR"}], "generations": [{"finish_reason": "VARCHAR"}],
        "outputs": [{"stop_reason": "VARCHAR"}], "choices": [{"finish_reason": "VARCHAR", "stop_reason": "VARCHAR"}],
        "completions": [{"finishReason": {"reason": "VARCHAR"}}],
        "type": "VARCHAR", "metrics": {"latencyMs": "VARCHAR"}, "amazon-bedrock-guardrailAction": "VARCHAR",
        "amazon-bedrock-invocationMetrics": {"invocationLatency": "VARCHAR"}
    }]')) as events
    from bodies
),

folded as (
    select
        *,
        list_last(list_filter([coalesce(
            e.stopReason, e.stop_reason, e.finish_reason, e.completionReason, e.delta.stop_reason,
            e.messageStop.stopReason, e.results[1].completionReason, e.generations[1].finish_reason,
            e.outputs[1].stop_reason, e.choices[1].finish_reason, e.choices[1].stop_reason,
            e.completions[1].finishReason.reason
        ) for e in events], lambda reason: reason is not null)) as reason,
        list_max([coalesce(e.metrics.latencyMs, e."amazon-bedrock-invocationMetrics".invocationLatency) for e in events])
            as latency
    from streams
)

select
    line,
    timestamp,
    requestId as request_id,
    -- The role names the caller; the rest of an ARN can name a person.
    coalesce(requestMetadata.route, nullif(regexp_extract(identity.arn, 'role/([^/]+)', 1), '')) as route_id,
    coalesce(nullif(regexp_extract(modelId, '(?:^|[/.])([a-z0-9]{3,})\.[^./]*-[^/]*$', 1), ''), 'bedrock')
        as provider_family,
    regexp_extract(modelId, '[^/]*$') as model_alias,
    suffix(operation, 'Stream') as stream_started,
    reason as native_reason,
    latency as latency_ms,
    plus(plus(input.inputTokenCount, input.cacheReadInputTokenCount), input.cacheWriteInputTokenCount) as input_units,
    output.outputTokenCount as output_units,
    cap_in(input.inputBodyJson) as max_output_units,
    -- A body that was too large for the log, or not logged, is no sign of a dropped stream.
    errorCode is null and (reason is not null or latency is not null or not coalesce(starts_with(logged_body, '['), false))
        as stream_finished,
    errorCode as error_code,
    case
        -- A stream that a guardrail blocked still says end_turn.
        when 'INTERVENED' in [e."amazon-bedrock-guardrailAction" for e in events] then 'restricted'
        when 'error' in [e.type for e in events] then 'errored'
    end as ending_hint,
    not regexp_matches(modelId, 'embed|image|canvas|reel|rerank|stability\.') as is_call
from folded
