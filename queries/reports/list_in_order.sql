-- The selected records, in the order of an action: time, attempt, position.
select * exclude (source_id, row_id, in_scope)
from selected
order by timestamp, fallback_attempt, choice, source_id, row_id
