-- OpenCode: an assistant's message in an export or its storage, or a `step_finish` event of `opencode run`.
--
-- signs: info.role+info.sessionID type=step_finish+part.tokens role=assistant+sessionID+modelID
-- reads timestamp: info.time.created time.created timestamp
-- reads request_id: info.id part.id id
-- reads route_id: info.agent info.mode agent mode
-- reads provider_family: info.providerID providerID
-- reads model_alias: info.modelID modelID
-- reads native_reason: info.finish part.reason finish parts[-1].reason
-- reads input_units: info.tokens.input part.tokens.input tokens.input
-- reads output_units: info.tokens.output part.tokens.output tokens.output
-- reads reasoning_units: info.tokens.reasoning part.tokens.reasoning tokens.reasoning
-- reads error_code: info.error.name error.name
-- reads cost_usd: info.cost part.cost cost
-- uses role: info.role
-- uses cache_read: info.tokens.cache.read part.tokens.cache.read tokens.cache.read
-- uses cache_write: info.tokens.cache.write part.tokens.cache.write tokens.cache.write
select * replace (
    plus(plus(input_units, cache_read), cache_write) as input_units,
    plus(output_units, reasoning_units) as output_units,
    if(error_code = 'MessageAbortedError', '499', null) as http_status,
    if(error_code = 'MessageOutputLengthError', 'limit', null) as ending_hint,
    role is distinct from 'user' as is_call
)
from raw
