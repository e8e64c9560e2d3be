-- Which raw values occur only before, or only after, $since? One row per provider and value.
-- `expected` is how often a value would be seen now, at its old share of each route that it was on.
with counted as (
    select
        provider_family, route_id, word, min(native_reason) as native_reason, min(cause) as cause,
        count(*) filter (where timestamp >= $since) as count,
        count(*) filter (where timestamp < $since) as past_count
    from scoped
    where has_reason
    group by all
),

scaled as (
    select
        *,
        sum(past_count) over same_route as past_total,
        past_count * sum(count) over same_route / greatest(past_total, 1) as expected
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
having (sum(count) = 0 and sum(expected) >= $surely_missed)
    or (sum(past_count) = 0 and (select sum(past_count) from counted) > 0)
order by change, count desc, past_count desc, provider_family, native_reason
