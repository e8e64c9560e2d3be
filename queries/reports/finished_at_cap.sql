-- Did any finished answer use its whole logged cap? One row if so. The tally spares a search of the records.
select 1
from tally_lengths join endings using (kind)
where is_finished and used_whole_cap(output_units, near_cap, route_model in (from exact_caps))
limit 1
