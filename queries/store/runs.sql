-- Which rows with no id do two sources share? One equal row may be chance, and a run of them is not.

-- One row per record that a later source repeats. `prints` names a table of row_id, source_id, timestamp and two hashes:
-- `print`, of all that must be equal, and `sizes`, of the token counts.
--
-- Rows are compared in order of time, so a file may be sorted in any way. Two sources share a run where 60% of one's
-- prints occur equally often in the other. In the logs of two replicas, chance gives at most 37% (1/e), however coarse
-- their times and however few their fields.
create or replace temp macro shared_rows(prints) as table
with counted as (
    select
        source_id, print, min(timestamp) as timestamp, list(row_id) as row_ids,
        row_number() over (partition by source_id order by min(timestamp), print) as place,
        rank() over in_time as first_of_moment,
        count(*) over in_time as last_of_moment
    from query_table(prints)
    group by source_id, print
    window in_time as (partition by source_id order by min(timestamp))
),

-- Only the nearest holders of a print are paired, so that the work stays linear among many replicas.
matches as (
    select
        *,
        unnest(list(counted) over (partition by print order by source_id rows between 16 preceding and 1 preceding))
            as earlier
    from counted
    where print in (select print from counted group by print having count(*) > 1)
),

pairs as (
    select
        earlier.source_id as first,
        source_id as later,
        count(*) as equal,
        1 + least(max(place) - min(place), max(earlier.place) - min(earlier.place)) as spanned,
        least(max(first_of_moment) - min(last_of_moment), max(earlier.first_of_moment) - min(earlier.last_of_moment)) - 1
            as between_moments
    from matches
    where len(earlier.row_ids) = len(row_ids)
    group by all
),

moments as (select source_id, timestamp, count(*) as calls from query_table(prints) group by all),

-- The chance that two of a source's rows have the same sizes.
variety as (
    select source_id, (sum(calls * (calls - 1)) + 1) / (sum(calls) * (sum(calls) - 1) + 1) as chance
    from (select source_id, sizes, count(*) as calls from query_table(prints) group by all)
    group by source_id
),

runs as (
    select first, later from pairs where equal >= 8 and equal >= 0.6 * spanned
    union
    -- A shorter run counts if it is twenty times what chance would give.
    select first, later
    from (from pairs where equal >= 0.6 * between_moments and not (equal >= 8 and equal >= 0.6 * spanned))
    join moments as one on one.source_id = first
    join moments as other on other.source_id = later and other.timestamp = one.timestamp
    group by first, later, equal
    having equal >= 20 * sum(one.calls * other.calls) * (select min(chance) from variety where source_id in (first, later))
)

select unnest(list_sort(earlier.row_ids)[:len(row_ids)]) as row_id
from matches semi join runs on first = earlier.source_id and later = source_id;
