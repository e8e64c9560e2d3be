-- What several formats need. audit/ingest/load/formats.py explains how a format is declared.
--
-- paths cap: max_completion_tokens max_tokens max_output_tokens maxOutputTokens maxTokens max_gen_len max_tokens_to_sample
-- paths cap: generationConfig.maxOutputTokens generationConfig.max_output_tokens generation_config.max_output_tokens
-- paths cap: generation_config.maxOutputTokens inferenceConfig.maxTokens inferenceConfig.max_new_tokens
-- paths cap: textGenerationConfig.maxTokenCount options.num_predict body.max_completion_tokens body.max_tokens
-- paths cap: config.max_output_tokens config.maxOutputTokens n_predict max_new_tokens parameters.max_new_tokens
-- paths sampling: sample_rate sampling_rate sample_ratio sampling_ratio sample_probability sampling_probability
-- paths input: prompt_tokens input_tokens input_token_count prompt_token_count tokens_in
-- paths output: completion_tokens output_tokens output_token_count candidates_token_count tokens_out

create or replace temp macro unless_audio(rate) as case when rate is not null and try_cast(rate as double) not in (
    8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000
) then rate end;

create or replace temp macro one_choice(reason, hint) as [{choice: 0, reason: reason::varchar, hint: hint::varchar}];

-- Google's batch jobs give only the number of a google.rpc.Code. This adds its name.
create or replace temp macro with_rpc_name(e) as case
    when regexp_full_match(error_part(e, 'code'), '[1-9]|1[0-6]') and error_name(e) is null then json_object('status', [
        'CANCELLED', 'UNKNOWN', 'INVALID_ARGUMENT', 'DEADLINE_EXCEEDED', 'NOT_FOUND', 'ALREADY_EXISTS',
        'PERMISSION_DENIED', 'RESOURCE_EXHAUSTED', 'FAILED_PRECONDITION', 'ABORTED', 'OUT_OF_RANGE', 'UNIMPLEMENTED',
        'INTERNAL', 'UNAVAILABLE', 'DATA_LOSS', 'UNAUTHENTICATED'
    ][try_cast(error_part(e, 'code') as integer)], 'status_code', error_status(e))::varchar
    else e
end;

-- A tracer's list of reasons, one per choice, in place of a body's own where that has none.
create or replace temp macro with_listed(body, listed) as case
    when coalesce(body.choices[1].reason, body.choices[1].hint) is not null or listed is null then body
    when len(try(json_in(listed) ->> '$[*]')) > 0 then struct_update(body, choices := list_transform(
        json_in(listed) ->> '$[*]', lambda reason, place: {choice: place::integer - 1, reason: reason, hint: null::varchar}
    ))
    else struct_update(body, choices := one_choice(nullif(listed, '[]'), null))
end;

-- The tokens that only the total counts.
create or replace temp macro unlisted(total, input, output) as
    nullif(greatest(try_cast(total as bigint) - try_cast(input as bigint) - coalesce(try_cast(output as bigint), 0), 0), 0);

-- Gemini's OpenAI-compatible API shows thinking only in the total.
create or replace temp macro reasoning_of(model, total, input, output, reasoning) as case
    when total is not null and contains(model, 'gemini') and coalesce(reasoning, '0') = '0'
        then coalesce(unlisted(total, input, output)::varchar, reasoning)
    else reasoning
end;

-- Gemini and xAI leave reasoning out of the output count, which shows in the total.
create or replace temp macro with_reasoning(model, total, input, output, reasoning) as case
    when total is null then output
    when if(
        coalesce(reasoning, '0') = '0', contains(model, 'gemini'), unlisted(total, input, output)::varchar = reasoning
    ) then plus(output, unlisted(total, input, output)::varchar)
    else output
end;

-- The class of an exception, from the start of its text.
create or replace temp macro exception_in(message) as
    nullif(regexp_extract(message, '^([A-Za-z][\w.]*(?:Error|Exception|Exit|Interrupt))\b', 1), '');

-- 499 is the status for a caller that hung up. SDKs put any other in their message.
create or replace temp macro status_of(exception, message) as case
    when regexp_matches(exception, '(GeneratorExit|CancelledError|ClientDisconnected|AbortError|KeyboardInterrupt)$') then '499'
    when regexp_full_match(exception, '[45]\d\d') then exception
    else nullif(regexp_extract(left(message, 200), '(?i)(?:error code|status_code):? ?([45]\d\d)\b', 1), '')
end;

-- The sum of the members of a JSON object whose names hold a word. Langfuse's usage types do not overlap.
create or replace temp macro usage_of(details, word) as list_sum([
    try_cast(part.value as double)
    for part in map_entries(try_cast(try_cast(json_in(details) as json) as map(varchar, varchar)))
    if contains(part.key, word)
])::varchar;

-- The JavaScript SDK writes a time as [seconds, nanoseconds].
create or replace temp macro hr_time(x) as
    if(starts_with(x, '['), try((x ->> 0)::bigint * 1000000000 + (x ->> 1)::bigint)::varchar, x);
