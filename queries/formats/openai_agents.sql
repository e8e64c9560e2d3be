-- The OpenAI Agents SDK's spans, Codex's rollouts and the events of `codex exec --json`. None logs a stop reason, but
-- Codex ends a turn with an error when a response is truncated or its stream drops.
--
-- signs: span_data.type type=event_msg+payload.type=token_count+payload.info type=token_usage_record+payload.usage
-- signs: type=event_msg+payload.type=task_complete+payload.error type=event_msg+payload.type=error
-- signs: type=turn_context+payload.model type=turn.completed+usage type=turn.failed+error
-- signs: type=session_meta+payload.forked_from_id
-- reads timestamp: started_at timestamp
-- reads request_id: id
-- reads model_alias: span_data.model payload.model
-- reads response_id: span_data.response_id payload.response_id
-- reads input_units: span_data.usage.input_tokens payload.usage.input_tokens payload.info.last_token_usage.input_tokens
-- reads output_units: span_data.usage.output_tokens payload.usage.output_tokens
-- reads output_units: payload.info.last_token_usage.output_tokens
-- reads reasoning_units: payload.usage.reasoning_output_tokens payload.info.last_token_usage.reasoning_output_tokens
-- reads max_output_units: span_data.model_config.max_tokens
-- reads error_message: payload.error.message payload.message error.message
-- uses codex_error: payload.error.codex_error_info payload.codex_error_info
-- uses span_type: span_data.type
-- uses type: type
-- uses running_total: payload.info.total_token_usage
with paced as (
    select *, epoch(usual_time(timestamp) - lag(usual_time(timestamp)) over (partition by source_id order by position)) as pause
    from raw
),

kept as (
    select
        * replace (
            if(span_type is null, last_value(model_alias ignore nulls) over so_far, model_alias) as model_alias
        ),
        type = 'token_usage_record' as is_usage,
        -- Newer versions write a record for each response, and then repeat its counts. Zeros mark a full context.
        running_total is not null and (bool_or(is_usage) over so_far or (input_units, output_units) = ('0', '0'))
            -- A fork begins by writing its parent's history again, all at once.
            or (bool_or(type = 'session_meta') over so_far and coalesce(max(pause) over so_far, 0) < 1) as is_repeat,
        nullif(regexp_extract(error_message, 'Incomplete response returned, reason: (\w+)', 1), '') as reason
    from paced
    window so_far as (partition by source_id order by position rows unbounded preceding)
),

paired as (
    select
        *,
        if(is_usage, lead(reason) over in_order, reason) as own_reason,
        -- The error tells how the response before it ended. Some versions write it twice.
        coalesce(reason is not null and lag(is_usage) over in_order, false)
            or coalesce(type = 'event_msg' and error_message = lag(error_message) over in_order, false) as is_told
    from kept
    where is_repeat is not true
    window in_order as (partition by source_id order by position)
    union all by name
    select *, true as is_told from kept where is_repeat
)

select * replace (
    if(span_type is null, 'codex', 'openai_agents') as logged_by,
    -- Older versions repeat their counts too, and the running total tells one call from the next.
    if(running_total is null, response_id, 'codex-' || hash(running_total)) as response_id,
    own_reason as native_reason,
    if(codex_error = 'context_window_exceeded', codex_error, null) as error_code,
    if(span_type is null and error_message is not null and reason is null, 'errored', null) as ending_hint,
    contains(error_message, 'stream disconnected') and not contains(error_message, 'sending request') as output_began,
    coalesce(span_type in ('generation', 'response'), type not in ('turn_context', 'session_meta') and not is_told) as is_call
)
from paired
