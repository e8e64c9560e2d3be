-- Which answers used their whole cap, whatever their reason says?

-- Did any finished answer use its whole logged cap? One row if so. The tally spares a search of the records.
create temp macro finished_at_cap() as table
select 1
from tally_lengths join endings using (kind)
where is_finished and used_whole_cap(output_units, near_cap, route_model in (from exact_caps))
limit 1;

-- Which finished answers used their whole cap? One row per route and cap.
-- `near` counts those within a tenth below it, which shows how many would land on it by chance.
create temp macro suspects(scope) as table
with finished as (
    select route_id, route_model, native_reason, cause, output_units, max_output_units, inferred_cap, suspected
    from judged(scope)
    where in_scope and is_finished and (
        output_units >= 0.9 * max_output_units
        or output_units between (select 0.9 * min(lowest) from ceilings) and (select max(highest) from ceilings)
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
        min(output_units) as shortest,
        max(output_units) as longest,
        mode(native_reason order by native_reason) as reason,
        max(max_output_units) as requested
    from finished
    where suspected
    group by all
),

others as (
    select route_model, output_units, max_output_units, count(*) as records
    from finished
    where not suspected
    group by all
)

select caps.*, longest - shortest + 1 as width, coalesce(sum(others.records), 0)::bigint as near
from caps
left join others
    on caps.route_model = others.route_model
    and others.output_units between 0.9 * caps.cap and caps.cap
    and (inferred or others.max_output_units = caps.cap)
group by all
order by route_id, suspected desc, cap, caps.route_model;
