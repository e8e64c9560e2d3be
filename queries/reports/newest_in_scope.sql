-- When was the newest record before $until? One row. A few stray times, months past all others, do not count.
with hours as (
    select hour, sum(records) as records, max(last_seen) as last_seen
    from tally_hours join endings using (kind)
    where hour is not null and selects_names(route_id, model_alias)
    group by hour
),

bulk as (
    select max(hour) as hour
    from (select hour, sum(records) over (order by hour desc) / sum(records) over () as share_from_here from hours)
    where share_from_here > 0.001
)

select if(
    $until::timestamptz is null,
    (select max(last_seen) from hours where hour < (select hour from bulk) + 24 * 30),
    (select max(timestamp) from classified where timestamp < $until and selects_names(route_id, model_alias))
) as newest
