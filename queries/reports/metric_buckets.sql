-- The metric over time. One row per route and bucket of $width seconds from $origin; $routes may be null for all.
select
    route_index,
    floor((epoch_us(timestamp) // 1000000 - $origin) / $width)::bigint as bucket,
    count(*) filter (where is_counted) as n,
    count(*) filter (where is_event) as k,
    count(*) filter (where cause = 'not_logged') as unlogged,
    count(*) filter (where is_generation and not has_reason) as unreasoned,
    count(*) filter (where is_finished) as finished,
    count(*) as records
from measured
where timestamp is not null and ($routes::varchar[] is null or route_id in (select unnest($routes::varchar[])))
group by all
order by route_index, bucket
