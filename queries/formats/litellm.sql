-- LiteLLM's standard logging payloads and spend logs. Both name a call by the same id.
-- `model_map_information` also holds a max_tokens, but that is the model's limit and not the request's cap.
--
-- signs: call_type+response_cost call_type+spend call_type+startTime
-- body: response
-- reads timestamp: startTime
-- reads request_id: request_id id
-- reads route_id: model_group
-- reads provider_family: custom_llm_provider
-- reads model_alias: model
-- reads input_units: prompt_tokens
-- reads output_units: completion_tokens
-- reads reasoning_units: metadata.usage_object.completion_tokens_details.reasoning_tokens
-- reads max_output_units: model_parameters.{cap} proxy_server_request.{cap}
-- reads stream_started: stream model_parameters.stream
-- reads cache_hit: cache_hit
-- reads cost_usd: response_cost spend
-- reads user: end_user metadata.user_api_key_end_user_id
-- reads tenant: metadata.user_api_key_team_alias metadata.user_api_key_team_id team_id
-- uses call_type: call_type
-- uses status: status
-- uses spend: spend
-- uses first_token: completionStartTime
-- uses ended: endTime
-- uses code: error_information.error_code metadata.error_information.error_code
-- uses class: error_information.error_class metadata.error_information.error_class
-- uses normalized: error_information.normalized_error metadata.error_information.normalized_error
-- uses translated: response.choices[0].finish_reason
-- uses native: response.choices[0].native_finish_reason response.choices[0].provider_specific_fields.native_finish_reason
with outcomes as (
    -- A caller that hung up is logged as a success that ended with "stop".
    select *, coalesce(status = 'failure' or code = '499', false) as failed from raw
)

select * replace (
    2 as route_rank,
    request_id as response_id,
    if(failed, nullif(regexp_extract(concat_ws(' ', code, normalized), '(?:^| )([45]\d\d)(?:$|[ _])', 1), ''), null)
        as http_status,
    elapsed_ms(timestamp, ended) as latency_ms,
    if(failed, nullif(input_units, '0'), input_units) as input_units,
    not failed as stream_finished,
    if(failed, class, null) as error_code,
    if(failed, 'errored', null) as ending_hint,
    -- LiteLLM gives its own class to a failure of the request, so httpx's is from reading a stream that had begun.
    if(failed, elapsed_ms(first_token, ended)::double > 0 or class in ('ReadError', 'RemoteProtocolError'), null)
        as output_began,
    -- A payload keeps the provider's word wherever it differs. Spend logs are stripped of it.
    translated <> '' and native is null and spend is not null as reason_rewritten,
    if(spend is not null and not failed and body.choices[1].reason is null, 'litellm_spend_logs', null) as logged_by,
    -- A request refused at the proxy has its URL path, or nothing, as its call type.
    case when call_type <> '' then
        regexp_matches(call_type, 'completion|anthropic_messages|/messages$|^(a?|.*/)responses$|generate_?[cC]ontent')
            or (contains(call_type, 'pass') and body.choices[1].reason is not null)
    end as is_call
)
from outcomes
