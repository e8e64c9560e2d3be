-- Where do lengths pile up? One row per route, model and length, over all records.
-- `finished` and `cut` leave out the answers that their logged cap already explains.
with tallied as (
    select
        *,
        not one_token_cap and not coalesce(used_whole_cap(output_units, near_cap, false), false) as is_unexplained
    from tally_lengths join endings using (kind)
    where output_units > 0 and is_generation and not is_cached
)

select
    route_model,
    output_units::bigint as length,
    sum(if(is_unexplained and is_finished, records, 0))::bigint as finished,
    sum(if(is_unexplained and cause = 'output_cap', records, 0))::bigint as cut,
    sum(records)::bigint as records
from tallied
group by all
order by route_model, length
