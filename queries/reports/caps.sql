-- What cap do I need?

-- The answers that show how long a route's output would be with no cap. Retries are left out, as they favour long ones.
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

-- The signs that a larger cap would not help, and the price of output. One row per route.
create temp macro cap_facts(scope) as table
with evidence as not materialized (
    select
        *,
        is_interrupted or (is_truncated and inferred_cap is null and (capped_units >= 0.98 * max_output_units) is not true)
            as is_stopped
    from cap_evidence(scope)
),

-- Each model's cost, regressed on its input and output tokens.
prices as (
    select
        route_id,
        count(*) filter (where is_cut) + count(*) / 1e6 as weight,
        var_pop(input_units) * var_pop(output_units) - covar_pop(input_units, output_units) ^ 2 as spread,
        if(
            spread > 0,
            (var_pop(input_units) * covar_pop(output_units, cost_usd)
                - covar_pop(input_units, output_units) * covar_pop(input_units, cost_usd)) / spread,
            regr_slope(cost_usd, output_units)
        ) as price
    from evidence
    where cost_usd is not null and output_units is not null
    group by route_id, route_model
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
        count(*) filter (where is_interrupted) as dropped,
        count(capped_units) filter (where is_finished and not is_cut) as finished,
        quantile_disc(capped_units, 0.999) filter (where is_finished and not is_cut) as longest_finished,
        quantile_disc(capped_units, [0.25, 0.5, 0.75]) filter (where is_cut) as cut_lengths,
        quantile_disc(input_units::bigint + output_units, [0.25, 0.5, 0.75]) filter (where is_cut) as cut_totals,
        quantile_disc(output_units, [0.25, 0.5, 0.75]) filter (where is_stopped) as stop_lengths,
        quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_stopped) as stop_latencies,
        quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_finished) as finished_latencies
    from evidence
    group by route_id
)

from summed left join (
    select route_id, weighted_avg(price, weight)::decimal(24, 14)::double as output_price
    from prices
    where price > 0 and price < 1
    group by route_id
) using (route_id)
order by route_id;

-- Each route's evidence in order of time. A cut or stopped answer's length is only a lower bound.
create temp macro cap_answers(scope, dimension) as table
select
    route_index,
    coalesce(epoch_us(timestamp), 0) / 1e6 as seconds,
    hash(slice_value(dimension, model_alias, provider_family, labels)) as group_key,
    coalesce(max_output_units, 0)::integer as cap,
    coalesce(capped_units, if(is_cut, max_output_units, null), -1)::integer as length,
    output_units is not null as has_length,
    is_cut,
    is_cut or not is_untold as is_told,
    is_truncated or is_interrupted as is_stopped
from cap_evidence(scope)
order by route_index, seconds, shuffled(request_id, input_units, output_units, row_id), row_id;
