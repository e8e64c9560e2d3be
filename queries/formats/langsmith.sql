-- LangSmith runs, of LangChain and of the wrapped SDKs. Chains, tools and retrievers are no calls.
--
-- signs: run_type+id run_type+outputs
-- body: outputs
-- holds: child_runs
-- reads timestamp: start_time
-- reads request_id: id
-- reads route_id: name
-- reads provider_family: extra.metadata.ls_provider
-- reads model_alias: extra.metadata.ls_model_name extra.invocation_params.model
-- reads native_reason: outputs.finish_reason outputs.stop_reason
-- reads input_units: outputs.usage_metadata.input_tokens prompt_tokens
-- reads output_units: outputs.usage_metadata.output_tokens completion_tokens
-- reads max_output_units: extra.metadata.ls_max_tokens extra.invocation_params.{cap} inputs.{cap}
-- reads cost_usd: total_cost
-- reads user: extra.metadata.user_id
-- reads tenant: extra.metadata.tenant extra.metadata.tenant_id
-- reads release: extra.metadata.release extra.metadata.revision_id
-- reads environment: extra.metadata.environment
-- reads error_message: error
-- uses run_type: run_type
-- uses ended: end_time
-- uses error: error
-- uses first_token: first_token_time
-- uses events: events[*].name
-- uses trace: trace_id
-- uses parent: parent_run_id
with outcomes as (
    select *, filled(first_token) is not null or coalesce(contains(events, 'new_token'), false) as has_token from raw
)

select * replace (
    2 as route_rank,
    status_of(exception_in(error), error) as http_status,
    elapsed_ms(timestamp, ended) as latency_ms,
    has_token as stream_started,
    has_token as output_began,
    not is_error(error) as stream_finished,
    exception_in(error) as error_code,
    if(is_error(error), 'errored', null) as ending_hint,
    {trace: trace, id: request_id, parent: parent, name: route_id} as span,
    run_type = 'llm' as is_call
)
from outcomes
