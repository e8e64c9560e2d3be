-- The same as metric_buckets.sql gives for hours, from the tallies.
select
    route_index,
    hour as bucket,
    sum(if(is_counted, records, 0))::bigint as n,
    sum(if(is_event, records, 0))::bigint as k,
    sum(if(cause = 'not_logged', records, 0))::bigint as unlogged,
    sum(if(is_generation and not has_reason, records, 0))::bigint as unreasoned,
    sum(if(is_finished, records, 0))::bigint as finished,
    sum(records)::bigint as records
from tally_hours join endings using (kind) join metric_kinds using (kind)
where hour is not null and selects_names(route_id, model_alias)
group by all
order by route_index, bucket
