-- Seeded decision records of 18 fields over four weeks. One in a hundred is a copy.
-- Route 1 has its cap lowered on the last Tuesday.
create or replace macro chance(i, salt) as ((hash(i * 16 + salt) >> 11) + 0.5) / 9007199254740992;

create or replace macro bell(i, salt) as sqrt(-2 * ln(chance(i, salt))) * cos(2 * pi() * chance(i, salt + 1));

create or replace macro decisions(records, routes) as table
with numbered as (
    select if(i % 100 = 99, i - 7, i) as i from range(records) as rows(i)
),

actions as (
    -- One action in twenty has two attempts.
    select i, i % 21 = 20 as is_retry, i % 21 = 19 as is_retried, i - is_retry::integer as action from numbered
),

drawn as (
    select
        *,
        floor(routes * chance(action, 0) ** 1.5)::integer as route,
        timestamp '2026-08-31' + to_microseconds((i / records * 28 * 86400e3)::bigint * 1000) as time,
        if(route = 1 and time >= '2026-09-22 14:05', 512, 2048) as cap,
        round(exp(5.6 + 0.6 * bell(i, 1)))::integer as wanted,
        case when is_retried then 'failed' when wanted >= cap then 'cut' when chance(i, 3) < 0.1 then 'tool' else 'stop' end
            as ending,
        route % 2 = 0 as is_openai
    from actions
)

select
    strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ') as timestamp,
    printf('req-%016x', hash(i)) as request_id,
    printf('action-%012x', hash(-action) >> 16) as action_scope,
    printf('route-%03d', route) as route_id,
    if(is_openai, 'openai', 'anthropic') as provider_family,
    printf('general-model-%d', route % 4) as model_alias,
    if(ending = 'failed', 503, 200) as http_status,
    route % 3 = 0 and ending <> 'failed' as stream_started,
    if(stream_started, 4 * least(wanted, cap), 0) as bytes_emitted,
    case ending
        when 'cut' then if(is_openai, 'length', 'max_tokens')
        when 'tool' then if(is_openai, 'tool_calls', 'tool_use')
        when 'stop' then if(is_openai, 'stop', 'end_turn')
    end as native_reason,
    case ending
        when 'cut' then 'incomplete_limit' when 'tool' then 'continuation_required' when 'stop' then 'complete' else 'unknown'
    end as normalized_state,
    ending <> 'cut' as schema_valid,
    case ending
        when 'cut' then if(chance(i, 4) < 0.1, 'accept', 'degrade') when 'tool' then 'continue' when 'stop' then 'accept' else 'retry'
    end as selected_action,
    is_retry::integer as fallback_attempt,
    (300 + 12 * least(wanted, cap) * (0.8 + 0.4 * chance(i, 5)))::integer as latency_ms,
    round(exp(6.8 + 0.5 * bell(i, 6)))::integer as input_units,
    if(ending = 'failed', null, least(wanted, cap)) as output_units,
    cap as max_output_units
from drawn;

-- The same, from a few large tenants and many small ones.
create or replace macro with_tenants(records, routes, tenants) as table
select *, printf('tenant-%04d', floor(tenants * chance(hash(action_scope) >> 8, 0) ** 3)::integer) as tenant
from decisions(records, routes);

create or replace macro bookkeeping(prefix, count) as
    to_json(map_from_entries([(prefix || i, if(i % 3 = 0, i * 1e-6, null)) for i in range(count)]));

-- The same calls as LiteLLM's standard logging payloads, with 8 KB of prompt and 2 KB of reply each.
create or replace macro litellm_payloads(records) as table
select
    'chatcmpl-' || request_id as id,
    action_scope as trace_id,
    'acompletion' as call_type,
    'success' as status,
    false as stream,
    provider_family as custom_llm_provider,
    model_alias as model,
    route_id as model_group,
    epoch(timestamp::timestamptz) as "startTime",
    "startTime" + latency_ms / 1e3 as "endTime",
    "endTime" as "completionStartTime",
    input_units as prompt_tokens,
    coalesce(output_units, 1) as completion_tokens,
    prompt_tokens * 2e-6 + completion_tokens * 1e-5 as response_cost,
    'user-' || hash(action_scope) % 5000 as end_user,
    -- Real payloads are mostly bookkeeping: well over a hundred keys, nearly all null or the same in every row.
    json_merge_patch(bookkeeping('user_api_key_', 40), {user_api_key_team_alias: 'team-' || hash(action_scope) % 20}) as metadata,
    {model_map_key: model_alias, model_map_value: bookkeeping('cost_per_', 90)} as model_map_information,
    bookkeeping('litellm_', 20) as hidden_params,
    {max_tokens: max_output_units} as model_parameters,
    [{role: 'user', content: repeat(md5(action_scope) || ' and so ', 205)}] as messages,
    {
        id: id, object: 'chat.completion', created: "startTime"::bigint, model: model_alias,
        choices: [{
            index: 0,
            message: {role: 'assistant', content: repeat(md5(request_id) || ' and so ', 51)},
            finish_reason: if(output_units >= max_output_units, 'length', 'stop')
        }],
        usage: {prompt_tokens: prompt_tokens, completion_tokens: completion_tokens}
    } as response
from decisions(records, 20);

-- The same calls as an OpenAI batch's output, with 4 KB of reply each.
create or replace macro batch_lines(records) as table
select
    'batch_' || request_id as id,
    action_scope as custom_id,
    {
        status_code: 200,
        request_id: request_id,
        body: {
            id: request_id, object: 'chat.completion', created: epoch(timestamp::timestamptz)::bigint, model: model_alias,
            choices: [{
                index: 0,
                message: {role: 'assistant', content: repeat(md5(request_id) || ' and so ', 102)},
                finish_reason: if(output_units >= max_output_units, 'length', 'stop')
            }],
            usage: {prompt_tokens: input_units, completion_tokens: coalesce(output_units, 1)}
        }
    } as response,
    null as error
from decisions(records, 20)
;

-- The same calls as an OpenTelemetry collector writes them: each a GenAI span inside its request's server span.
create or replace macro attribute(key, value) as {key: key, value: {"stringValue": value::varchar}};

create or replace macro span_of(id, trace, parent, name, began, ms, attributes) as {
    "traceId": md5(trace), "spanId": md5(id)[:16], "parentSpanId": md5(parent)[:16], name: name, kind: 3,
    "startTimeUnixNano": epoch_ns(began::timestamp)::varchar,
    "endTimeUnixNano": (epoch_ns(began::timestamp) + ms * 1000000::bigint)::varchar,
    attributes: attributes
};

create or replace macro otlp_lines(records, prompt_words := 0) as table
select [{
    resource: {attributes: [attribute('service.name', 'shop'), attribute('telemetry.sdk.language', 'python')]},
    "scopeSpans": [
        {scope: {name: 'opentelemetry.instrumentation.openai'}, spans: list(span_of(
            request_id, action_scope, action_scope, 'chat', timestamp, latency_ms,
            [
                attribute('gen_ai.operation.name', 'chat'), attribute('gen_ai.system', provider_family),
                attribute('gen_ai.request.model', model_alias), attribute('gen_ai.request.max_tokens', max_output_units),
                attribute('gen_ai.response.id', request_id), attribute('gen_ai.response.finish_reasons', native_reason),
                attribute('gen_ai.usage.input_tokens', input_units), attribute('gen_ai.usage.output_tokens', output_units),
                attribute('gen_ai.prompt.0.content', repeat(md5(action_scope)[:7] || ' ', prompt_words))
            ]
        ))},
        {scope: {name: 'app'}, spans: list(span_of(
            action_scope, action_scope, null, 'POST /' || route_id, timestamp, latency_ms + 5,
            [attribute('http.route', '/' || route_id), attribute('enduser.id', hash(action_scope) % 5000)]
        ))}
    ]
}] as "resourceSpans"
from decisions(records, 20)
group by hash(action_scope) % (records // 4);
