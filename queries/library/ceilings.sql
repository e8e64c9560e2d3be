-- Which caps act on each route and model, logged or not? This always looks at all records.

-- Token counts fall a little short of a cap or pass it; far past it, the cap was not what ended the answer.
create temp macro used_whole_cap(output_units, cap, is_exact) as
    output_units between cap - if(is_exact, 0, cap // 500) and cap::bigint + 2 + cap // 50;

-- The output less its reasoning. A log that has more reasoning than output has left it out already.
create temp macro visible_units(output_units, reasoning_units) as
    if(reasoning_units <= output_units, output_units - reasoning_units, output_units);

-- `tally_lengths` without reasoning, for the kinds whose cap leaves it out. With none of those, it reads no record.
create temp macro visible_lengths() as table
select
    kind,
    visible_units(output_units, reasoning_units) as capped_units,
    if(capped_units >= 0.9 * max_output_units, max_output_units, null) as near_cap,
    coalesce(max_output_units = 1, false) as one_token_cap,
    count(*) as records
from records
where not is_copy and kind in (select kind from endings where cap_omits_reasoning)
group by all;

-- One row per kind and number of tokens that count against the cap, over all records.
create temp view capped_lengths as
select kind, output_units as capped_units, near_cap, one_token_cap, records
from tally_lengths
where kind in (select kind from endings where not cap_omits_reasoning)
union all
from visible_lengths;

-- One row per route and model whose cuts land exactly on the logged cap, so that a near miss there is a real ending.
create temp macro exact_caps() as table
select route_model
from capped_lengths join endings using (kind)
where near_cap is not null and used_whole_cap(capped_units, near_cap, false)
group by route_model
having sum(records) filter (where capped_units = near_cap) >= greatest(
    5, 10 * sum(records) filter (where capped_units < near_cap and is_truncated),
    2 * sum(records) filter (where capped_units < near_cap)
);

-- Where do lengths pile up? One row per route, model and length, over all records.
-- `finished` and `cut` leave out the answers that their logged cap already explains.
-- `finished` takes in those that give no reason, or only "other".
create temp macro lengths_by_model() as table
with tallied as (
    select
        *,
        not one_token_cap and not coalesce(used_whole_cap(capped_units, near_cap, false), false) as is_unexplained
    from capped_lengths join endings using (kind)
    where capped_units > 0 and is_generation and not is_cached
)

select
    route_model,
    capped_units::bigint as length,
    sum(if(is_unexplained and may_hide_cut, records, 0))::bigint as finished,
    sum(if(is_unexplained and cause = 'output_cap', records, 0))::bigint as cut,
    sum(records)::bigint as records
from tallied
group by all
order by route_model, length;

-- When did each pile in `wanted` act as a ceiling? One row per stretch of time, between two longer answers,
-- that holds at least `run` of its records. forever stands for an open end.
create temp macro ceiling_periods(scope, wanted, forever) as table
with piles as (
    select unnest(from_json(wanted, '[{
        "pile": "INTEGER", "route_model": "INTEGER", "lowest": "INTEGER", "highest": "INTEGER", "run": "BIGINT"
    }]'), recursive := true)
),

timeline as (
    select pile, run, epoch_us(timestamp) as time_us, capped_units > highest as is_longer
    from classified(scope) join piles using (route_model)
    where capped_units >= lowest and timestamp is not null and not is_cached
),

stretches as (
    select
        *,
        max(if(is_longer, time_us, null)) over (partition by pile order by time_us) as last_longer,
        min(if(is_longer, time_us, null)) over (partition by pile order by time_us desc) as next_longer
    from timeline
)

select
    pile,
    coalesce(last_longer + 1, -forever) as since_us,
    coalesce(next_longer - 1, forever) as until_us,
    (sum(count(*)) over (partition by pile))::bigint as in_periods
from stretches
where not is_longer and (last_longer is distinct from next_longer or last_longer is null)
group by pile, last_longer, next_longer
having count(*) >= max(run)
order by pile, since_us;

-- One row per inferred cap and stretch of time in which it acted; `inferred` is a JSON array.
-- stored: from Python
create temp macro ceilings(inferred) as table
select unnest(from_json(inferred, '[{
    "route_model": "INTEGER", "cap": "INTEGER", "lowest": "INTEGER", "highest": "INTEGER",
    "since_us": "BIGINT", "until_us": "BIGINT"
}]'), recursive := true);
