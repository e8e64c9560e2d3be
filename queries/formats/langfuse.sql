-- Langfuse observations, from the UI or API (camelCase) and from blob storage (snake_case).
-- Langfuse has no field for the reason: it is wherever the instrumentation left it.
--
-- signs: traceId+type+startTime
-- body: output metadata metadata.attributes.output.value
-- reads timestamp: startTime
-- reads request_id: id
-- reads response_id: metadata.attributes.gen_ai.response.id
-- reads route_id: name traceName
-- reads provider_family: metadata.attributes.gen_ai.provider.name metadata.attributes.gen_ai.system metadata.ls_provider
-- reads model_alias: model providedModelName
-- reads input_units: promptTokens usage.input
-- reads output_units: completionTokens usage.output
-- reads max_output_units: modelParameters.{cap} metadata.attributes.gen_ai.request.max_tokens
-- reads cost_usd: totalCost calculatedTotalCost costDetails.total
-- reads user: userId ../userId
-- reads tenant: metadata.tenant metadata.tenant_id ../metadata.tenant ../metadata.tenant_id
-- reads release: release ../release version
-- reads environment: environment ../environment
-- reads error_message: statusMessage
-- uses listed: output.finish_reason output.stop_reason output.finishReason output[0].finish_reason
-- uses listed: metadata.attributes.gen_ai.response.finish_reasons metadata.attributes.ai.response.finishReason
-- uses listed: metadata.attributes.gen_ai.completion[*].finish_reason metadata.attributes.llm.finish_reason
-- uses listed: metadata.finish_reason metadata.stop_reason metadata.incomplete_details.reason
-- uses type: type
-- uses trace: traceId
-- uses parent: parentObservationId
-- uses name: name
-- uses first_token: completionStartTime
-- uses ended: endTime
-- uses level: level
-- uses message: statusMessage
-- uses usage: usageDetails
select * replace (
    2 as route_rank,
    with_listed(body, listed) as body,
    filled(first_token) is not null as stream_started,
    filled(first_token) is not null as output_began,
    elapsed_ms(timestamp, ended) as latency_ms,
    coalesce(usage_of(usage, 'input'), input_units) as input_units,
    coalesce(usage_of(usage, 'output'), output_units) as output_units,
    usage_of(usage, 'reasoning') as reasoning_units,
    filled(ended) is not null and level is distinct from 'ERROR' as stream_finished,
    if(level = 'ERROR', status_of(exception_in(message), message), null) as http_status,
    if(level = 'ERROR', 'errored', null) as ending_hint,
    if(coalesce(listed, body.choices[1].reason) is null and level is distinct from 'ERROR', 'langfuse', null) as logged_by,
    {trace: trace, id: request_id, parent: parent, name: name} as span,
    upper(type) = 'GENERATION' as is_call
)
from raw
