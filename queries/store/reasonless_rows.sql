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
group by source_id
