-- fires: a restriction was followed by an attempt on another route or provider
-- needs: action_scope native_reason
-- fix: Let a restriction end the action, or list the pair under approved_fallbacks.
select
    refused.row_id,
    (later.route_id <> refused.route_id or coalesce(lower(later.provider_family) <> lower(refused.provider_family), false))
        and not list_has_any(refused.approved_fallbacks, [later.route_id, later.provider_family]) as broken,
    later.spent_units as wasted_units
from sequences as refused
join steps as later on later.action_scope = refused.action_scope and later.step > refused.step
where refused.cause = 'restricted'
