-- Inspect AI's model events. A sample's own `output` is only its last call. Its score, by its first scorer, goes to the
-- calls of the model under test: not to a judge's, which follow the event with which scoring begins.
--
-- signs: event=model+output event=model+model event=span_begin+name=scorers event=step+type=scorer+action=begin
-- body: output
-- reads timestamp: timestamp
-- reads request_id: uuid
-- reads response_id: call.response.id
-- reads route_id: ../eval.task
-- reads model_alias: model
-- reads max_output_units: config.max_tokens call.request.{cap}
-- reads error_message: error
-- uses error: error
-- uses ended: completed
-- uses cache: cache
-- uses pending: pending
-- uses event: event
-- uses origin: origin
-- uses tested: ../eval.model
-- uses sample: ../id
-- uses epoch: ../epoch
-- uses mark: ../scores.*.value
with marked as (
    select
        *,
        event = 'model' and epoch is not null and origin is distinct from 'scorer'
            and (usual_time(timestamp) >= min(usual_time(timestamp)) filter (where event <> 'model') over same) is not true
            and (model_alias = tested or bool_or(model_alias = tested) over same is not true) as is_tested
    from raw
    window same as (partition by source_id, sample, epoch)
)

select * replace (
    if(is_tested, sample, null) as custom_id,
    if(is_tested, concat_ws('/', route_id, sample, epoch), null) as action_scope,
    -- The letters are those of its `value_to_float`.
    if(is_tested, coalesce(map {'C': '1', 'P': '0.5', 'I': '0', 'N': '0', 'yes': '1', 'no': '0'}[mark], mark), null) as score,
    nullif(regexp_extract(model_alias, '^([^/]+)/', 1), '') as provider_family,
    status_of(exception_in(error), error) as http_status,
    elapsed_ms(timestamp, ended) as latency_ms,
    if(is_error(error), 'errored', null) as ending_hint,
    cache = 'read' as cache_hit,
    -- A failed call is given an empty output that says "stop".
    if(is_error(error), null, body) as body,
    pending is distinct from 'true' and coalesce(event, 'model') = 'model' as is_call
)
from marked
