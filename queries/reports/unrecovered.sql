-- The candidates for `audit records`: the re-run list. One row per action that ended badly or accepted a bad ending.
create or replace temp table unrecovered as
with bad as (
    select row_id from judged where is_truncated or is_interrupted or suspected
),

judged_attempts as (
    select
        action_key, action_scope, request_id, row_id, step, action, cause, bytes_emitted, is_cached, is_finished,
        is_generation,
        row_id in (from bad) as is_bad
    from attempts
    where action_key in (select action_key from acted where row_id in (from bad))
),

marked as (
    select
        *,
        -- A later attempt that generated nothing recovered nothing.
        step = max(if(is_generation, step, null)) over (partition by action_key) as is_last,
        step < max(step) over (partition by action_key) as was_followed,
        bool_or(action = 'accept' and is_finished and not is_bad) over (partition by action_key, step) as took_a_good_choice
    from judged_attempts
)

select
    arg_max(row_id, (step, -row_id)) filter (where is_bad and (is_last or action = 'accept')) as row_id,
    max(step) as attempts,
    bool_or(cause = 'tool_call' and coalesce(action in ('accept', 'continue'), was_followed)) as ran_tool,
    coalesce(bool_or(bytes_emitted > 0 or (is_bad and action = 'accept')), false) as reached_user,
    bool_or(is_bad and is_cached) as from_cache
from marked
group by action_key
having bool_or(is_bad and (is_last or action = 'accept') and took_a_good_choice is not true)
    and coalesce(bool_or(action_scope = getvariable('action') or request_id = getvariable('request')), false)
        >= (coalesce(getvariable('action'), getvariable('request')) is not null);

create or replace temp view candidates as from exportable join unrecovered using (row_id)
