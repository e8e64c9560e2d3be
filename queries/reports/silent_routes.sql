-- Which routes have stopped? One row per route whose silence, up to the newest record of any route, is over a day
-- and three times its longest earlier one.
with hours as (
    select route_id, epoch_us(timestamp) // 3600000000 as hour, count(*) as records, max(timestamp) as last_seen
    from scoped
    group by all
),

paced as (
    select *, hour - lag(hour) over (partition by route_id order by hour) as wait from hours
)

select route_id, sum(records)::bigint as records, max(last_seen) as last_seen
from paced
group by route_id
having sum(records) >= 30 and count(*) >= 5 and (
    (select max(hour) from hours) - max(hour) > greatest(24, 3 * max(wait))
    or (max(last_seen) < $since and max(wait) < 24 * 5)
)
order by records desc, route_id
