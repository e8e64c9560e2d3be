-- What must be classified? One row per distinct set of inputs to classification, which typed.sql hashes.
select
    kind,
    count(*) as records,
    first(route_id) as route_id,
    first(model_alias) as model_alias,
    first(provider_family) as provider_family,
    first(native_reason) as native_reason,
    first(ending_hint) as ending_hint,
    first(error_code) as error_code,
    first(http_status) as http_status,
    first(output_units = 0) as zero_output,
    first(bytes_emitted > 0 or output_units > 0) as output_began,
    first(stream_started) as stream_started,
    first(stream_finished) as stream_finished,
    first(cache_hit) as cache_hit,
    first(reason_rewritten) as reason_rewritten
from records
where not is_copy
group by kind
