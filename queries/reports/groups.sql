-- One row per group, numbered from 0.
select group_key, (row_number() over (order by group_key) - 1)::integer as group_index
from (select distinct group_key from group_hours)
