-- Which answers used their whole cap, whatever their reason says?

-- Did any answer that may hide a cut use its whole logged cap? One row if so. The tally spares a search of the records.
create temp macro any_at_cap() as table
select 1
from capped_lengths join endings using (kind)
where may_hide_cut and used_whole_cap(capped_units, near_cap, route_model in (from exact_caps))
limit 1;

-- Which answers used their whole cap without saying so? One row per route and cap.
-- `near` counts those within a tenth below it, which shows how many would land on it by chance.
create temp macro suspects(scope) as table
with candidates as (
    select
        route_id, route_model, cause, capped_units, max_output_units, inferred_cap, suspected,
        if(has_reason, native_reason, '') as said
    from judged(scope)
    where in_scope and may_hide_cut and (
        capped_units >= 0.9 * max_output_units
        or capped_units between (select 0.9 * min(lowest) from ceilings) and (select max(highest) from ceilings)
    )
),

caps as (
    select
        route_id,
        route_model,
        coalesce(inferred_cap, max_output_units) as cap,
        inferred_cap is not null as inferred,
        count(*) as suspected,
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

select caps.*, longest - shortest + 1 as width, coalesce(sum(others.records), 0)::bigint as near
from caps
left join others
    on caps.route_model = others.route_model
    and others.capped_units between 0.9 * caps.cap and caps.cap
    and (inferred or others.max_output_units = caps.cap)
group by all
order by route_id, suspected desc, cap, caps.route_model;
