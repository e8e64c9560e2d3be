-- Who is hit, and how badly?

-- A record's value in a dimension: the model, the provider or a label.
create temp macro slice_value(dimension, model_alias, provider_family, labels) as
    case dimension when 'model_alias' then model_alias when 'provider_family' then provider_family
        else labels[dimension] end;

-- An order for answers that share a time. With no id, cuts at one cap look alike, and must not end up together.
create temp macro shuffled(request_id, input_units, output_units, row_id) as
    hash(request_id, input_units, output_units, if(request_id is null, row_id, 0));

-- The timed answers of some routes, in order. Ties are shuffled, never left in file order.
create temp macro answers_in_order(scope, metric, routes) as table
select
    route_index,
    row_id::uinteger as row_id,
    epoch_us(timestamp) / 1e6 as seconds,
    is_event,
    is_counted,
    coalesce(capped_units, -1)::integer as length,
    coalesce(max_output_units, 0)::integer as cap
from measured(scope, metric)
where timestamp is not null and (is_counted or cause = 'not_logged') and list_contains(routes::varchar[], route_id)
order by route_index, timestamp, shuffled(request_id, input_units, output_units, row_id), is_event;

-- One row per value of a dimension, numbered from 1.
create temp macro slice_codes(scope, dimension) as table
select value, row_number() over (order by value)::integer as code
from (select distinct slice_value(dimension, model_alias, provider_family, labels) as value from scoped(scope))
where value is not null;

-- The values in the stored rows of `slice_codes`, in order.
create temp macro slice_names(codes) as table
select value from query_table(codes) order by code;

-- One row per record that has a value in a dimension; `codes` names the stored rows of `slice_codes`.
create temp macro coded_records(scope, dimension, codes) as table
select row_id::uinteger as row_id, code
from scoped(scope) join query_table(codes) on value = slice_value(dimension, model_alias, provider_family, labels);

-- The events of each incident in `wanted`.
create temp macro incident_events(scope, metric, wanted) as table
with incidents as (
    select unnest(from_json(wanted, '[{
        "incident": "INTEGER", "route_id": "VARCHAR", "dimension": "VARCHAR", "value": "VARCHAR",
        "since": "DOUBLE", "until": "DOUBLE"
    }]'), recursive := true)
)

select incident, row_id, user_key, cost_usd, action_scope
from measured(scope, metric) join incidents using (route_id)
where is_event and epoch_us(timestamp) / 1e6 >= since and (until is null or epoch_us(timestamp) / 1e6 < until)
    and (dimension is null or value = slice_value(dimension, model_alias, provider_family, labels));

-- One row per incident, from the stored rows of `incident_events`. A total is null unless 90% of its values are logged.
create temp macro incident_impact(events) as table
select
    incident,
    count(*) as answers,
    if(count(user_key) >= 0.9 * answers, count(distinct user_key), null) as users,
    if(count(cost_usd) >= 0.9 * answers, sum(cost_usd::decimal(24, 9))::double, null) as cost_usd,
    if(count(action_scope) >= 0.9 * answers, 0, null) as unrecovered
from query_table(events)
group by incident;

-- How many of each incident's events are on the re-run list, whose stored rows `unrecovered` names.
create temp macro incident_reruns(events, unrecovered) as table
select incident, count(*) as unrecovered
from query_table(events) semi join query_table(unrecovered) using (row_id)
group by incident;
