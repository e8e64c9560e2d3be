-- One row per kind and hour since 1970 (null if untimed), over all records.
select kind, epoch_us(timestamp) // 3600000000 as hour, count(*) as records, max(timestamp) as last_seen
from records
where not is_copy
group by all
