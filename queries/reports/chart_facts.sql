-- Each route's mix of states and its latest cap. One row per route.
select
    route_id,
    histogram(state) as states,
    arg_max(coalesce(inferred_cap, max_output_units), (timestamp, row_id)) filter (where not is_probe) as cap
from judged
where in_scope
group by route_id
