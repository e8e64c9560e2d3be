-- fires: a state was logged without the reason behind it
-- needs: normalized_state
-- fix: Log the provider's own stop reason beside the state, and log unknown when there is none.
select row_id, logged_state <> 'unknown' as broken, null as wasted_units
from attempts
where normalized_state is not null and cause = 'not_logged'
