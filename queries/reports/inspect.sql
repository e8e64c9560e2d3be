-- What was read, and which files may hold the same calls?

-- How full is each field? One row per source, with a count per field.
create temp macro source_fields(fields) as table
with filled as (
    select records.* replace (
        if(has_reason, true, null) as native_reason, nullif(records.route_id, '') as route_id,
        endings.model_alias as model_alias, endings.provider_family as provider_family,
        nullif(request_id, '') as request_id, nullif(action_scope, '') as action_scope, null as choice
    )
    from records join endings using (kind)
    where not is_copy
)

select
    source_id,
    count(*) as records,
    min(filled.timestamp) as first_seen,
    max(filled.timestamp) as last_seen,
    count(columns(lambda name: list_contains(fields, name)))
from filled
group by source_id;

-- How many records were taken for copies on an id and a reason alone? One row.
create temp macro weak_copies() as table
select count(*) as records
from records
where is_copy and is_call is not false and timestamp is null and output_units is null and input_units is null and request_id is not null
    and native_reason is not null;

-- Which files probably hold the same calls in a way that the rule for copies cannot prove?
-- One row per pair of formats that cover the same model and hours, and one if timed records with no id recur.
create temp macro overlaps_between(several_formats, some_without_id) as table
with covered as (
    select format, model_alias, epoch_us(timestamp) // 3600000000 as hour, min(name) as name
    from records join sources using (source_id)
    where not is_copy and timestamp is not null and several_formats
    group by all
),

recurring as (
    select min(source_id) as one, max(source_id) as other, count(*) - 1 as extra
    from records
    where not is_copy and timestamp is not null and coalesce(request_id, '') = '' and some_without_id
    group by timestamp, kind, input_units, output_units
    having one <> other
)

select 'formats' as basis, min(one.name) as one, min(other.name) as other, count(distinct hour) as count
from covered as one join covered as other using (hour)
where one.format < other.format
    and (contains(one.model_alias, other.model_alias) or contains(other.model_alias, one.model_alias))
group by one.format, other.format
union all
select 'records', min(one.name), arg_min(other.name, one.name), sum(extra)::bigint
from recurring
join sources as one on one.source_id = recurring.one
join sources as other on other.source_id = recurring.other
having count(*) > 0
order by all;

-- Which fields do the calls have, once spans have inherited? One row. A route is named unless most are stand-ins.
create temp macro fields_filled() as table
select
    count(columns(lambda name: name in (
        'timestamp', 'route_id', 'user_key', 'action_scope', 'input_units', 'output_units', 'max_output_units', 'span'
    ))) > 0,
    count(route_id) filter (where coalesce(route_rank, 1) < 2) > 0.5 * count(*) as named_route
from records
where not is_copy;
