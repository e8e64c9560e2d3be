-- Each kind's names, tidied. With no route, the model stands in.
create or replace temp view logged_routes as
with tidied as (
    select
        kind,
        nullif(trim(route_id), '') as route,
        nullif(trim(provider_family), '') as provider_family,
        nullif(trim(model_alias), '') as logged_model,
        -- Merging two stream chunks doubles the model's name along with the reason.
        if(
            length(logged_model) > 7 and logged_model = repeat(left(logged_model, length(logged_model) // 2), 2),
            left(logged_model, length(logged_model) // 2),
            logged_model
        ) as model
    from kinds
)

select
    kind,
    coalesce(route, model, '(no route)') as route_id,
    route is null and model is not null as route_is_model,
    model as model_alias,
    provider_family,
    dense_rank() over (order by coalesce(route, model, '(no route)'))::integer - 1 as route_index,
    dense_rank() over (order by coalesce(route, model, '(no route)'), model)::integer as route_model
from tidied
