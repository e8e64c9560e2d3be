-- The numbers behind a route's charts.

-- How did each route's calls end? One row per route, cause, and whether they are hidden cuts.
create temp macro chart_endings(scope) as table
select route_id, cause, is_generation, coalesce(suspected, false) as is_hidden_cut, count(*) as calls
from judged(scope)
where in_scope
group by all
order by all;

-- Which caps did each route use, and when? One row for each of its 20 commonest caps and for its latest, which is last.
create temp macro chart_caps(scope) as table
with used as (
    select
        route_id,
        coalesce(inferred_cap, max_output_units) as cap,
        count(*) as calls,
        coalesce(max(capped_units), 0) as longest,
        min(timestamp) as first_seen,
        max(timestamp) as last_seen,
        max((coalesce(epoch_us(timestamp), 0), row_id)) as last_place
    from judged(scope)
    where in_scope and not is_probe and coalesce(inferred_cap, max_output_units) is not null
    group by all
)

select route_id, cap, calls, longest, first_seen, last_seen
from used
qualify row_number() over (partition by route_id order by calls desc, cap) <= 20
    or row_number() over (partition by route_id order by last_place desc) = 1
order by route_id, last_place;

-- One row per route and number of tokens that count against the cap.
create temp macro chart_lengths(scope) as table
select
    route_index,
    capped_units::bigint as length,
    count(*) filter (where not (is_truncated or suspected)) as finished,
    count(*) filter (where is_truncated or suspected) as cut
from judged(scope)
where in_scope and is_generation and capped_units is not null
group by all
order by route_index, length;
