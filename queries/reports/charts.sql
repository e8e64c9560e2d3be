-- The numbers behind a route's charts.

-- Each route's mix of states and its latest cap. One row per route.
create temp macro chart_facts(scope) as table
select
    route_id,
    histogram(state) as states,
    arg_max(coalesce(inferred_cap, max_output_units), (timestamp, row_id)) filter (where not is_probe) as cap
from judged(scope)
where in_scope
group by route_id;

-- One row per route and output length.
create temp macro chart_lengths(scope) as table
select
    route_index,
    output_units::bigint as length,
    count(*) filter (where not (is_truncated or suspected)) as finished,
    count(*) filter (where is_truncated or suspected) as cut
from judged(scope)
where in_scope and is_generation and output_units is not null
group by all
order by route_index, length;
