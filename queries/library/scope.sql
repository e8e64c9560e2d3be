-- From records to decisions: states are joined here, at query time, and filters are applied once.
--
-- A scope is a struct. Each part is null where it does not filter:
--   since, until     the period; `until` is exclusive
--   routes, models   lists of names
--   exclude_probes   whether calls with a one-token cap are left out
--   conditions       the key in `matching_rows` of the records that pass --where

-- One row per set of --where conditions and record that passes it. Rows are added, and never changed.
create temp table matching_rows (conditions integer, row_id bigint);

-- Whether the route and model filters keep these names.
create temp macro selects_names(scope, route_id, model_alias) as
    (scope['routes'] is null or list_contains(scope['routes']::varchar[], route_id))
    and (scope['models'] is null or list_contains(scope['models']::varchar[], model_alias));

-- Whether a value is among the `texts` that a user typed. The empty text stands for no value.
create temp macro is_one_of(x, texts) as list_contains(texts::varchar[], coalesce(x::varchar, ''))
    or (typeof(x) = 'DOUBLE' and list_contains(texts::varchar[], regexp_replace(coalesce(x::varchar, ''), '\.0$', '')));

-- Every record that is no copy, with what its ending means and whether it is `in_scope`.
-- `capped_units` are the output tokens that count against the cap.
create temp macro classified(scope) as table
select
    records.rowid as row_id,
    records.* exclude (own, kind, route_id, model_alias, provider_family, native_reason, action_scope, request_id, cost_usd),
    nullif(action_scope, '') as action_scope,
    nullif(request_id, '') as request_id,
    endings.* exclude (input_price, output_price),
    coalesce(records.cost_usd, (input_units * input_price + output_units * output_price) / 1e6) as cost_usd,
    if(cap_omits_reasoning, visible_units(output_units, reasoning_units), output_units) as capped_units,
    coalesce(max_output_units = 1, is_truncated and output_units = 1, false) as is_probe,
    selects_names(scope, endings.route_id, endings.model_alias)
        and (scope['since'] is null or timestamp >= scope['since']::timestamptz)
        and (scope['until'] is null or timestamp < scope['until']::timestamptz)
        and not (scope['exclude_probes'] and is_probe)
        and (scope['conditions'] is null or records.rowid in (
            select matching_rows.row_id from matching_rows where conditions = scope['conditions']::integer
        )) as in_scope
from records join endings using (kind)
where not is_copy;

-- The records in scope.
create temp macro scoped(scope) as table from classified(scope) where in_scope;

-- The same rows as `classified`, with whether their token counts show a suspected truncation.
create temp macro judged(scope) as table
select
    classified.*,
    ceilings.cap as inferred_cap,
    if(input_units::bigint + output_units between full_windows.size - 2 and full_windows.size, full_windows.size, null)
        as inferred_window,
    case
        when output_units is null then null
        when not may_hide_truncation or max_output_units = 1 then false
        else ceilings.cap is not null or inferred_window is not null
            or coalesce(used_whole_cap(capped_units, max_output_units, exact_caps.route_model is not null), false)
    end as suspected,
    cause = 'unmapped'
        and coalesce(ceilings.cap is not null or used_whole_cap(capped_units, max_output_units, false), false)
        as is_unknown_at_cap
from classified(scope) as classified
left join exact_caps using (route_model)
left join full_windows using (route_model)
left join ceilings
    on classified.route_model = ceilings.route_model
    and capped_units between ceilings.lowest and ceilings.highest
    and coalesce(epoch_us(timestamp), 0) between ceilings.since_us and ceilings.until_us;

-- Every record with all that --by and --where can name.
create temp macro nameable(scope) as table
select
    *,
    (select name from sources where sources.source_id = judged.source_id) as source,
    strftime(timestamp, '%Y-%m-%d') as day,
    strftime(timestamp, '%Y-%m-%d %H:00') as hour,
    strftime(timestamp, '%H:00') as hour_of_day,
    strftime(timestamp, '%G-W%V') as week,
    strftime(timestamp, '%A') as weekday
from judged(scope) as judged;

-- How many records do the filters keep, and how many does a time filter lose for having no time? One row.
create temp macro scope_counts(scope) as table
select
    count(*) filter (where in_scope) as records,
    count(*) filter (where timestamp is null and selects_names(scope, route_id, model_alias)) as untimed
from classified(scope);

-- One row per label that any record has.
create temp view label_names as
select distinct unnest(map_keys(labels)) as name from records order by name;

-- One row per cause that has records in scope.
create temp macro causes_in_scope(scope) as table
select cause, count(*) as records from scoped(scope) group by cause;

-- One row per kind that has records in scope.
create temp macro kinds_in_scope(scope) as table
select kind, count(*) as records from scoped(scope) group by kind;

-- Whose calls could the lost rows of `source_ids` be? One row per route that the filters name, and each of those files,
-- or null for all others. Copies count, so that a file's damage weighs the same however often it was exported.
create temp macro calls_by_source(scope, source_ids) as table
select
    route_id,
    if(source_id in (select unnest(source_ids::integer[])), source_id, null) as source_id,
    count(*) as calls,
    bool_or(selects_names(scope, endings.route_id, endings.model_alias)) as is_asked
from (select source_id, kind, timestamp from records) join endings using (kind)
where (timestamp < scope['since']::timestamptz or timestamp >= scope['until']::timestamptz) is not true
group by all;

-- How many responses in scope have a time, and how many have none? One row per route.
create temp macro untimed_by_route(scope) as table
select
    route_id,
    count(*) filter (where in_scope and timestamp is not null) as timed,
    count(*) filter (where timestamp is null) as untimed
from classified(scope)
where is_generation and selects_names(scope, route_id, model_alias)
group by route_id;
