-- Batch results of OpenAI (and compatible servers), Anthropic, Gemini, Vertex and Bedrock.
-- A line that failed, expired or was cancelled is one request that generated nothing.
--
-- signs: custom_id+response.body custom_id+result.type custom_id+error+!response+!route+!route_id+!model
-- signs: processed_time+response processed_time+status recordId+modelInput recordId+modelOutput
-- signs: key+response+!route+!route_id+!timestamp+!model key+error.code+!route+!route_id+!timestamp+!model
-- signs: key+status.code+!route+!route_id+!timestamp+!model
-- signs: metadata.key+response.candidates+!route+!timestamp metadata.key+error.code+!route+!timestamp+!model
-- body: response.body result.message response modelOutput
-- reads custom_id: custom_id key recordId metadata.key
-- reads timestamp: processed_time
-- reads http_status: response.status_code
-- reads max_output_units: request.{cap} modelInput.{cap}
-- uses line_id: id
-- uses outcome: result.type
-- uses error: result.error error status
select * replace (
    coalesce(body.id, line_id) as request_id,
    if(outcome is not null, coalesce(body.provider, 'anthropic'), null) as provider_family,
    coalesce(http_status, error_status(error), error_part(error, 'errorCode')) as http_status,
    coalesce(error_name(with_rpc_name(error)), nullif(outcome, 'succeeded')) as error_code,
    -- Vertex leaves `status` empty on success.
    if(is_error(error), 'errored', null) as ending_hint
)
from raw
