-- Records that classify alike share a kind, so each kind is classified once and no record passes through Python.

-- What must be classified? One row per distinct set of inputs to classification, which typed.sql hashes.
create temp macro kinds() as table
select
    kind,
    counted.records,
    route_id,
    model_alias,
    provider_family,
    native_reason,
    ending_hint,
    error_code,
    http_status,
    output_units = 0 as zero_output,
    bytes_emitted > 0 or output_units > 0 or output_began is true as output_began,
    stream_started,
    stream_finished,
    cache_hit,
    reason_rewritten,
    logged_by,
    coalesce(sample_weight, 1) as weight
from records
join (select count(*) as records, min(rowid) as example from records where not is_copy group by kind) as counted
    on records.rowid = example;

-- Each kind's names, tidied. With no route, the model stands in.
create temp view logged_routes as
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
from tidied;

-- One row per kind, with tidied names.
create temp view kinds_to_classify as
select logged_routes.*, kinds.* exclude (kind, route_id, model_alias, provider_family)
from kinds join logged_routes using (kind)
order by logged_routes.route_id, kinds.native_reason, kind;

-- Which routes have never had room for more than `tokens`? One row each. The tally spares most routes a search.
create temp macro routes_capped_at(tokens) as table
with short as (
    select route_id from logged_routes
    except
    select route_id from tally_lengths join logged_routes using (kind) where output_units > tokens + 2
)

select route_id
from (
    select logged_routes.route_id, coalesce(max_output_units, output_units) <= tokens as is_short
    from records join logged_routes using (kind)
    where not is_copy and logged_routes.route_id in (from short) and coalesce(http_status, 200) < 400
)
group by route_id
having bool_and(is_short) and count(is_short) >= 0.9 * count(*) and count(*) >= 20;

-- What each kind means under the mapping in force. One row per kind; `meanings` is a JSON array.
-- stored: from Python
create temp macro endings(meanings) as table
select
    logged_routes.*,
    kinds.native_reason,
    kinds.weight,
    coalesce(kinds.cache_hit, false) as is_cached,
    meaning.* exclude (kind),
    cause not in ('rejected', 'unavailable') as is_generation,
    state = 'incomplete_limit' as is_truncated,
    cause in ('aborted', 'stream_dropped') as is_interrupted,
    cause in ('natural', 'stop_sequence', 'tool_call') as is_finished,
    is_truncated or (has_reason and cause <> 'unmapped') as is_known,
    is_finished or cause in ('not_logged', 'unspecified') as may_hide_truncation
from (
    select unnest(from_json(meanings, '[{
        "kind": "UBIGINT", "kind_index": "INTEGER", "cap_omits_reasoning": "BOOLEAN", "state": "VARCHAR", "cause": "VARCHAR", "word": "VARCHAR",
        "has_reason": "BOOLEAN", "hides_truncations": "BOOLEAN", "is_allowed": "BOOLEAN",
        "is_by_design": "BOOLEAN", "input_price": "DOUBLE", "output_price": "DOUBLE"
    }]'), recursive := true)
) as meaning
join logged_routes using (kind)
join kinds using (kind);
