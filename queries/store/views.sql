-- From records to decisions: states are joined here, at query time, and filters are applied once.

-- Caps inferred from where lengths pile up, per route and model. Empty until a report asks for them.
create or replace temp table ceilings (
    route_model integer, cap integer, lowest integer, highest integer, since_us bigint, until_us bigint
);

-- Routes and models whose cuts land exactly on the logged cap, so that a near miss there is a real ending.
create or replace temp table exact_caps (route_model integer);

-- Token counts fall a little short of a cap or pass it; far past it, the cap was not what ended the answer.
create or replace temp macro used_whole_cap(output_units, cap, is_exact) as
    output_units between cap - if(is_exact, 0, cap // 500) and cap::bigint + 2 + cap // 50;

create or replace temp macro selects_names(route_id, model_alias) as
    (getvariable('routes') is null or list_contains(getvariable('routes'), route_id))
    and (getvariable('models') is null or list_contains(getvariable('models'), model_alias));

create or replace temp view classified as
select
    records.rowid as row_id,
    records.kind as stored_kind,
    records.* exclude (kind, route_id, model_alias, provider_family, native_reason, action_scope, request_id),
    nullif(action_scope, '') as action_scope,
    nullif(request_id, '') as request_id,
    endings.*,
    coalesce(max_output_units = 1, is_truncated and output_units = 1, false) as is_probe,
    selects_names(endings.route_id, endings.model_alias)
        and (getvariable('since') is null or timestamp >= getvariable('since'))
        and (getvariable('until') is null or timestamp < getvariable('until'))
        and not (getvariable('exclude_probes') and is_probe) as in_scope
from records join endings using (kind)
where not is_copy;

create or replace temp view scoped as from classified where in_scope;

-- The same rows with the second opinion of their token counts.
create or replace temp view judged as
select
    classified.*,
    ceilings.cap as inferred_cap,
    case
        when output_units is null then null
        when not is_finished or max_output_units = 1 then false
        else ceilings.cap is not null
            or coalesce(used_whole_cap(output_units, max_output_units, exact_caps.route_model is not null), false)
    end as suspected
from classified
left join exact_caps using (route_model)
left join ceilings
    on classified.route_model = ceilings.route_model
    and output_units between ceilings.lowest and ceilings.highest
    and coalesce(epoch_us(timestamp), 0) between ceilings.since_us and ceilings.until_us
