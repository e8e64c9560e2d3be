-- One row per route and output length. An answer that was stopped early is only a lower bound: it is censored.
with counted as (
    select
        route_index,
        coalesce(output_units, if(is_cut, max_output_units, null))::bigint as length,
        count(*) filter (where not (is_cut or is_truncated or is_interrupted)) as ended,
        count(*) filter (where is_cut or is_truncated or is_interrupted) as censored,
        count(output_units) as logged
    from cap_evidence
    where length is not null and (has_reason or is_truncated or is_interrupted)
    group by all
)

select route_index, length, ended, censored
from counted
qualify sum(logged) over (partition by route_index) > 0
order by route_index, length
