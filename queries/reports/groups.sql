-- Counts for each route, or for any other grouping. The tallies answer where a record's kind alone says whether it
-- is in scope; else the same three relations are counted from `grouped`, the stored records with their `group_key`.

-- One part of a group's key. The parts are joined with chr(31).
create temp macro key_part(x) as coalesce(replace(x::varchar, chr(31), ' '), chr(30));

-- One row per route, kind and hour.
create temp macro tallied_hours(scope) as table
select route_id as group_key, kind, hour, records
from tally_hours join endings using (kind)
where selects_names(scope, route_id, model_alias);

-- One row per group, kind and hour.
create temp macro counted_hours(grouped) as table
select group_key, kind, hour, count(*) as records from query_table(grouped) group by all;

-- One row per group of the stored `hours`, numbered from 0 in order of its key.
create temp macro group_places(hours) as table
select group_key, (row_number() over (order by group_key) - 1)::integer as group_index
from (select distinct group_key from query_table(hours));

-- One row per route and output length, in order.
create temp macro tallied_lengths(scope, hours) as table
select
    group_index,
    output_units as length,
    sum(records * weight) as records,
    sum(if(one_token_cap or (cap_unlogged and is_truncated and output_units = 1), records, 0))::bigint as probes
from tally_lengths join endings using (kind) join group_places(hours) on group_key = route_id
where is_generation and output_units is not null and selects_names(scope, route_id, model_alias)
group by all
order by group_index, length;

-- One row per group and output length, in order.
create temp macro counted_lengths(grouped, hours) as table
select group_index, output_units as length, sum(weight) as records, count(*) filter (where is_probe) as probes
from query_table(grouped) join endings using (kind) join group_places(hours) using (group_key)
where is_generation and output_units is not null
group by all
order by group_index, length;

-- User actions, and those with a truncation. One row per route that logs actions.
create temp macro tallied_actions(scope) as table
with hit as (
    select route_id, count(distinct hash(action_scope)) as actions_truncated
    from scoped(scope)
    where is_truncated and action_scope is not null
    group by route_id
)

select route_id as group_key, actions, coalesce(actions_truncated, 0) as actions_truncated
from tally_actions left join hit using (route_id)
where selects_names(scope, route_id, null);

-- The same for each group.
create temp macro counted_actions(grouped) as table
select
    group_key,
    count(distinct action_hash) as actions,
    count(distinct action_hash) filter (where is_truncated) as actions_truncated
from query_table(grouped) join endings using (kind)
where action_hash is not null
group by group_key;

-- One row per group that has suspected truncations.
create temp macro counted_suspects(grouped) as table
select group_key, count(*) as suspected from query_table(grouped) where suspected group by group_key;

-- How many groups do the stored `hours` have? One row.
create temp macro group_count(hours) as table select count(distinct group_key) as groups from query_table(hours);

-- How did each group's records end? One row per group, in order.
create temp macro group_causes(hours) as table
with counted as (
    select
        group_key,
        cause,
        weight,
        sum(records)::bigint as records,
        bool_or(is_generation and is_known) as can_judge,
        bool_or(hides_truncations) as hides_truncations
    from query_table(hours) join endings using (kind)
    group by all
)

select group_key, list(cause) as causes, list(weight) as weights, list(records) as counts, bool_or(can_judge) as can_judge,
    bool_or(hides_truncations) as hides_truncations
from counted
group by group_key
order by group_key;

-- One row per group and hour that has generations. In a sampled log, the unit is what a truncated row stands for.
create temp macro group_series(hours) as table
with counted as (
    select group_index, hour, records, weight, is_truncated, is_known
    from query_table(hours) join endings using (kind) join group_places(hours) using (group_key)
    where hour is not null and is_generation
),

units as (
    select group_index, coalesce(weighted_avg(weight, if(is_truncated, records * weight, null)), 1) as unit
    from counted
    group by group_index
)

select
    group_index,
    hour,
    sum(records * weight / unit) as total,
    sum(if(is_truncated, records * weight / unit, 0)) as truncated,
    sum(if(is_known, records * weight / unit, 0)) as reasoned
from counted join units using (group_index)
group by all
order by group_index, hour;

-- When was the newest record in scope, of those up to `latest`? One row.
create temp macro newest_in_scope(scope, latest) as table
select max(timestamp) as newest from scoped(scope) where timestamp <= latest;
