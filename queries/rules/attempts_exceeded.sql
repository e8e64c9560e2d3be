-- fires: an action made more attempts than its route allows
-- needs: action_scope selected_action
-- fix: Count attempts per user action, across routes, and degrade when they are used up.
select row_id, attempt_number > attempts_allowed as broken, spent_units as wasted_units
from steps
