-- LiteLLM's standard logging payloads and spend logs. One row per choice.
-- `model_map_information` also holds a max_tokens, but that is the model's limit and not the request's cap.
--
-- reads timestamp: startTime
-- reads request_id: id request_id
-- reads route_id: model_group
-- reads provider_family: custom_llm_provider
-- reads model_alias: model
-- reads input_units: prompt_tokens
-- reads output_units: completion_tokens
-- reads reasoning_units: metadata.usage_object.completion_tokens_details.reasoning_tokens
-- reads max_output_units: model_parameters proxy_server_request
-- reads latency_ms: endTime
-- reads stream_started: stream
-- reads cache_hit: cache_hit
-- reads http_status: error_information.error_code metadata.error_information.error_code
-- reads error_code: error_information.error_class metadata.error_information.error_class status
-- reads also: call_type
with choices as (
    select
        *,
        line.body as body,
        unnest(line.body.choices) as answer,
        generate_subscripts(line.body.choices, 1) as place,
        coalesce(status = 'failure', false) as failed
    from raw
)

select
    line,
    startTime as timestamp,
    coalesce(request_id, id) as request_id,
    model_group as route_id,
    custom_llm_provider as provider_family,
    model as model_alias,
    if(failed, nullif(regexp_extract(
        coalesce(error_information.error_code, metadata.error_information.error_code), '^\d{3}$'
    ), ''), null) as http_status,
    coalesce(filled(stream), try(json_in(model_parameters) ->> 'stream')) as stream_started,
    answer.reason as native_reason,
    elapsed_ms(startTime, endTime) as latency_ms,
    prompt_tokens as input_units,
    if_single(body.choices, completion_tokens) as output_units,
    coalesce(cap_in(model_parameters), cap_in(proxy_server_request), body.cap) as max_output_units,
    if_single(body.choices, coalesce(body.reasoning, metadata.usage_object.completion_tokens_details.reasoning_tokens))
        as reasoning_units,
    not failed as stream_finished,
    if(failed, coalesce(error_information.error_class, metadata.error_information.error_class), null) as error_code,
    hint_or_error(answer.hint, failed) as ending_hint,
    cache_hit,
    answer.choice,
    response.choices[place].finish_reason <> '' and coalesce(
        response.choices[place].native_finish_reason,
        response.choices[place].provider_specific_fields.native_finish_reason
    ) is null as reason_rewritten,
    -- A request refused at the proxy has its URL path, or nothing, as its call type.
    case when call_type <> '' then
        regexp_matches(call_type, 'completion|anthropic_messages|/messages$|^(a?|.*/)responses$|generate_?[cC]ontent')
            or (contains(call_type, 'pass') and answer.reason is not null)
    end as is_call,
    place = 1 as opens_row
from choices
