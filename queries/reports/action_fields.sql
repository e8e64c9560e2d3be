-- What can be checked? One row per combination of the fields and settings that a rule can name under "needs".
with per_record as not materialized (
    select
        action_key,
        is_lone,
        action_scope is not null as action_scope,
        action is not null as selected_action,
        cause <> 'not_logged' as native_reason,
        normalized_state is not null as normalized_state,
        schema_valid is not null as schema_valid,
        bytes_emitted is not null as bytes_emitted,
        fallback_attempt is not null as fallback_attempt,
        input_units is not null as input_units,
        output_units is not null as output_units,
        contract,
        deadline_ms is not null as deadline_ms,
        token_budget is not null as token_budget,
        coalesce(stop_strings, false) as stop_strings
    from (select *, true as is_lone from lone_attempts union all select *, false from sequences)
),

per_action as (
    select * exclude (action_key, is_lone), 1 as records from per_record where is_lone
    union all
    select bool_or(columns(* exclude (action_key, is_lone))), count(*) from per_record where not is_lone group by action_key
)

select * exclude (records), count(*) as actions, sum(records)::bigint as records
from per_action
group by all
