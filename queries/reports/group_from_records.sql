-- The tallies that baseline reads, for any grouping and any filter.
create or replace temp table counted_hours as
select group_key, kind, epoch_us(timestamp) // 3600000000 as hour, count(*) as records
from grouped
group by group_key, kind, epoch_us(timestamp) // 3600000000;

create or replace temp view group_hours as from counted_hours;

create or replace temp view group_lengths as
select group_key, output_units, 1 as records, is_probe from grouped where is_generation;

create or replace temp view group_actions as
select group_key, count(distinct hash(action_scope)) as actions
from grouped
where action_scope is not null
group by group_key
