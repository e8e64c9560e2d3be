-- fires: a fallback went to a route whose contract does not cover the first's
-- needs: action_scope selected_action contract
-- undecided: contract on both routes
-- fix: Fall back only to routes with the same format, tools and context size.
select
    target.row_id,
    if(origin.contract and target.contract, not (
        (len(origin.formats) = 0 or if(len(target.formats) = 0, null, list_has_all(target.formats, origin.formats)))
        and (target.has_any_tool or list_has_all(target.tools, origin.tools))
        and (origin.context_size is null or target.context_size >= origin.context_size)
    ), null) as broken,
    null as wasted_units
from steps as failed
join steps as target on target.row_id = failed.next.row_id
join steps as origin on origin.action_scope = failed.action_scope and origin.step = 1
where failed.action = 'fallback' and target.route_id <> origin.route_id and origin.contract
