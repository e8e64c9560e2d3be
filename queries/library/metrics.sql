-- What is counted over time? A metric is a struct: the causes in `events`, among those in `totals`; or, with
-- `is_suspected`, the hidden cuts among the records that have token counts.

-- One row per kind, and how it counts. A cache hit is no fresh evidence.
create temp macro metric_kinds(metric) as table
select
    kind,
    list_contains(metric['totals']::varchar[], cause) as is_counted,
    list_contains(metric['events']::varchar[], cause) and is_counted as is_event
from endings
where not is_cached;

-- The records in scope, with `is_counted` and `is_event`.
create temp macro measured(scope, metric) as table
from scoped(scope) join metric_kinds(metric) using (kind) where not metric['is_suspected']
union all by name
select
    * exclude (is_counted, is_event, inferred_cap, suspected),
    (is_counted or may_hide_cut) and suspected is not null as is_counted,
    coalesce(suspected, false) as is_event
from judged(scope) join metric_kinds(metric) using (kind)
where in_scope and metric['is_suspected'];

-- The metric over time. One row per route and bucket of width seconds from origin; routes may be null for all.
create temp macro metric_buckets(scope, metric, width, origin, routes) as table
select
    route_index,
    floor((epoch_us(timestamp) // 1000000 - origin) / width)::bigint as bucket,
    count(*) filter (where is_counted) as n,
    count(*) filter (where is_event) as k,
    count(*) filter (where cause = 'not_logged') as unlogged,
    count(*) filter (where is_generation and not has_reason) as unreasoned,
    count(*) filter (where is_finished) as finished,
    count(*) as records
from measured(scope, metric)
where timestamp is not null and (routes::varchar[] is null or list_contains(routes::varchar[], route_id))
group by all
order by route_index, bucket;

-- The same as `metric_buckets` gives for hours, from the tallies.
create temp macro metric_hours(scope, metric) as table
select
    route_index,
    hour as bucket,
    sum(if(is_counted, records, 0))::bigint as n,
    sum(if(is_event, records, 0))::bigint as k,
    sum(if(cause = 'not_logged', records, 0))::bigint as unlogged,
    sum(if(is_generation and not has_reason, records, 0))::bigint as unreasoned,
    sum(if(is_finished, records, 0))::bigint as finished,
    sum(records)::bigint as records
from tally_hours join endings using (kind) join metric_kinds(metric) using (kind)
where hour is not null and selects_names(scope, route_id, model_alias)
group by all
order by route_index, bucket;
