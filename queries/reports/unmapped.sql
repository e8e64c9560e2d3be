-- Which values does no table know?

-- One row per provider and value that no table knows. Its busiest route comes first.
create temp macro unmapped_values(scope) as table
with sightings as (
    select *, count(*) over (partition by provider_family, native_reason, route_id) as on_route
    from (
        select provider_family, native_reason, word, timestamp, route_id, model_alias, selected_action, normalized_state
        from scoped(scope)
        where cause = 'unmapped'
    )
)

select
    provider_family,
    native_reason,
    count(*) as count,
    min(timestamp) as first_seen,
    max(timestamp) as last_seen,
    [route.id for route in list_sort(list(distinct {rank: -on_route, id: route_id}))] as routes,
    coalesce(list(distinct model_alias order by model_alias) filter (where model_alias is not null), []) as models,
    min(word) as word,
    histogram(selected_action) as logged_actions,
    histogram(normalized_state) as logged_states
from sightings
group by provider_family, native_reason
order by count desc, provider_family, native_reason;

-- How many records in scope have a reason? One row.
create temp macro reasoned_count(scope) as table
select count(*) as records from scoped(scope) where has_reason;
