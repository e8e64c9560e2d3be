-- Macros for the attributes of a span.

-- After a trip through Parquet, a value has every type's key, and all but one are null.
create or replace temp macro set_values(value, path) as
    list_filter(json_extract(value, path), lambda found: json_type(found) <> 'NULL');

-- OTLP's list of {key, value: {stringValue | intValue | arrayValue ...}} as one JSON object.
create or replace temp macro attribute_object(pairs) as '{' || array_to_string(list_transform(
    from_json(pairs, '[{"key": "VARCHAR", "value": "JSON"}]'),
    lambda pair: to_json(pair.key) || ':' || coalesce(if(
        json_type(pair.value, '/arrayValue') = 'OBJECT',
        to_json(set_values(pair.value, '$.arrayValue.values[*].*')),
        set_values(pair.value, '$.*')[1]
    ), 'null')
), ',') || '}';

create or replace temp macro attribute_names() as [
    'gen_ai.operation.name', 'llm.request.type', 'openinference.span.kind', 'gen_ai.agent.name', 'service.name',
    'gen_ai.provider.name', 'gen_ai.system', 'llm.provider', 'llm.system',
    'gen_ai.response.model', 'gen_ai.request.model', 'llm.model_name', 'gen_ai.response.id',
    'gen_ai.response.finish_reasons', 'gen_ai.completion.0.finish_reason', 'llm.finish_reason',
    'llm.response.finish_reason', 'ai.response.finishReason', 'output.value', 'gen_ai.output.messages',
    'gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens', 'llm.token_count.prompt',
    'gen_ai.usage.output_tokens', 'gen_ai.usage.completion_tokens', 'llm.token_count.completion',
    'gen_ai.usage.reasoning.output_tokens', 'llm.usage.reasoning_tokens', 'llm.token_count.completion_details.reasoning',
    'gen_ai.request.max_tokens', 'llm.invocation_parameters', 'gen_ai.request.stream', 'llm.is_streaming',
    'error.type', 'http.response.status_code'
];

create or replace temp macro values_at(document, prefix, separator) as
    try(document ->> list_transform(attribute_names(), lambda name: prefix || replace(name, '.', separator)));

-- Each name's value, whether attributes have dotted keys, are nested, or are columns as in a Phoenix dataframe.
create or replace temp macro attribute_map(document, attributes) as map(attribute_names(), list_transform(
    list_zip(
        values_at(attributes, '/', '.'),
        values_at(attributes, '/', '/'),
        values_at(document, '/attributes.', '.'),
        values_at(document, '/attributes.', '/'),
        attribute_names()
    ),
    lambda found: coalesce(found[1], found[2], found[3], found[4])
));
