-- The records around each sharp change in $windows, in order of time. Ties are shuffled, never left in file order.
with windows as (
    select unnest(from_json($windows, '[{
        "window": "INTEGER", "route_id": "VARCHAR", "since": "DOUBLE", "until": "DOUBLE"
    }]'), recursive := true)
)

select "window", epoch_us(timestamp) / 1e6 as seconds, is_event
from measured join windows using (route_id)
where is_counted and seconds >= since and seconds < until
order by "window", seconds, hash(request_id, input_units, output_units, latency_ms), is_event
