-- The five commonest provider bodies, for DuckDB's own reading of large files: OpenAI Chat Completions and
-- Responses, Anthropic Messages, Gemini (camelCase from the wire, snake_case from its SDK) and Bedrock Converse.
-- audit/endings/bodies reads these and all others, and a test holds the two to the same responses.
-- Only these paths are parsed:
-- parses: id responseId response_id created created_at createTime create_time model modelVersion model_version
-- parses: provider x_groq.id choices[0].native_finish_reason choices[0].provider_specific_fields.native_finish_reason
-- parses: choices[0].finish_reason candidates[0].finishReason candidates[0].finish_reason promptFeedback.blockReason
-- parses: prompt_feedback.block_reason incomplete_details.reason stop_reason stopReason status usage.prompt_tokens
-- parses: usage.input_tokens usage.inputTokens usageMetadata.promptTokenCount usage_metadata.prompt_token_count
-- parses: usage.completion_tokens usage.output_tokens usage.outputTokens usageMetadata.candidatesTokenCount
-- parses: usage_metadata.candidates_token_count usage.completion_tokens_details.reasoning_tokens
-- parses: usage.output_tokens_details.reasoning_tokens usage.output_tokens_details.thinking_tokens
-- parses: usageMetadata.thoughtsTokenCount usage_metadata.thoughts_token_count max_output_tokens metrics.latencyMs
-- parses: completed_at usage.total_time error choices[0].error choices[0].index candidates[0].index object type
-- parses: output[0].type output[0].content[0].type choices[0].message.refusal choices[0].message.tool_calls[0].id
-- parses: choices[0].message.function_call.name output[0].call_id output[0].execution usage.total_tokens code
-- parses: candidates[0].content.parts[0].functionCall.name candidates[0].content.parts[0].function_call.name
-- parses: usage.cache_read_input_tokens usage.cache_creation_input_tokens usage.cacheReadInputTokens
-- parses: usage.cacheWriteInputTokens usage.cost amazon-bedrock-guardrailAction

-- Some servers write false or an empty object where others write null.
create or replace temp macro is_given(x) as x not in ('', 'false', '0', '[]', '{}');

create or replace temp macro chat_choices(choices) as list_transform(choices, lambda c, place: {
    choice: coalesce(try_cast(try_cast(c.index as double) as integer), place::integer - 1),
    reason: coalesce(
        filled(c.native_finish_reason), filled(c.provider_specific_fields.native_finish_reason), c.finish_reason
    ),
    hint: coalesce(
        if(is_given(c.message.refusal), 'restricted', null),
        -- LiteLLM's translation is no evidence: it calls a paused turn "length".
        gateway_hint(c.native_finish_reason, c.finish_reason),
        if(is_error(c.error), 'errored', null),
        -- A tool call that the request forced ends with "stop".
        if(
            len(c.message.tool_calls) > 0 or is_given(c.message.function_call.name) or c.finish_reason = 'tool_calls',
            'tool_call',
            null
        )
    )
});

create or replace temp macro gemini_choices(candidates) as list_transform(candidates, lambda c, place: {
    choice: coalesce(try_cast(try_cast(c.index as double) as integer), place::integer - 1),
    reason: coalesce(c.finishReason, c.finish_reason),
    -- Gemini says STOP when it hands off to a function.
    hint: if(
        len(list_filter(c.content.parts, lambda p: is_given(coalesce(p.functionCall.name, p.function_call.name)))) > 0,
        'tool_call',
        null
    )
});

-- Block reasons are numbered apart from finish reasons, so a number is not kept as a reason.
create or replace temp macro blocked_prompt(reason) as one_choice(
    if(try_cast(reason as double) is null, nullif(reason, ''), null),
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
    else one_choice(coalesce(b.stop_reason, b.stopReason), null)
end;

-- InvokeModel tells of a guardrail's block beside the model's own reason, which may still be end_turn.
create or replace temp macro with_guardrail(choices, action) as list_transform(
    choices, lambda c: {choice: c.choice, reason: c.reason, hint: if(action = 'INTERVENED', 'restricted', c.hint)}
);

-- The shape does not name the provider: many servers speak OpenAI's.
create or replace temp macro body_provider(b) as case
    when b.provider is not null then b.provider
    when b.x_groq.id is not null then 'groq'
    when starts_with(b.id, 'msg_bdrk_') or b.usage.outputTokens is not null then 'bedrock'
    when starts_with(b.id, 'msg_vrtx_') or coalesce(b.createTime, b.create_time) is not null then 'vertex'
    when b.type = 'message' then 'anthropic'
    when len(b.candidates) > 0 or coalesce(b.promptFeedback.blockReason, b.prompt_feedback.block_reason) is not null
        then 'gemini'
end;

create or replace temp macro digest(b) as {
    id: coalesce(b.id, b.responseId, b.response_id),
    time: coalesce(b.created, b.created_at, b.createTime, b.create_time),
    model: coalesce(b.model, b.modelVersion, b.model_version),
    provider: body_provider(b),
    choices: with_guardrail(body_choices(b), b."amazon-bedrock-guardrailAction"),
    -- Anthropic and Converse count cached input apart, and Gemini counts thoughts apart.
    input: coalesce(
        b.usage.prompt_tokens,
        plus(plus(b.usage.input_tokens, b.usage.cache_read_input_tokens), b.usage.cache_creation_input_tokens),
        plus(plus(b.usage.inputTokens, b.usage.cacheReadInputTokens), b.usage.cacheWriteInputTokens),
        b.usageMetadata.promptTokenCount, b.usage_metadata.prompt_token_count
    ),
    output: coalesce(
        with_reasoning(
            b.model, b.usage.total_tokens, b.usage.prompt_tokens, b.usage.completion_tokens,
            b.usage.completion_tokens_details.reasoning_tokens
        ),
        b.usage.output_tokens, b.usage.outputTokens,
        plus(b.usageMetadata.candidatesTokenCount, b.usageMetadata.thoughtsTokenCount),
        plus(b.usage_metadata.candidates_token_count, b.usage_metadata.thoughts_token_count)
    ),
    reasoning: coalesce(
        reasoning_of(
            b.model, b.usage.total_tokens, b.usage.prompt_tokens, b.usage.completion_tokens,
            b.usage.completion_tokens_details.reasoning_tokens
        ),
        b.usage.output_tokens_details.reasoning_tokens,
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
    cost: b.usage.cost,
    -- A chunk of a stream is left to Python, which folds it.
    is_stream: nullif(b.object = 'chat.completion.chunk', false),
    is_finished: null,
    bytes: null,
    is_embedding: coalesce(b.object in ('list', 'embedding'), false)
};

create or replace temp macro if_present(body) as
    if(coalesce(body.id, body.choices[1].reason, body.output, body.error) is not null, body, null);
