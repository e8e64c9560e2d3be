-- How full is each field? One row per source, with a count per field.
select
    source_id,
    count(*) as records,
    min(timestamp) as first_seen,
    max(timestamp) as last_seen,
    count(*) filter (where has_reason) as native_reason,
    count(nullif(records.route_id, '')) as route_id,
    count(endings.model_alias) as model_alias,
    count(endings.provider_family) as provider_family,
    count(nullif(request_id, '')) as request_id,
    count(nullif(action_scope, '')) as action_scope,
    count(columns(lambda name: name in (
        'timestamp', 'http_status', 'stream_started', 'bytes_emitted', 'normalized_state', 'schema_valid',
        'selected_action', 'fallback_attempt', 'latency_ms', 'input_units', 'output_units', 'policy_class',
        'max_output_units', 'reasoning_units', 'stream_finished', 'error_code', 'ending_hint', 'cache_hit', 'custom_id'
    )))
from records join endings using (kind)
where not is_copy
group by source_id
