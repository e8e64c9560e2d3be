-- What do the records look like on each side of a change? One row per change and side.
-- The "pile" is the typical length of the events, on the side that has more of them.
with piles as (
    select change, arg_max(length, rate) as pile, arg_max(cap, rate) as pile_cap
    from (
        select
            change,
            quantile_disc(output_units, 0.5) filter (where is_event) as length,
            quantile_disc(max_output_units, 0.5) filter (where is_event) as cap,
            avg(is_event::integer) as rate
        from compared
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
from compared join piles using (change)
group by change, side
order by change, side
