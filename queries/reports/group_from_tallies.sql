-- The tallies that baseline reads, by route, where a record's kind alone says whether it is in scope.
create or replace temp view group_kinds as
select route_id as group_key, kind from endings where selects_names(route_id, model_alias);

create or replace temp view group_hours as
select group_key, kind, hour, records from tally_hours join group_kinds using (kind);

create or replace temp view group_lengths as
select
    group_key, output_units, records,
    one_token_cap or (cap_unlogged and is_truncated and output_units = 1) as is_probe
from tally_lengths join group_kinds using (kind) join endings using (kind)
where is_generation;

create or replace temp view group_actions as
select route_id as group_key, actions from tally_actions where getvariable('models') is null
union all
select route_id, count(distinct hash(action_scope))
from scoped
where getvariable('models') is not null and action_scope is not null
group by route_id
