-- The filters that the `scoped` view applies.
set variable since = $since::timestamptz;
set variable until = $until::timestamptz;
set variable routes = $routes::varchar[];
set variable models = $models::varchar[];
set variable exclude_probes = $exclude_probes::boolean
