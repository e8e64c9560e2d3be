-- One row per route, in the order of `route_index`.
select route_id from endings group by route_id, route_index order by route_index
