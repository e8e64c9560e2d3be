-- The store file's own bookkeeping, and adding and dropping its records.

-- query: create
-- What marks a DuckDB file as a store. Later keys: `settled`, `reading`, `unread`, `pruned_before` and `holds_deleted`.
create table meta (key varchar not null, value varchar not null);
insert into meta values ('application', $application), ('schema_version', $version);

-- query: create_sources
-- One row per input file. `details` is the JSON of audit.core.accounts.Source.
create table sources (
    source_id integer not null,
    name varchar not null,
    format varchar not null,
    head varchar not null,
    details varchar not null
);

-- query: meta
-- One row per key.
select key, value from meta;

-- query: set_meta
-- Set one key.
merge into meta using (select $key as key, $value as value) as given using (key)
when matched then update when not matched then insert;

-- query: sources
-- One row per source, oldest first.
select details from sources order by source_id;

-- query: older_sources
-- Which sources went in before the store had version $version? One row each. Version 1 did not note its number.
select details ->> 'digest' as digest from sources where coalesce((details ->> 'store_version')::integer, 1) < $version;

-- query: from_load
-- The records of a load in this process, with only the columns that can hold a value.
select columns(lambda name: name not in ('is_doubtful', 'misread')) from "audit/load".main.records

-- query: from_worker
-- Those that a cluster's worker wrote to $file.
from read_parquet($file, hive_partitioning = false)

-- query: add_records
-- Add the staged records of $staged_ids under the store's own $source_ids. What was pruned stays out.
insert into records by name
select * replace ($source_ids[list_position($staged_ids, source_id)] as source_id)
from ({staged})
where list_contains($staged_ids, source_id)
    and coalesce(timestamp >= (select value::timestamptz from meta where key = 'pruned_before'), true);

-- query: calls_in
-- How many calls do $source_ids hold, copies included? And how many of all calls lie before $before? One row.
select
    count(*) filter (where source_id in (select unnest($source_ids::integer[]))) as held,
    count(*) filter (where timestamp < $before::timestamptz) as earlier
from records
where is_call is not false;

-- query: supersede
-- Source $older loses the calls that source $newer holds too, and no other. With none left, it goes.
-- The newer may know more of a call, as when a row gets its response, or have read it by another mapping ($is_remapped).
create or replace temp table prints as
select rowid as row_id, source_id, timestamp, hash(input_units, output_units) as sizes,
    hash(timestamp, choice, input_units, output_units) as print
from records
where source_id in ($older, $newer) and request_id is null and timestamp is not null;

delete from records where rowid in (
    select row_id from shared_rows('prints')
    union all
    select old.rowid
    from (select rowid, * from records where source_id = $older) as old
    semi join (from records where source_id = $newer) as new
        on coalesce(old.request_id, old.timestamp::varchar) = coalesce(new.request_id, new.timestamp::varchar)
        and (old.request_id is not null or coalesce(old.native_reason, old.error_code, old.output_units::varchar) is null)
        and (old.timestamp is not distinct from new.timestamp or ($is_remapped and old.output_units = new.output_units))
        and coalesce(old.choice, 0) = coalesce(new.choice, 0)
        and coalesce(old.fallback_attempt = new.fallback_attempt, true)
        and (coalesce(old.output_units, 0) = 0 or old.output_units = new.output_units)
        and (old.timestamp is not null or old.native_reason is null or old.native_reason = new.native_reason)
);

-- With neither an id nor a time, a row is known only by its place. Two changed rows on end show that rows have moved.
delete from records where rowid in (
    with compared as (
        select old.rowid as row_id, position, new.source_id is null as is_gone,
            (old.native_reason, old.input_units, old.output_units)
                is distinct from (new.native_reason, new.input_units, new.output_units) as has_changed
        from (select rowid, * from records where source_id = $older and request_id is null and timestamp is null) as old
        left join (from records where source_id = $newer) as new using (position)
    )

    select row_id
    from (select *, has_changed and lag(has_changed, 1, true) over (order by position) as has_moved from compared)
    qualify not bool_or(is_gone or has_moved) over ()
);
delete from sources where source_id = $older and not exists (from records where source_id = $older);

-- query: checkpoint
-- Move all changes from the write-ahead log into the file.
checkpoint;

-- query: prune
-- Forget the records from before $before. Untimed ones stay.
delete from records where timestamp < $before;

-- query: unmark
-- Before copies are marked afresh, since a copy may have lost its original.
update records set is_copy = false where is_copy and is_call is not false;

-- query: recount
-- A source may have lost its oldest records.
update sources
set details = json_merge_patch(
    details, json_object('calls', (select count(*) from records where records.source_id = sources.source_id and is_call is not false))
);

-- query: private_copy
-- A temporary table hides the stored one of the same name, and can be written to.
create temp table records as from records;

-- query: totals
-- How many distinct records does an up-to-date store hold, and over what time? One row.
select count(*) as records, min(timestamp) as first_seen, max(timestamp) as last_seen from records where not is_copy;

-- query: distinct_in
-- How many records of the sources in $source_ids are no copies? One row.
select count(*) as records from records where not is_copy and source_id in (select unnest($source_ids::integer[]));

-- query: add_sources
-- Record the sources in $sources, a JSON array of audit.core.accounts.Source.
insert into sources
select details ->> 'source_id', details ->> 'name', details ->> 'format', details ->> 'head', details
from (select unnest($sources::json::json[]) as details);

-- query: drop_sources
-- Forget the sources in $source_ids.
delete from main.records where source_id in (select unnest($source_ids));
delete from sources where source_id in (select unnest($source_ids));
