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
where records.rowid = numbered.row_id
