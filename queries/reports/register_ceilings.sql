-- Hand the inferred caps in $ceilings to the `judged` view.
insert into ceilings by name
select unnest(from_json($ceilings, '[{
    "route_model": "INTEGER", "cap": "INTEGER", "lowest": "INTEGER", "highest": "INTEGER",
    "since_us": "BIGINT", "until_us": "BIGINT"
}]'), recursive := true)
