-- One row per hour that has records of the routes and models in scope.
select hour, sum(records)::bigint as records, max(last_seen) as last_seen
from tally_hours join endings using (kind)
where hour is not null and selects_names(route_id, model_alias)
group by hour
order by hour
