-- One row per kind and output length, over all records. The cap is kept only where the answer came near it.
select
    kind,
    output_units,
    if(output_units >= 0.9 * max_output_units, max_output_units, null) as near_cap,
    coalesce(max_output_units = 1, false) as one_token_cap,
    max_output_units is null as cap_unlogged,
    count(*) as records
from records
where not is_copy
group by all
