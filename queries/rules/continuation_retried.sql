-- fires: a tool call or a pause was treated as a failure
-- needs: selected_action native_reason
-- fix: Continue within the same action: run the tool, or resume the turn.
select row_id, true as broken, spent_units as wasted_units
from attempts
where state = 'continuation_required' and action in ('retry', 'fallback')
