-- Which caps act on each route and model, logged or not? This always looks at all records.

-- Token counts fall a little short of a cap or pass it; far past it, the cap was not what ended the response.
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

-- One row per route and model whose truncations land exactly on the logged cap, so that a near miss there is a real ending.
create temp macro exact_caps() as table
select route_model
from capped_lengths join endings using (kind)
where near_cap is not null and used_whole_cap(capped_units, near_cap, false)
group by route_model
having sum(records) filter (where capped_units = near_cap) >= greatest(
    5, 10 * sum(records) filter (where capped_units < near_cap and is_truncated),
    2 * sum(records) filter (where capped_units < near_cap)
);

-- Where do lengths gather? One row per route, model and length, over all records.
-- `finished` and `truncated` leave out the responses that their logged cap already explains.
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
    sum(if(is_unexplained and may_hide_truncation, records, 0))::bigint as finished,
    sum(if(is_unexplained and cause = 'output_cap', records, 0))::bigint as truncated,
    sum(records)::bigint as records
from tallied
group by all
order by route_model, length;

-- When did each spike in `wanted` act as a ceiling? One row per stretch of time, between two longer responses,
-- that holds at least `run` of its records. forever stands for an open end.
create temp macro ceiling_periods(scope, wanted, forever) as table
with spikes as (
    select unnest(from_json(wanted, '[{
        "spike": "INTEGER", "route_model": "INTEGER", "lowest": "INTEGER", "highest": "INTEGER", "run": "BIGINT"
    }]'), recursive := true)
),

numbered as (
    select
        spike, run, lowest, capped_units, epoch_us(timestamp) as time_us, capped_units > highest as is_longer,
        row_number() over (partition by spike order by timestamp) as place,
        count(*) over (partition by spike) as calls
    from classified(scope) join spikes using (route_model)
    where timestamp is not null and not is_cached
),

stretches as (
    select
        *,
        max(if(is_longer, time_us, null)) over (partition by spike order by time_us) as last_longer,
        min(if(is_longer, time_us, null)) over (partition by spike order by time_us desc) as next_longer,
        sum(is_longer::integer) over (partition by spike) as longer
    from numbered
    where capped_units >= lowest
)

select
    spike,
    coalesce(last_longer + 1, -forever) as since_us,
    coalesce(next_longer - 1, forever) as until_us,
    count(*) as at_cap,
    max(longer) * (max(place) - min(place)) / (max(calls) - max(place) + min(place)) as expected_longer,
    (sum(count(*)) over (partition by spike))::bigint as in_periods
from stretches
where not is_longer and (last_longer is distinct from next_longer or last_longer is null)
group by spike, last_longer, next_longer
having count(*) >= max(run)
order by spike, since_us;

-- Which label values hold most of the responses at one length, and hardly a longer one? One row each.
create temp macro callers_at_cap(scope, wanted_model, lowest, highest) as table
with reaching as (
    select labels, capped_units > highest as is_longer
    from classified(scope)
    where route_model = wanted_model and capped_units >= lowest
)

select label
from (select unnest(map_entries(labels)) as label, is_longer from reaching)
group by label
having count(*) filter (where not is_longer) >= 0.5 * (select count(*) from reaching where not is_longer)
    and count(*) filter (where is_longer) <= 0.03 * count(*);

-- One row per inferred cap and stretch of time in which it acted; `inferred` is a JSON array.
-- stored: from Python
create temp macro ceilings(inferred) as table
select unnest(from_json(inferred, '[{
    "route_model": "INTEGER", "cap": "INTEGER", "lowest": "INTEGER", "highest": "INTEGER",
    "since_us": "BIGINT", "until_us": "BIGINT"
}]'), recursive := true);

-- Which routes and models stop where input plus output fills a context window? One row each, over all records.
-- No response passes that total, and far more end right at it than just below, with outputs of many lengths.
create temp macro full_windows() as table
with totals as not materialized (
    select kind, output_units, input_units::bigint + output_units as total
    from records
    where not is_copy and input_units > 0 and output_units > 0
),

largest as (
    select kind, route_model, max(max(total)) over (partition by route_model) as size
    from (select kind, max(total) as total from totals group by kind) join endings using (kind)
    where not is_cached
    group by kind, route_model
)

select route_model, size
from totals join largest using (kind)
where total > size - 33 and size >= 500
group by route_model, size
having count(distinct output_units // 4) filter (where total >= size - 2) >= 5
    and count(*) filter (where total >= size - 2) >= count(*) filter (where total < size - 2);

-- Which models have shown their context window, on any route? One row each, over all records. Truncations short of
-- the cap all add up to one total with their input, and no response passes it. With one input they would at a limit
-- on the output too, so then the total must be a usual size for a window.
create temp macro model_windows() as table
with totals as not materialized (
    select kind, output_units, max_output_units, input_units::bigint + output_units as total
    from records
    where not is_copy and input_units > 0 and output_units > 0
),

stops as (
    select model_alias, total as size
    from totals join endings using (kind)
    where is_truncated and not is_cached and output_units < coalesce(0.98 * max_output_units, 1e9)
    group by all
    having count(*) >= 3 and (count(distinct output_units // 4) >= 3 or (size >= 256 and (bit_count(size) = 1 or size % 4096 = 0)))
    union
    select model_alias, size from full_windows join endings using (route_model)
)

select model_alias, max(size) as size
from stops
join (
    select model_alias, max(total) as largest
    from totals join endings using (kind)
    where model_alias in (select model_alias from stops)
    group by all
) using (model_alias)
where largest <= size + 2
group by all;

-- Where reasoning was logged, do the records of these kinds reach their cap with it or without it? One row per kind.
create temp macro caps_reached(kinds) as table
select
    kind,
    count(*) filter (where used_whole_cap(output_units, max_output_units, false)) as with_reasoning,
    count(*) filter (where output_units - reasoning_units >= max_output_units - 2 or output_units > 1.05 * max_output_units)
        as without_reasoning
from records
where reasoning_units > 0 and kind in (select unnest(kinds::ubigint[]))
group by kind;
