-- How many user actions touched each route? One row per route, over all records.
select logged_routes.route_id, count(distinct hash(action_scope)) as actions
from records join logged_routes using (kind)
where not is_copy and action_scope <> ''
group by all
