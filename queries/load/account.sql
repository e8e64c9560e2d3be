-- What became of each row of a load?

-- query: attach
-- A load's tables begin in memory, with $file empty. Only a file's row groups can be made smaller than one read of a
-- log, which spares DuckDB a second copy of every row to keep them in order.
set enable_optimistic_write = false;
set checkpoint_threshold = '1000TB';
pragma disable_checkpoint_on_shutdown;
attach $file as "audit/load" (row_group_size 16384, recovery_mode no_wal_writes);  -- no store's file has this name
use "audit/load";
create table records (source_id integer);
create schema padded;
set search_path = 'padded,main';

-- query: before_keeping
-- Those settings are shared with a store that is open beside the load.
reset enable_optimistic_write;
reset checkpoint_threshold;

-- query: detach
-- Forget the load, and write none of it.
detach database if exists "audit/load";
pragma enable_checkpoint_on_shutdown;

-- query: compress
-- From now on, compress rows into the file as they come. Spilled ones would be written out again after each query.
set enable_optimistic_write = true;

-- query: flawed
-- One row for each of $source_ids whose rows must be told apart by number.
select distinct source_id from records where (is_doubtful or misread > 0) and source_id in (select unnest($source_ids));

-- query: number_rows
-- Give each flat row of $source_ids its number. They lie in file order, and a parallel scan cannot count.
update main.records set position = rowid - first_row + 1
from (select source_id, min(rowid) as first_row from records where source_id in (select unnest($source_ids)) group by all) as files
where records.source_id = files.source_id;

-- query: doubtful
-- The rows that the general reader must read again. One row for each of $source_ids that has any.
select source_id, list(distinct position order by position) as positions
from records
where is_doubtful and source_id in (select unnest($source_ids))
group by source_id
order by source_id;

-- query: drop_rows
-- Forget the rows of $source_id at $positions, a JSON array, which Python will read again.
delete from main.records where source_id = $source_id and position in (select unnest($positions::json::bigint[]));

-- query: count
-- One row per source.
select
    source_id,
    count(*) filter (where is_call) as calls,
    count(*) filter (where is_call and coalesce(strlen(request_id), 0) < 5) as without_id,
    count(*) filter (where not is_call) as skipped,
    count(*) filter (where is_call and misread > 0) as misread,
    bool_or(misread >> 60 > 0) as has_slashed_dates
from records
group by source_id;

-- query: order_dates
-- Read all of a file's dates one way. 01/02/2026 was taken as month first: it stays so, or is turned round, as the
-- file's other dates show. If they show neither order or both, it is a value of the wrong type.
update main.records
set
    timestamp = case
        when misread >> 62 = 0 or shown = 1 then timestamp
        when shown = 2 then strftime(timestamp::timestamp, '%Y-%d-%m %H:%M:%S.%f')::timestamptz
    end,
    misread = misread & ((1::bigint << 60) - 1) | if(misread >> 62 = 0 or shown in (1, 2), 0, 1)
from (select source_id, bit_or(misread >> 60) & 3 as shown from records where misread >> 60 > 0 group by source_id) as files
where records.source_id = files.source_id and misread >> 60 > 0;

-- query: misread_values
-- Which of $fields held values of the wrong type? One row per source and field, with their count and first position.
select source_id, field, [count(*), min(position)] as first
from records, (select unnest($fields) as field, unnest(range(len($fields))) as bit)
where is_call and misread > 0 and misread & (1::bigint << bit) > 0
group by all
order by all;

-- query: drop_skipped
-- Rows that were counted as no calls go no further, but for spans, from which a call may inherit.
delete from main.records where rowid in (select rowid from records where not is_call and (span.id is null or span.trace is null));
update main.records set is_copy = true, kind = null where not is_call;

-- query: losses
-- When were the rows in $lost logged? Each lies between its neighbours; past a file's end, its pace is assumed to hold.
-- One row per source, with [from, to, rows] in hours since 1970. The hours are null where no row has a time.
with lost as (
    select source_id, unnest(positions) as position
    from (select unnest(from_json($lost, '[{"source_id": "INTEGER", "positions": ["BIGINT"]}]'), max_depth := 2))
),

timed as (
    select source_id, position, epoch(timestamp) / 3600 as hour
    from records
    where timestamp is not null and position is not null and source_id in (select source_id from lost)
),

paces as (
    select source_id, (arg_max(hour, position) - arg_min(hour, position)) / greatest(max(position) - min(position), 1) as pace
    from timed
    group by source_id
),

dated as (
    select
        lost.source_id,
        coalesce(earlier.hour, later.hour - pace * (later.position - lost.position)) as one,
        coalesce(later.hour, earlier.hour + pace * (lost.position - earlier.position)) as other
    from lost
    asof left join timed as earlier on lost.source_id = earlier.source_id and lost.position >= earlier.position
    asof left join timed as later on lost.source_id = later.source_id and lost.position < later.position
    left join paces on lost.source_id = paces.source_id
)

select source_id, list([since, until, rows] order by since, until) as losses
from (
    select source_id, floor(least(one, other)) as since, floor(greatest(one, other)) + 1 as until, count(*) as rows
    from dated
    group by all
)
group by source_id;

-- query: garbled
-- One row for each of $source_ids in which a name holds the character that stands for an undecodable byte.
select distinct source_id
from records
where is_call and source_id in (select unnest($source_ids::integer[]))
    and contains(concat(route_id, model_alias, provider_family, labels), chr(65533))
order by source_id;
