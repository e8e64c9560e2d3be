-- What came, went or fell silent in the period under review?

-- When was the newest record before `moment`? One row.
create temp macro newest_before(scope, moment) as table
select max(timestamp) as newest from classified(scope) where timestamp < moment and selects_names(scope, route_id, model_alias);

-- Which raw values occur only before, or only after, since? One row per provider and value.
-- `expected` is how often a value would be seen now, at its old share of each route that it was on.
create temp macro raw_values(scope, since, fewest_missed) as table
with counted as (
    select
        provider_family, route_id, word, min(native_reason) as native_reason, min(cause) as cause,
        count(*) filter (where timestamp >= since) as count,
        count(*) filter (where timestamp < since) as past_count,
        sum(weight) filter (where timestamp >= since) as traffic,
        sum(weight) filter (where timestamp < since) as past_traffic,
        max(weight) as weight
    from scoped(scope)
    where has_reason
    group by all
),

scaled as (
    select
        *,
        coalesce(past_traffic * sum(traffic) over same_route / sum(past_traffic) over same_route, 0)
            / max(weight) over same_route as expected
    from counted
    window same_route as (partition by provider_family, route_id)
)

select
    provider_family,
    min(native_reason) as native_reason,
    min(cause) as cause,
    sum(count)::bigint as count,
    sum(past_count)::bigint as past_count,
    if(sum(count) = 0, 'vanished', 'new') as change,
    round(sum(expected), 1) as expected,
    list(route_id order by route_id) as routes
from scaled
group by provider_family, word
having (sum(count) = 0 and sum(expected) >= fewest_missed)
    or (sum(past_count) = 0 and (select sum(past_count) from counted) > 0)
order by change, count desc, past_count desc, provider_family, native_reason;

-- Which routes have stopped? One row per route whose silence, up to the newest record of any route, is over a day
-- and three times its longest earlier one.
create temp macro silent_routes(scope, since) as table
with hours as (
    select route_id, epoch_us(timestamp) // 3600000000 as hour, count(*) as records, max(timestamp) as last_seen
    from scoped(scope)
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
    or (max(last_seen) < since and max(wait) < 24 * 5)
)
order by records desc, route_id;

-- What did truncations cost? One row, over the routes that log a known reason and are not capped by design.
-- A total is null unless 90% of its values are logged.
create temp macro period_totals(scope) as table
select
    coalesce(sum(weight), 0)::bigint as responses,
    coalesce(sum(weight) filter (where is_truncated), 0)::bigint as truncated,
    count(distinct user_key) as all_users,
    if(
        count(user_key) filter (where is_truncated) >= 0.9 * count(*) filter (where is_truncated),
        count(distinct user_key) filter (where is_truncated),
        null
    ) as users,
    if(
        count(cost_usd) filter (where is_truncated) >= 0.9 * count(*) filter (where is_truncated),
        (sum((cost_usd * weight)::decimal(24, 9)) filter (where is_truncated))::double,
        null
    ) as cost_usd
from scoped(scope)
where is_generation and not is_by_design and route_id in (select route_id from scoped(scope) where is_known);
