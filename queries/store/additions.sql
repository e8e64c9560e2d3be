-- Settling a store to which sources were only added, at a cost that follows what was added.
-- `touched` gathers the new records and all that a rule in copies.sql could compare with them, directly or through others.

-- query: begin
-- `reached` lists the rows to gather next: first, those of $source_ids. `followed` holds the leads already looked up.
create or replace temp table touched as select rowid as rowid, false as was_counted, 0 as round, * from records limit 0;
create or replace temp table followed (link varchar, value varchar);
create or replace temp table reached as
select rowid as row_id from records where source_id in (select unnest($source_ids::integer[]));

-- Two traces' outermost spans may be one call if their counts are equal and they begin within one step of 2 seconds.
create or replace temp macro root_moment(span, timestamp, input_units, output_units, later) as
if(
    span is not null and coalesce(span.parent, '') = '',
    hash(floor(epoch_us(timestamp) / 1e3 / 2000)::bigint + later, input_units, output_units)::varchar,
    null
);

-- Sources can share a run of rows with no id only if they share a time, or both have untimed rows.
create or replace temp macro moment_without_id(request_id, timestamp) as
if(request_id is null, coalesce(epoch_us(timestamp), 0)::varchar, null);

-- query: sizes
-- How many records would be touched, how many of them are yet to be gathered, and how many are stored? One row.
select
    (select count(*) from reached) as reached,
    (select count(*) from reached) + (select count(*) from touched) as touched,
    (select count(*) from records) as stored;

-- query: gather
-- Gather the rows reached, then find those that their leads reach. `rowid` is kept, since it breaks ties between copies.
insert into touched
select rowid, not is_copy and $round > 0, $round, * from records where rowid in (from reached);

create or replace temp table leads as
with gathered as (from touched where round = $round)

select link, value
from (
    select 'id' as link, unnest([request_id, response_id]) as value from gathered
    union all
    select 'trace', span.trace from gathered
    union all
    select 'root', root_moment(span, timestamp, input_units, output_units, later)
    from gathered, (values (-1), (0), (1)) as shifts(later)
    union all
    select 'moment', moment_without_id(request_id, timestamp) from gathered
    union all
    select 'source', source_id::varchar from gathered where request_id is null
    union all
    select 'head', head from sources
    where source_id in (select source_id from gathered)
        and head in (select head from sources group by head having count(*) > 1)
)
where value is not null
except
from followed;

insert into followed from leads;

create or replace temp table reached as
from (
    select rowid as row_id from records where request_id in (select value from leads where link = 'id')
    union all
    select rowid from records where response_id in (select value from leads where link = 'id')
    union all
    select rowid from records where span.trace in (select value from leads where link = 'trace')
    union all
    select rowid from records
    where root_moment(span, timestamp, input_units, output_units, 0) in (select value from leads where link = 'root')
    union all
    select rowid from records
    where request_id is null and (
        moment_without_id(request_id, timestamp) in (select value from leads where link = 'moment')
        or source_id::varchar in (select value from leads where link = 'source')
    )
    union all
    select rowid from records
    where source_id in (select source_id from sources where head in (select value from leads where link = 'head'))
)
except
select rowid from touched;

-- query: stand_in
-- Under this name the touched records hide the stored ones, so the usual rules and tallies apply to them alone.
update touched set is_copy = not was_counted;
alter table touched rename to records;

-- query: stand_down
-- `changed` holds the records that now count and did not, or the reverse.
alter table temp.records rename to touched;
create or replace temp table changed as
select rowid as row_id, kind, timestamp, action_scope, was_counted from touched where was_counted = is_copy;

-- query: apply
-- Bring the store into line. Each tally gains what the touched records give now, less what they gave before.
update records set is_copy = touched.is_copy
from touched
where records.rowid = touched.rowid and touched.is_copy = (touched.was_counted or touched.round = 0);

update records set kind = touched.kind, action_scope = touched.action_scope, timestamp = touched.timestamp
from touched
where records.rowid = touched.rowid and touched.round = 0 and touched.own is not null;

-- What was pruned stayed out, so a source may hold fewer calls than its file.
update sources
set details = json_merge_patch(
    details, json_object('calls', (select count(*) from touched where touched.source_id = sources.source_id and is_call is not false))
)
where source_id in (select unnest($source_ids::integer[]));

merge into kinds
using (
    select * replace (sum(records) over (partition by kind) as records)
    from (from kinds_after union all select * replace (-records as records) from kinds_before)
    qualify row_number() over (partition by kind) = 1
) as change on kinds.kind = change.kind
when matched then update set records = kinds.records + change.records
when not matched then insert by name;

merge into tally_lengths as tally
using (
    select * exclude (records), sum(records) as records
    from (from tally_lengths_after union all select * replace (-records as records) from tally_lengths_before)
    group by all
    having sum(records) <> 0
) as change
    on tally.kind = change.kind and tally.output_units is not distinct from change.output_units
    and tally.near_cap is not distinct from change.near_cap
    and tally.one_token_cap = change.one_token_cap and tally.cap_unlogged = change.cap_unlogged
when matched and tally.records + change.records = 0 then delete
when matched then update set records = tally.records + change.records
when not matched then insert by name;

merge into tally_hours as tally
using (
    select kind, hour, sum(records) as records, max(last_seen) as last_seen
    from (from tally_hours_after union all select * replace (-records as records) from tally_hours_before)
    group by all
) as change on tally.kind = change.kind and tally.hour is not distinct from change.hour
when matched and tally.records + change.records = 0 then delete
when matched then update set records = tally.records + change.records, last_seen = greatest(tally.last_seen, change.last_seen)
when not matched then insert by name;

-- A latest time cannot be subtracted, so it is looked up again where a record became a copy.
update tally_hours set last_seen = latest.last_seen
from (
    select kind, epoch_us(timestamp) // 3600000000 as hour, max(timestamp) as last_seen
    from records
    where not is_copy and epoch_us(timestamp) // 3600000000 in (
        select epoch_us(timestamp) // 3600000000 from changed where was_counted
    )
    group by all
) as latest
where tally_hours.kind = latest.kind and tally_hours.hour = latest.hour;

-- An action can span files, so all of its records decide whether a route gained or lost it.
merge into tally_actions as tally
using (
    with sharing as (
        select rowid as row_id, kind, hash(action_scope) as action, is_copy
        from records
        where action_scope in (select action_scope from changed where action_scope <> '')
    )

    select
        route_id,
        count(distinct action) filter (where not is_copy)
            - count(distinct action) filter (where coalesce(was_counted, not is_copy)) as actions
    from sharing join logged_routes using (kind) left join changed using (row_id)
    group by route_id
) as change on tally.route_id = change.route_id
when matched then update set actions = tally.actions + change.actions
when not matched then insert by name;

delete from tally_actions where actions = 0;
delete from kinds where records = 0;
