-- One row per route and output length.
select
    route_index,
    output_units::bigint as length,
    count(*) filter (where not (is_truncated or suspected)) as finished,
    count(*) filter (where is_truncated or suspected) as cut
from judged
where in_scope and is_generation and output_units is not null
group by all
order by route_index, length
