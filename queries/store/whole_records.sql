-- The views that need every field, which a load for `baseline` does not keep.
create or replace temp view exportable as
select
    timestamp, request_id, action_scope, route_id, provider_family, model_alias, http_status, stream_started,
    bytes_emitted, native_reason, normalized_state, schema_valid, selected_action, fallback_attempt, latency_ms,
    input_units, output_units, policy_class, max_output_units, reasoning_units, stream_finished, error_code,
    ending_hint, cache_hit, choice, custom_id, coalesce(labels, map {}) as labels, state, cause, suspected,
    sources.name as source, position,
    source_id, row_id, in_scope
from judged join sources using (source_id);

-- The documented view that `audit sql` offers.
create or replace temp view decisions as
select * exclude (source_id, row_id, in_scope) from exportable where in_scope;
