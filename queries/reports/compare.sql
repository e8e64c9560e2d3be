-- Is the new side worse than the old?

-- One side's answers. One row per route, hour and stratum. `keyed` names a stored table of `nameable`'s rows, each
-- with its `stratum` and, without any part that follows time, its `lasting_stratum`. A hidden cut is a cut.
create temp macro side_cells(keyed) as table
select
    route_index,
    coalesce(epoch_us(timestamp) // 3600000000, -1) as hour,
    stratum,
    lasting_stratum,
    count(*) filter (where cause <> 'not_logged' or suspected) as n,
    count(*) filter (where is_truncated or suspected) as k,
    count(*) filter (where cause = 'not_logged' and suspected is not true) as unlogged,
    coalesce(epoch(min(timestamp)), 0) as first_seen,
    coalesce(epoch(max(timestamp)), 0) as last_seen
from query_table(keyed) join endings using (kind)
where is_generation and not is_cached
group by all
order by all;

-- One row per route and value of a dimension, as `cap_answers` keys it.
create temp macro group_sizes(scope, dimension) as table
select route_id, hash(slice_value(dimension, model_alias, provider_family, labels)) as group_key, count(*) as answers
from scoped(scope)
group by all;
