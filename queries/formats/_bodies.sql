-- Macros that digest one provider response body, whoever made it: OpenAI Chat Completions and Responses,
-- Anthropic Messages, Gemini (camelCase from the wire, snake_case from its SDK), Bedrock Converse, Ollama.
-- audit/endings/bodies gives the same answers in Python.
-- A format's "reads" lines declare the paths that are parsed; nothing else in a row is kept.
--
-- reads request_id: id responseId response_id
-- reads timestamp: created created_at createTime create_time
-- reads model_alias: model modelVersion model_version
-- reads provider_family: provider x_groq.id
-- reads native_reason: choices[].native_finish_reason choices[].provider_specific_fields.native_finish_reason
-- reads native_reason: choices[].finish_reason candidates[].finishReason candidates[].finish_reason
-- reads native_reason: promptFeedback.blockReason prompt_feedback.block_reason
-- reads native_reason: incomplete_details.reason stop_reason stopReason done_reason finish_reason status
-- reads input_units: usage.prompt_tokens usage.input_tokens usage.inputTokens prompt_eval_count
-- reads input_units: usageMetadata.promptTokenCount usage_metadata.prompt_token_count
-- reads output_units: usage.completion_tokens usage.output_tokens usage.outputTokens eval_count
-- reads output_units: usageMetadata.candidatesTokenCount usage_metadata.candidates_token_count
-- reads reasoning_units: usage.completion_tokens_details.reasoning_tokens usage.output_tokens_details.reasoning_tokens
-- reads reasoning_units: usage.output_tokens_details.thinking_tokens
-- reads reasoning_units: usageMetadata.thoughtsTokenCount usage_metadata.thoughts_token_count
-- reads max_output_units: max_output_tokens
-- reads latency_ms: metrics.latencyMs completed_at usage.total_time
-- reads error_code: error choices[].error
-- reads choice: choices[].index candidates[].index
-- reads also: done object type output[].type output[].content[].type choices[].message.refusal
-- reads also: choices[].message.tool_calls[].id choices[].message.function_call.name
-- reads also: output[].call_id output[].execution usage.total_tokens code
-- reads also: candidates[].content.parts[].functionCall.name candidates[].content.parts[].function_call.name
-- reads also: usage.cache_read_input_tokens usage.cache_creation_input_tokens
-- reads also: usage.cacheReadInputTokens usage.cacheWriteInputTokens

create or replace temp macro one_choice(reason, hint) as [{choice: 0, reason: reason::varchar, hint: hint::varchar}];

create or replace temp macro chat_choices(choices) as list_transform(choices, lambda c, place: {
    choice: coalesce(try_cast(c.index as integer), place::integer - 1),
    reason: coalesce(
        nullif(c.native_finish_reason, ''), nullif(c.provider_specific_fields.native_finish_reason, ''), c.finish_reason
    ),
    hint: coalesce(
        if(c.message.refusal <> '', 'restricted', null),
        -- LiteLLM's translation is no evidence: it calls a paused turn "length".
        gateway_hint(c.native_finish_reason, c.finish_reason),
        if(is_error(c.error), 'errored', null),
        -- A call that the request forced ends with "stop".
        if(
            len(c.message.tool_calls) > 0 or c.message.function_call.name <> '' or c.finish_reason = 'tool_calls',
            'tool_call',
            null
        )
    )
});

create or replace temp macro gemini_choices(candidates) as list_transform(candidates, lambda c, place: {
    choice: coalesce(try_cast(c.index as integer), place::integer - 1),
    reason: coalesce(c.finishReason, c.finish_reason),
    -- Gemini says STOP when it hands off to a function.
    hint: if(
        len(list_filter(c.content.parts, lambda p: coalesce(p.functionCall.name, p.function_call.name) <> '')) > 0,
        'tool_call',
        null
    )
});

-- Block reasons are numbered apart from finish reasons, so a number is not kept as a reason.
create or replace temp macro blocked_prompt(reason) as one_choice(
    nullif(regexp_replace(reason, '^\d+$', ''), ''),
    if(regexp_matches(reason, '^0$|UNSPECIFIED'), null, 'restricted')
);

create or replace temp macro awaits_the_caller(item, items) as case item.type
    when 'tool_search_call' then item.execution = 'client'
    -- A hosted shell has run already, and its output is here too.
    when 'shell_call' then len(list_filter(
        items, lambda other: other.type = 'shell_call_output' and other.call_id is not distinct from item.call_id
    )) = 0
    else item.type in (
        'function_call', 'custom_tool_call', 'computer_call', 'local_shell_call', 'apply_patch_call',
        'mcp_approval_request'
    )
end;

-- A failed response has no reason of its own: its error code says what happened.
create or replace temp macro responses_choice(b) as one_choice(
    coalesce(b.incomplete_details.reason, nullif(b.status, 'failed')),
    case
        when b.status = 'failed' then 'errored'
        when len(list_filter(b.output, lambda o: 'refusal' in list_transform(o.content, lambda c: c.type))) > 0
            then 'restricted'
        when len(list_filter(b.output, lambda o: awaits_the_caller(o, b.output))) > 0 then 'tool_call'
    end
);

create or replace temp macro body_choices(b) as case
    when len(b.choices) > 0 then chat_choices(b.choices)
    when len(b.candidates) > 0 then gemini_choices(b.candidates)
    when coalesce(b.promptFeedback.blockReason, b.prompt_feedback.block_reason) is not null
        then blocked_prompt(coalesce(b.promptFeedback.blockReason, b.prompt_feedback.block_reason))
    when b.object = 'response' or starts_with(b.id, 'resp_') then responses_choice(b)
    else one_choice(coalesce(b.stop_reason, b.stopReason, b.done_reason, b.finish_reason), null)
end;

-- The shape does not name the provider: many servers speak OpenAI's.
create or replace temp macro body_provider(b) as case
    when b.provider is not null then b.provider
    when b.x_groq.id is not null then 'groq'
    when starts_with(b.id, 'msg_bdrk_') or b.usage.outputTokens is not null then 'bedrock'
    when starts_with(b.id, 'msg_vrtx_') or coalesce(b.createTime, b.create_time) is not null then 'vertex'
    when b.type = 'message' then 'anthropic'
    when len(b.candidates) > 0 or coalesce(b.promptFeedback.blockReason, b.prompt_feedback.block_reason) is not null
        then 'gemini'
    when b.done_reason is not null then 'ollama'
end;

-- xAI leaves reasoning out of `completion_tokens`, which shows in the total.
create or replace temp macro completion_with_reasoning(u) as if(
    try_cast(u.total_tokens as double) = try_cast(u.prompt_tokens as double) + try_cast(u.completion_tokens as double)
        + try_cast(u.completion_tokens_details.reasoning_tokens as double),
    plus(u.completion_tokens, u.completion_tokens_details.reasoning_tokens),
    u.completion_tokens
);

-- Google's batch jobs give only the number of a google.rpc.Code. This adds its name.
create or replace temp macro with_rpc_name(e) as case
    when regexp_full_match(error_part(e, 'code'), '[1-9]|1[0-6]') and error_name(e) is null then json_object('status', [
        'CANCELLED', 'UNKNOWN', 'INVALID_ARGUMENT', 'DEADLINE_EXCEEDED', 'NOT_FOUND', 'ALREADY_EXISTS',
        'PERMISSION_DENIED', 'RESOURCE_EXHAUSTED', 'FAILED_PRECONDITION', 'ABORTED', 'OUT_OF_RANGE', 'UNIMPLEMENTED',
        'INTERNAL', 'UNAVAILABLE', 'DATA_LOSS', 'UNAUTHENTICATED'
    ][try_cast(error_part(e, 'code') as integer)], 'status_code', error_status(e))::varchar
    else e
end;

create or replace temp macro digest(b) as {
    id: coalesce(b.id, b.responseId, b.response_id),
    time: coalesce(b.created, b.created_at, b.createTime, b.create_time),
    model: coalesce(b.model, b.modelVersion, b.model_version),
    provider: body_provider(b),
    choices: body_choices(b),
    -- Anthropic and Converse count cached input apart, and Gemini counts thoughts apart.
    input: coalesce(
        b.usage.prompt_tokens,
        plus(plus(b.usage.input_tokens, b.usage.cache_read_input_tokens), b.usage.cache_creation_input_tokens),
        plus(plus(b.usage.inputTokens, b.usage.cacheReadInputTokens), b.usage.cacheWriteInputTokens),
        b.usageMetadata.promptTokenCount, b.usage_metadata.prompt_token_count, b.prompt_eval_count
    ),
    output: coalesce(
        completion_with_reasoning(b.usage), b.usage.output_tokens, b.usage.outputTokens, b.eval_count,
        plus(b.usageMetadata.candidatesTokenCount, b.usageMetadata.thoughtsTokenCount),
        plus(b.usage_metadata.candidates_token_count, b.usage_metadata.thoughts_token_count)
    ),
    reasoning: coalesce(
        b.usage.completion_tokens_details.reasoning_tokens, b.usage.output_tokens_details.reasoning_tokens,
        b.usage.output_tokens_details.thinking_tokens, b.usageMetadata.thoughtsTokenCount,
        b.usage_metadata.thoughts_token_count
    ),
    cap: b.max_output_tokens,
    latency: coalesce(
        b.metrics.latencyMs,
        (1e3 * coalesce(
            try_cast(b.completed_at as double) - try_cast(b.created_at as double), try_cast(b.usage.total_time as double)
        ))::varchar
    ),
    -- Some servers send the error as the whole body.
    error: case
        when is_error(b.error) then with_rpc_name(b.error)
        when b.object = 'error' then json_object('type', b.type, 'code', b.code)::varchar
    end,
    is_chunk: coalesce(b.done = 'false' and b.eval_count is null and b.model is not null, false),  -- of Ollama's stream
    is_embedding: coalesce(b.object in ('list', 'embedding'), false)
};

create or replace temp macro is_present(body) as
    coalesce(body.id, body.choices[1].reason, body.output, body.error) is not null;

create or replace temp macro body_in(x) as try(json_transform(json_in(x), getvariable('body_shape')));

-- One usage figure cannot be shared out among several choices.
create or replace temp macro if_single(choices, units) as if(len(choices) > 1, null, units);

-- An error makes an ending worse than a tool call, but says less than a restriction or a limit.
create or replace temp macro hint_or_error(hint, errored) as
    if(errored and coalesce(hint, 'tool_call') = 'tool_call', 'errored', hint);

-- The cap, wherever a request body or a set of call parameters keeps it.
create or replace temp macro cap_in(x) as list_filter(try(json_in(x) ->> [
    '/max_completion_tokens', '/max_tokens', '/max_output_tokens', '/maxOutputTokens', '/maxTokens',
    '/generationConfig/maxOutputTokens', '/generationConfig/max_output_tokens', '/generation_config/max_output_tokens',
    '/generation_config/maxOutputTokens', '/inferenceConfig/maxTokens', '/inferenceConfig/max_new_tokens',
    '/textGenerationConfig/maxTokenCount', '/max_gen_len', '/max_tokens_to_sample', '/body/max_completion_tokens',
    '/body/max_tokens'
]), lambda cap: not is_blank(cap))[1];

-- A traced call's endings: from its output if that is a provider's body or a framework's message, else from
-- the attribute that lists one reason per choice.
create or replace temp macro traced_choices(body, output, listed) as case
    when body.choices[1].reason is not null or body.choices[1].hint is not null then body.choices
    when len(try(json_in(listed) ->> '$[*]')) > 0 then list_transform(
        json_in(listed) ->> '$[*]', lambda reason, place: {choice: place::integer - 1, reason: reason, hint: null::varchar}
    )
    else one_choice(coalesce(nullif(listed, '[]'), list_filter(try(json_in(output) ->> [
        '/0/finish_reason', '/generations/0/0/generation_info/finish_reason',
        '/generations/0/0/message/kwargs/response_metadata/stop_reason',
        '/generations/0/0/message/kwargs/response_metadata/stopReason',
        '/response_metadata/finish_reason', '/response_metadata/stop_reason', '/finishReason'
    ]), lambda reason: reason is not null)[1]), null)
end;
