-- One row per group that has hidden cuts.
select group_index, count(*) as suspected
from grouped join groups using (group_key)
where suspected
group by group_index
