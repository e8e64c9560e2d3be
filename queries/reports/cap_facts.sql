-- The cap now in force on each route, and the signs that a larger one would not help. One row per route.
with ordered as (
    select *, coalesce(epoch_us(timestamp), 0)::hugeint * 10000000000 + row_id as place, is_truncated or is_interrupted as is_stopped
    from cap_evidence
),

summed as (
    select
        route_id,
        count(*) as generations,
        bool_or(has_reason or is_truncated) as can_judge,
        arg_max(coalesce(max_output_units, 0) * 2::bigint + is_cut::integer, place, 1000) as recent,
        sum(reasoning_units) / nullif(sum(output_units) filter (where reasoning_units is not null), 0) as reasoning_share,
        count(*) filter (where is_cut) as cap_cuts,
        count(*) filter (where cause = 'context_window') as context_cuts,
        count(*) filter (where is_stopped) as stopped,
        count(output_units) filter (where is_finished and not is_cut) as finished,
        quantile_disc(output_units, 0.999) filter (where is_finished and not is_cut) as longest_finished,
        quantile_disc(output_units, [0.25, 0.5, 0.75]) filter (where is_cut) as cut_lengths,
        quantile_disc(output_units, [0.25, 0.5, 0.75]) filter (where is_stopped) as stop_lengths,
        quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_stopped) as stop_latencies,
        quantile_disc(latency_ms, [0.25, 0.5, 0.75]) filter (where is_finished) as finished_latencies
    from ordered
    group by route_id
)

select
    * exclude (recent),
    [nullif(packed // 2, 0) for packed in recent] as recent_caps,
    [packed % 2 for packed in recent] as recent_cuts
from summed
order by route_id
