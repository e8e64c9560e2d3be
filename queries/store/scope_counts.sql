-- How many records do the filters keep, and how many does a time filter lose for having no time? One row.
select
    count(*) filter (where in_scope) as records,
    count(*) filter (where timestamp is null and selects_names(route_id, model_alias)) as untimed
from classified
