-- Bedrock model invocation logs: Converse, InvokeModel and their streams, whose body is a list of events.
--
-- signs: schemaType=ModelInvocationLog modelId+operation+requestId
-- body: output.outputBodyJson
-- reads timestamp: timestamp
-- reads request_id: requestId
-- reads route_id: requestMetadata.route
-- reads model_alias: modelId
-- reads native_reason: output.outputBodyJson.stopReason output.outputBodyJson.stop_reason
-- reads input_units: input.inputTokenCount
-- reads output_units: output.outputTokenCount
-- reads max_output_units: input.inputBodyJson.{cap}
-- reads error_code: errorCode
-- reads tenant: requestMetadata.tenant requestMetadata.tenant_id
-- reads release: requestMetadata.release
-- reads environment: requestMetadata.environment
-- reads user: requestMetadata.user_id requestMetadata.user
-- uses caller: identity.arn
-- uses operation: operation
-- uses cache_read: input.cacheReadInputTokenCount
-- uses cache_write: input.cacheWriteInputTokenCount
select * replace (
    if(route_id is null, 2, null) as route_rank,
    -- The role names the caller; the rest of an ARN can name a person.
    coalesce(route_id, nullif(regexp_extract(caller, 'role/([^/]+)', 1), '')) as route_id,
    coalesce(nullif(regexp_extract(model_alias, '(?:^|[/.])([a-z0-9]{3,})\.[^./]*-[^/]*$', 1), ''), 'bedrock')
        as provider_family,
    regexp_extract(model_alias, '[^/]*$') as model_alias,
    suffix(operation, 'Stream') as stream_started,
    plus(plus(input_units, cache_read), cache_write) as input_units,
    -- A body that was not logged is no sign of a dropped stream.
    error_code is null and coalesce(body.is_finished, true) as stream_finished,
    not regexp_matches(model_alias, 'embed|image|canvas|reel|rerank|stability\.') as is_call
)
from raw
