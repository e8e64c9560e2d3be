-- What cap do I need?

-- The generations that say how long a route's answers want to be. A retry does not: it was chosen for its length.
create temp macro cap_evidence(scope) as table
with first_attempts as (
    select route_index, min(fallback_attempt) as first_attempt from scoped(scope) group by route_index
),

-- Where answers with no reason count as cuts, those that stayed under the cap must count too, or the rate would swell.
told_by_length as (
    select route_index from judged(scope) where in_scope and suspected and cause = 'not_logged'
)

select
    *,
    cause = 'output_cap' or coalesce(suspected, false) as is_cut,
    cause = 'not_logged' and not (suspected is not null and route_index in (from told_by_length)) as is_untold
from judged(scope) join first_attempts using (route_index)
where in_scope and is_generation and not is_cached and not is_probe
    and coalesce(fallback_attempt = first_attempt, true);

-- The cap now in force on each route, and the signs that a larger one would not help. One row per route.
create temp macro cap_facts(scope) as table
with timed as not materialized (
    select *, coalesce(epoch_us(timestamp), 0) as time_us, is_truncated or is_interrupted as is_stopped from cap_evidence(scope)
),

recent_days as (
    select route_index, max(day) filter (where from_here >= 1000) as first_day
    from (
        select route_index, time_us // 86400000000 as day,
            sum(count(*)) over (partition by route_index order by day desc) as from_here
        from timed
        group by route_index, day
    )
    group by route_index
),

latest as (
    select route_id, arg_max(
        coalesce(max_output_units, 0) * 4::bigint + if(is_cut, 1, if(is_untold, 2, 0)),
        time_us::hugeint * 10000000000 + row_id, 1000
    ) as recent
    from timed join recent_days using (route_index)
    where first_day is null or time_us // 86400000000 >= first_day
    group by route_id
),

summed as (
    select
        route_id,
        count(*) as generations,
        bool_or(has_reason or is_truncated) as can_judge,
        sum(reasoning_units) / nullif(sum(output_units) filter (where reasoning_units is not null), 0) as reasoning_share,
        count(*) filter (where is_cut) as cap_cuts,
        count(*) filter (where cause = 'context_window') as context_cuts,
        count(*) filter (where is_stopped) as stopped,
        count(capped_units) filter (where is_finished and not is_cut) as finished,
        quantile_disc(capped_units, 0.999) filter (where is_finished and not is_cut) as longest_finished,
        quantile_disc(capped_units, [0.25, 0.5, 0.75]) filter (where is_cut) as cut_lengths,
        quantile_disc(input_units::bigint + output_units, [0.25, 0.5, 0.75]) filter (where is_cut) as cut_totals,
        quantile_disc(output_units, [0.25, 0.5, 0.75]) filter (where is_stopped) as stop_lengths,
        quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_stopped) as stop_latencies,
        quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_finished) as finished_latencies
    from timed
    group by route_id
)

select
    * exclude (recent),
    [nullif(packed // 4, 0) for packed in recent] as recent_caps,
    [nullif(packed % 4, 2) for packed in recent] as recent_cuts  -- null where nothing tells
from summed join latest using (route_id)
order by route_id;

-- One row per route and output length. An answer that was stopped early is only a lower bound: it is censored.
create temp macro cap_lengths(scope) as table
with counted as (
    select
        route_index,
        coalesce(capped_units, if(is_cut, max_output_units, null))::bigint as length,
        count(*) filter (where not (is_cut or is_truncated or is_interrupted)) as ended,
        count(*) filter (where is_cut or is_truncated or is_interrupted) as censored,
        count(output_units) as logged
    from cap_evidence(scope)
    where length is not null and (has_reason or is_truncated or is_interrupted or (cause = 'not_logged' and not is_untold))
    group by all
)

select route_index, length, ended, censored
from counted
qualify sum(logged) over (partition by route_index) > 0
order by route_index, length;
