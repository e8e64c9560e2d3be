-- fires: the logged state differs from the one that the reason gives
-- needs: native_reason normalized_state
-- fix: Bring the gateway's table in line with `audit mapping show`; an unknown value is never complete.
select row_id, logged_state not in (state, cause) as broken, null as wasted_units
from attempts
where normalized_state is not null and (has_reason or (cause <> 'not_logged' and logged_state = 'complete'))
