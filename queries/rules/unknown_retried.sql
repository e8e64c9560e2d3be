-- fires: an ending of unknown meaning was retried
-- needs: selected_action native_reason
-- fix: Fail closed until a person has mapped the value: it may be a restriction.
select row_id, true as broken, spent_units as wasted_units
from attempts
where cause in ('unmapped', 'unspecified') and action in ('retry', 'repair', 'fallback')
