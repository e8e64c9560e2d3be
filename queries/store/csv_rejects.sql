-- Which lines of the CSV file just read did not fit its header? One row.
select coalesce(list(distinct line order by line), []) as lines
from reject_errors
where scan_id = (select max(scan_id) from reject_scans)
