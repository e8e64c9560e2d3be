-- The records on each side of every change in $windows. A ramp's own records are on neither.
create or replace temp table compared as
with windows as (
    select unnest(from_json($windows, '[{
        "change": "INTEGER", "route_id": "VARCHAR",
        "since": "DOUBLE", "onset": "DOUBLE", "settled": "DOUBLE", "until": "DOUBLE"
    }]'), recursive := true)
),

timed as (select *, epoch_us(timestamp) / 1e6 as seconds from measured where is_counted)

select
    change,
    case when seconds < onset then 'before' when seconds < settled then 'ramp' else 'after' end as side,
    seconds, kind, is_event, is_finished, labels, max_output_units, input_units, output_units, reasoning_units, latency_ms
from timed join windows using (route_id)
where seconds >= since and seconds < until
