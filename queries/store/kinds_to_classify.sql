-- One row per kind, with tidied names.
select logged_routes.*, kinds.* exclude (kind, route_id, model_alias, provider_family)
from kinds join logged_routes using (kind)
order by logged_routes.route_id, kinds.native_reason, kind
