-- fires: the attempt counter did not rise after a fallback
-- needs: action_scope selected_action fallback_attempt
-- fix: Carry one counter through the whole action, or routes can hand it back and forth for ever.
select next.row_id, next.fallback_attempt <= fallback_attempt as broken, null as wasted_units
from steps
where action = 'fallback' and next is not null
