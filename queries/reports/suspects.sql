-- Which responses hit a limit, whatever their reason says?

-- Might any have used its whole logged cap, or filled a window? One row if so. The tally spares a search of the records.
create temp macro any_at_limit() as table
select 1
from capped_lengths join endings using (kind)
where may_hide_truncation and used_whole_cap(capped_units, near_cap, route_model in (from exact_caps))
union all
select 1 from full_windows
limit 1;

-- One row per route, model and limit at which responses ended without saying so.
-- `near` counts those within a tenth below it, which shows how many would land on it by chance.
create temp macro suspects(scope) as table
with candidates as (
    select
        route_id, route_model, cause, capped_units, max_output_units, inferred_cap, inferred_window, suspected, weight,
        if(has_reason, native_reason, '') as said
    from judged(scope)
    where in_scope and may_hide_truncation and (
        capped_units >= 0.9 * max_output_units
        or capped_units between (select 0.9 * min(lowest) from ceilings) and (select max(highest) from ceilings)
        or inferred_window is not null
    )
),

limits as (
    select
        route_id,
        route_model,
        coalesce(inferred_window, inferred_cap, max_output_units) as cap,
        case when inferred_window is not null then 'window' when inferred_cap is not null then 'inferred' else 'logged' end
            as kind,
        count(*) as suspected,
        sum(weight) as calls,
        count(*) filter (where cause = 'tool_call') as tool_calls,
        min(capped_units) as shortest,
        max(capped_units) as longest,
        nullif(mode(said order by said), '') as reason,
        max(max_output_units) as requested
    from candidates
    where suspected
    group by all
),

others as (
    select route_model, capped_units, max_output_units, count(*) as records
    from candidates
    where not suspected
    group by all
)

select limits.*, coalesce(sum(others.records), 0)::bigint as near
from limits
left join others
    on limits.route_model = others.route_model
    and others.capped_units between 0.9 * limits.cap and limits.cap
    and (kind = 'inferred' or others.max_output_units = limits.cap)
group by all
order by route_id, suspected desc, cap, limits.route_model;
