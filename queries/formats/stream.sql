-- Captured streams of Anthropic, OpenAI and Gemini, one event per row. One row per response and choice,
-- at the position of its first event. SSE framing is already gone, and [DONE] has the type "done".
--
-- reads native_reason: delta
-- reads error_code: code
-- reads also: choices[].delta.role choices[].delta.content choices[].delta.reasoning choices[].text
-- reads also: choices[].delta.reasoning_content choices[].delta.tool_calls[].function.arguments
-- reads also: candidates[].content.parts[].text
with numbered as (
    select *, row_number() over () as number from raw
),

events as (
    select
        line,
        line.body as body,
        number - min(number) over (partition by line.source_id) + 1 as position,
        type,
        code,
        type in ('message_start', 'response.created') as is_start,
        coalesce(type in ('done', 'message_stop', 'response.completed', 'response.incomplete', 'response.failed'), false)
            as is_end,
        coalesce(type = 'error', false) or line.body.error is not null as is_failure,
        choices[1].delta.role is not null as has_role,
        len(candidates) > 0 as is_gemini,
        if(type = 'message_delta', try(delta ->> 'stop_reason'), null) as delta_reason,
        -- Chunks carry their own id, even a blank one; other events belong to the response before them.
        case
            when len(choices) > 0 or len(candidates) > 0 or type = 'message_start' then coalesce(line.body.id, '')
            when line.body.output is not null or starts_with(type, 'response.') then line.body.id
        end as own_id,
        strlen(concat(
            array_to_string([concat(
                c.delta.content, c.delta.reasoning, c.delta.reasoning_content, c.text,
                c.delta.tool_calls[1].function.arguments
            ) for c in choices], ''),
            array_to_string([p.text for p in candidates[1].content.parts], ''),
            if(suffix(type, '.delta'), delta, null),
            if(type = 'content_block_delta', array_to_string(try(delta ->> ['text', 'partial_json', 'thinking']), ''), null)
        )) as bytes
    from numbered
),

owned as (
    select *, last_value(own_id ignore nulls) over (partition by line.source_id order by position) as id
    from events
    -- Keep-alives, and the content-filter preamble that Azure sends with a blank id, belong to no response.
    where not line.is_empty and type is distinct from 'ping' and (
        coalesce(own_id, type) is not null or is_failure or body.choices[1].hint is not null
    )
),

marked as (
    select *, coalesce(
        is_start
        -- After an end marker, only a response with its own id can still be running, interleaved with another.
        or (lag(is_end) over same_id and not is_end and (id = '' or has_role or is_failure))
        or (lag(is_failure) over same_id and not is_end and (id = '' or is_failure))
        -- Gemini has no end marker, and older versions give a reason on every chunk.
        or (id = '' and is_gemini and (
            try_cast(body.output as double) < try_cast(lag(body.output) over same_id as double)
            or (lag(body.choices[1].reason) over same_id is not null and (
                body.choices[1].reason is null
                or body.input <> lag(body.input) over same_id
                or body.output = lag(body.output) over same_id
            ))
        )),
        false
    ) as opens
    from owned
    window same_id as (partition by line.source_id, id order by position)
),

answers as (
    select
        *,
        unnest(body.choices) as answer
    from (
        select *, sum(opens::integer) over (partition by line.source_id, id order by position) as turn
        from marked
    )
),

responses as (
    select
        line.source_id,
        id,
        turn,
        arg_min(line, position) as line,
        min(position) as position,
        arg_min(body.time, position) as time,
        arg_max(body.model, position) as model,
        arg_min(body.provider, position) as provider,
        -- Anthropic's first event has the whole input, and a placeholder for the output.
        coalesce(arg_max(body.input, position) filter (where type is distinct from 'message_delta'), max(body.input))
            as input,
        arg_max(body.output, position) filter (where type is distinct from 'message_start') as output,
        arg_max(body.reasoning, position) as reasoning,
        arg_max(body.cap, position) as cap,
        arg_max(body.error, position) as error,
        max(code) filter (where type = 'error') as code,
        bool_or(is_failure) as failed,
        bool_or(is_end) as ended,
        sum(bytes) // count(distinct answer.choice) as bytes,
        count(distinct answer.choice) as choice_count
    from answers
    group by all
    having not bool_and(is_end and own_id is null)
),

choices as (
    select
        line.source_id,
        id,
        turn,
        answer.choice,
        arg_max(coalesce(delta_reason, answer.reason), position) filter (
            where not is_blank(coalesce(delta_reason, answer.reason)) and not coalesce(answer.reason in ('in_progress', 'queued'), false)
        ) as reason,
        arg_max(answer.hint, list_position(['tool_call', 'errored', 'limit', 'restricted'], answer.hint)) as hint
    from answers
    group by all
)

select
    line,
    position,
    time as timestamp,
    responses.id as request_id,
    provider as provider_family,
    model as model_alias,
    error_status(error) as http_status,
    true as stream_started,
    bytes as bytes_emitted,
    reason as native_reason,
    input as input_units,
    if(choice_count > 1, null, output) as output_units,
    cap as max_output_units,
    if(choice_count > 1, null, reasoning) as reasoning_units,
    (ended or reason is not null) and not failed as stream_finished,
    coalesce(error_name(error), code) as error_code,
    hint_or_error(hint, failed) as ending_hint,
    choice,
    true as is_call
from responses join choices
    on responses.source_id = choices.source_id
    and responses.id is not distinct from choices.id
    and responses.turn = choices.turn
union all by name
select line, position from events where line.is_empty
order by position, choice
