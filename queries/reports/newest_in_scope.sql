-- When was the newest record before $until? One row.
select max(timestamp) as newest from classified where timestamp < $until and selects_names(route_id, model_alias)
