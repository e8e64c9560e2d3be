-- One row per group and output length.
select
    group_index,
    output_units as length,
    sum(records)::bigint as records,
    sum(if(is_probe, records, 0))::bigint as probes
from group_lengths join groups using (group_key)
where output_units is not null
group by all
order by group_index, length
