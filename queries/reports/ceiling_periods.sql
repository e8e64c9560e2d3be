-- When did each pile in $piles act as a ceiling? One row per stretch of time, between two longer answers,
-- that holds at least `run` of its records. $forever stands for an open end.
with piles as (
    select unnest(from_json($piles, '[{
        "pile": "INTEGER", "route_model": "INTEGER", "lowest": "INTEGER", "highest": "INTEGER", "run": "BIGINT"
    }]'), recursive := true)
),

timeline as (
    select pile, run, epoch_us(timestamp) as time_us, output_units > highest as is_longer
    from classified join piles using (route_model)
    where output_units >= lowest and timestamp is not null and not is_cached
),

stretches as (
    select
        *,
        max(if(is_longer, time_us, null)) over (partition by pile order by time_us) as last_longer,
        min(if(is_longer, time_us, null)) over (partition by pile order by time_us desc) as next_longer
    from timeline
)

select
    pile,
    coalesce(last_longer + 1, -$forever) as since_us,
    coalesce(next_longer - 1, $forever) as until_us,
    (sum(count(*)) over (partition by pile))::bigint as in_periods
from stretches
where not is_longer and (last_longer is distinct from next_longer or last_longer is null)
group by pile, last_longer, next_longer
having count(*) >= max(run)
order by pile, since_us
