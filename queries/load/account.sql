-- What became of each row of a load?

-- query: prepare_loading
-- Columns that a load needs to account for every row; a store never holds them.
alter table records add column is_call boolean;  -- null if nothing could be read from the row
alter table records add column opens_row boolean;  -- false for a row's second and later choices or spans
alter table records add column misread integer;  -- one bit per field of the wrong type: see casts.sql;

-- query: add_span
-- A load that keeps only some fields has no `span` until it meets a trace.
alter table records add column if not exists span struct(trace varchar, id varchar, parent varchar, name varchar);

-- query: account
-- What became of the rows just loaded? One row per source. $source_ids
select
    source_id,
    count(*) filter (where is_call) as calls,
    count(*) filter (where is_call and coalesce(strlen(request_id), 0) < 5) as without_id,
    count(*) filter (where not is_call) as skipped,
    count(*) filter (where is_call is null) as empty,
    count(*) filter (where is_call and misread > 0) as misread,
    count(*) filter (where coalesce(native_reason, error_code, ending_hint) is null and coalesce(http_status < 400, true))
        as reasonless
from records
where source_id in (select unnest($source_ids)) and source_id between $lowest and $highest
group by source_id;

-- query: number_rows
-- Give each record of $source_ids its row's number. Loads keep file order, and a parallel scan cannot count.
update records
set position = numbered.position
from (
    -- A running count with FILTER takes quadratic time.
    select
        rowid as row_id,
        sum(opens_row::integer) over (partition by source_id order by rowid rows unbounded preceding) as position
    from records
    where position is null and source_id in (select unnest($source_ids))
) as numbered
where records.rowid = numbered.row_id;

-- query: reasonless_rows
-- A spread of the rows that show no ending, which may be in a shape that the file's sample lacked.
-- One row per source in $source_ids that has any.
with blank as (
    select source_id, position, ntile(60) over (partition by source_id order by position) as part
    from records
    where source_id in (select unnest($source_ids)) and coalesce(native_reason, error_code, ending_hint) is null
        and coalesce(http_status < 400, true)
)

select source_id, list(position) as positions
from (select source_id, max(position) as position from blank group by source_id, part)
group by source_id;

-- query: empty_rows
-- Which rows gave no field at all? One row per source. $source_ids
select source_id, list(position order by position) as positions
from records
where is_call is null and source_id in (select unnest($source_ids))
group by source_id;

-- query: keep_empty_rows
-- In a log of nothing but reasons, a sound row with a null reason is a call. $source_id, $positions
update records set is_call = true where source_id = $source_id and position in (select unnest($positions));

-- query: misread_values
-- Which fields held values of the wrong type? One row per source and field. $source_ids
select source_id, field, count(*) as count, min(position) as first_position
from records, (select unnest(misread_fields()) as field, unnest(range(len(misread_fields()))) as bit)
where is_call and misread > 0 and source_id in (select unnest($source_ids)) and misread & (1 << bit) > 0
group by all
order by all;

-- query: unbundle
-- Give the numbered rows of a bundle, loaded as $source_id, back to the files in $parts.
update records
set source_id = located.source_id, position = located.position
from (
    select loaded.row_id, parts.source_id, loaded.position - parts.rows_before as position
    from (select rowid as row_id, position from records where source_id = $source_id) as loaded
    asof join (
        select unnest(from_json($parts, '[{"source_id": "INTEGER", "rows_before": "BIGINT"}]'), recursive := true)
    ) as parts on loaded.position > parts.rows_before
) as located
where records.rowid = located.row_id;

-- query: drop_set_aside
-- Rows that were counted as skipped or unreadable go no further.
delete from records where is_call is not true;
