-- Register the routes and models whose answers stop exactly on the logged cap.
insert into exact_caps
select route_model
from tally_lengths join endings using (kind)
where near_cap is not null and used_whole_cap(output_units, near_cap, false)
group by route_model
having sum(records) filter (where output_units = near_cap) >= greatest(
    5, 10 * sum(records) filter (where output_units < near_cap and is_truncated),
    2 * sum(records) filter (where output_units < near_cap)
)
