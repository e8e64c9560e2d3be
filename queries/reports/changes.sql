-- When did a rate change, and what changed with it?

-- The records on each side of every change in `wanted`. A ramp's own records are on neither.
create temp macro compared(scope, metric, wanted) as table
with windows as (
    select unnest(from_json(wanted, '[{
        "change": "INTEGER", "route_id": "VARCHAR", "dimension": "VARCHAR", "value": "VARCHAR",
        "since": "DOUBLE", "onset": "DOUBLE", "settled": "DOUBLE", "until": "DOUBLE"
    }]'), recursive := true)
),

timed as (select *, epoch_us(timestamp) / 1e6 as seconds from measured(scope, metric) where is_counted)

select
    change,
    case when seconds < onset then 'before' when seconds < settled then 'ramp' else 'after' end as side,
    seconds, kind, is_event, is_finished, labels, max_output_units, input_units, reasoning_units, latency_ms,
    capped_units as output_units
from timed join windows using (route_id)
where seconds >= since and seconds < until
    and (dimension is null or value = slice_value(dimension, model_alias, provider_family, labels));

-- What do the records look like on each side of a change? One row per change and side.
-- The "pile" is the typical length of the events, on the side that has more of them.
create temp macro change_sides(compared) as table
with piles as (
    select change, arg_max(length, rate) as pile, arg_max(cap, rate) as pile_cap
    from (
        select
            change,
            quantile_disc(output_units, 0.5) filter (where is_event) as length,
            quantile_disc(max_output_units, 0.5) filter (where is_event) as cap,
            avg(is_event::integer) as rate
        from query_table(compared)
        where side <> 'ramp'
        group by change, side
    )
    group by change
)

select
    change,
    side,
    count(*) as n,
    count(*) filter (where is_event) as k,
    quantile_disc(max_output_units, 0.5) as usual_cap,
    quantile_disc(max_output_units, 0.5) filter (where is_event) as event_cap,
    min(seconds) filter (where max_output_units = pile_cap) as event_cap_first_seen,
    quantile_disc(output_units, [0.5, 0.9]) as lengths,
    quantile_disc(output_units, [0.25, 0.5, 0.75]) filter (where is_event) as event_lengths,
    count(output_units) filter (where is_finished and not is_event) as finished,
    quantile_disc(output_units, 0.999) filter (where is_finished and not is_event) as longest_finished,
    count(*) filter (where output_units between 0.99 * pile and 1.01 * pile) as in_pile,
    count(*) filter (where output_units > 1.02 * pile) as past_pile,
    quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_event) as event_latencies,
    quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_finished and not is_event) as finished_latencies,
    avg(input_units) as mean_input,
    quantile_disc(input_units, 0.5) as median_input,
    quantile_disc(input_units, 0.5) filter (where is_event) as event_input,
    avg(reasoning_units) as mean_reasoning,
    quantile_disc(reasoning_units / nullif(output_units, 0), 0.5) filter (where is_event) as event_reasoning_share
from query_table(compared) join piles using (change)
group by change, side
order by change, side;

-- Traffic and events before and after each change. One row per change, dimension and value.
-- Past a dimension's 40 largest values, and for values too rare to have a rate, the rest are pooled.
create temp macro change_slices(compared) as table
with cells as (
    select change, side, kind, max_output_units, labels,
        count(*) as n, count(*) filter (where is_event) as k, min(seconds) as first_seen
    from query_table(compared)
    group by all
),

spread as (
    select change, side, n, k, first_seen, unnest([
        {key: 'native_reason', value: native_reason},
        {key: 'model_alias', value: model_alias},
        {key: 'provider_family', value: provider_family},
        {key: 'max_output_units', value: max_output_units::varchar}
    ] || [
        {key: name, value: labels[name]}
        for name in (select coalesce(list(distinct name), []) from (select unnest(map_keys(labels)) as name from cells))
    ]) as part
    from cells join endings using (kind)
),

ranked as (
    select
        change,
        part.key as dimension,
        part.value as value,
        sum(if(side = 'before', n, 0)) as n_before,
        sum(if(side = 'after', n, 0)) as n_after,
        sum(if(side = 'before', k, 0)) as k_before,
        sum(if(side = 'after', k, 0)) as k_after,
        min(first_seen) as first_seen,
        row_number() over (partition by change, dimension order by n_before + n_after desc, value) as place
    from spread
    group by change, part
)

select
    change,
    dimension,
    if(dimension = 'native_reason' or (place <= 40 and n_before + n_after >= 20), value, '(others)') as value,
    sum(n_before)::bigint as n_before,
    sum(n_after)::bigint as n_after,
    sum(k_before)::bigint as k_before,
    sum(k_after)::bigint as k_after,
    min(first_seen) as first_seen
from ranked
group by all
order by all;
