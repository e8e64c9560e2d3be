-- The calls that the analysis works on, and what some of them cost.

-- The calls in scope of `routes` (null for all). A cache hit is no fresh evidence. `one_in` has two numbers, by which
-- the truncated calls and the others are sampled.
create temp macro sampled(scope, routes, one_in) as table
from judged(scope)
where in_scope and not is_cached and (routes::varchar[] is null or route_id in (select unnest(routes::varchar[])))
    and (one_in::ubigint[] = [1, 1] or hash(timestamp, input_units, output_units, latency_ms)
        % if(is_truncated, one_in[1], one_in[2])::ubigint = 0);

-- One row per call, in no order. `place` orders them by time, and shuffles those that share one.
create temp macro call_arrays(scope, routes, one_in, with_hours) as table
select
    kind_index,
    row_id::uinteger as row_id,
    coalesce(epoch_us(timestamp), 0) * 1024
        + (hash(request_id, input_units, output_units, if(request_id is null, row_id, 0)) % 1024)::bigint as place,
    coalesce(capped_units, 0) as length,
    coalesce(max_output_units, 0) as cap,
    coalesce(input_units, 0) as input,
    if(cap_omits_reasoning, 0, coalesce(reasoning_units, 0)) as reasoning,
    coalesce(latency_ms, 0)::float as latency,
    least(coalesce(fallback_attempt, -1), 100)::tinyint as attempt,
    coalesce(if(with_hours, hour(timestamp), null), -1)::tinyint as hour,
    coalesce(suspected, false) as is_suspected,
    is_unknown_at_cap
from sampled(scope, routes, one_in);

-- A call's value in a label, its user or its hour of the day.
create temp macro value_of(name, labels, user_key, moment) as case name
    when 'user_key' then user_key
    when 'hour_of_day' then strftime(moment, '%H:00')
    else labels[name]
end;

-- One row per value of a label, in order, with its calls.
create temp macro calls_by_value(scope, routes, one_in, label) as table
select value_of(label, labels, user_key, timestamp) as value, count(*) as calls, list(row_id::uinteger) as row_ids
from sampled(scope, routes, one_in)
group by value
having value is not null
order by value;

-- One row per set and call. `sets` is a JSON array of arrays of row ids.
create temp macro calls_of_sets(scope, sets) as table
with wanted as (
    select unnest(row_ids) as row_id, number
    from (select unnest(sets::json::bigint[][]) as row_ids, unnest(range(json_array_length(sets)::bigint)) as number)
)

select number, row_id, user_key, cost_usd, action_scope from classified(scope) join wanted using (row_id);

-- One row per set, from the stored rows of `calls_of_sets`. A total is null unless 90% of its values are logged.
create temp macro impacts(calls) as table
select
    number,
    count(*) as answers,
    if(count(user_key) >= 0.9 * answers, count(distinct user_key), null) as users,
    if(count(cost_usd) >= 0.9 * answers, sum(cost_usd::decimal(24, 9))::double, null) as cost_usd,
    if(count(action_scope) >= 0.9 * answers, 0, null) as unrecovered
from query_table(calls)
group by number;

-- How many calls of each set are on the re-run list, whose stored rows `unrecovered` names.
create temp macro unrecovered_in_sets(calls, unrecovered) as table
select number, count(*) as unrecovered
from query_table(calls) semi join query_table(unrecovered) using (row_id)
group by number;

-- How many responses lie in each slice? One row per route; `slices` is a JSON array.
create temp macro slice_counts(scope, slices) as table
with wanted as (
    select unnest(from_json(slices, '[{"route_id": "VARCHAR", "names": ["VARCHAR"], "texts": ["VARCHAR"]}]'), recursive := true)
)

select route_id, sum(weight) as responses, sum(weight * is_truncated::integer) as truncated
from scoped(scope) join wanted using (route_id)
where is_generation and texts = [
    case name
        when 'model_alias' then model_alias
        when 'provider_family' then provider_family
        when 'fallback_attempt' then fallback_attempt::varchar
        else value_of(name, labels, user_key, timestamp)
    end
    for name in names
]
group by route_id;
