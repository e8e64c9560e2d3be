-- Did truncation change an eval's result?

-- Which runs of an eval are no re-runs? One hash each, of the route, model, file and cap. A re-run answers what went
-- badly before. One that answers the other questions too may be another task's or model's, unless the log names both.
create temp macro separate_runs(scope) as table
with answers as (
    select
        route_id, model_alias, source_id, coalesce(max_output_units, 0) as cap, custom_id,
        bool_and(is_generation and not (is_truncated or is_interrupted or suspected is true))::integer as went_well
    from judged(scope)
    where score is not null and custom_id is not null and (route_is_model or model_alias is null)
    group by all
)

select hash(route_id, model_alias, source_id, cap)
from (select *, sum(went_well) over (partition by route_id, model_alias, custom_id) > went_well as is_needless from answers)
group by route_id, model_alias, source_id, cap
having avg(is_needless::integer) > 0.2;

-- One row per sample. Its calls share an action or a row, and it is truncated if any of them is. `question` is null
-- where the log gives no id. `length` is that of its longest call.
create temp macro eval_samples(scope) as table
select
    route_id,
    model_alias,
    source_id,
    bool_and(route_is_model) or route_id = '(no route)' as has_no_task,
    if(custom_id is null, null, hash(custom_id)) as question,
    score,
    bool_or(is_truncated or suspected is true) as is_truncated,
    bool_and(is_interrupted or not is_generation) as failed,
    bool_or(is_generation and not is_known and suspected is not true) as is_unknown,
    bool_or(hash(route_id, model_alias, source_id, coalesce(max_output_units, 0)) in (from separate_runs(scope))) as is_separate,
    coalesce(max(capped_units), 0) as length,
    coalesce(sum(output_units), 0)::bigint as output,
    coalesce(max(max_output_units), 0) as cap
from judged(scope)
where in_scope and (score is not null or custom_id is not null or (
    -- Where samples have ids, a call with neither is a judge's or a tool's.
    route_id not in (select route_id from scoped(scope) where custom_id is not null)
))
group by
    route_id, model_alias, custom_id, score, source_id,
    if(custom_id is null, row_id::varchar, coalesce(action_scope, position::varchar))
order by route_id, model_alias, min(timestamp), source_id, min(position);
