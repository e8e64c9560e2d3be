"""A small made-up log in each format, with the causes that it should give. Every prompt and reply holds SECRET."""

import json

from support import SECRET, jsonl

TIME, EPOCH = "2026-09-01T10:00:00Z", 1788256800
MESSAGES = [{"role": "user", "content": SECRET}]


def chat(name, *reasons, **more):
    choices = [
        {"index": i, "message": {"content": SECRET}, "finish_reason": reason} for i, reason in enumerate(reasons)
    ]
    usage = {"prompt_tokens": 11, "completion_tokens": 7}
    return {
        "id": name,
        "object": "chat.completion",
        "created": EPOCH,
        "model": "m",
        "choices": choices,
        "usage": usage,
        **more,
    }


def responses(name, status, **more):
    return {
        "id": name,
        "object": "response",
        "created_at": EPOCH,
        "model": "m",
        "status": status,
        "instructions": SECRET,
        **more,
    }


def message(name, reason):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 6, "output_tokens": 7}
    content = [{"type": "text", "text": SECRET}]
    return {"id": name, "type": "message", "model": "m", "content": content, "stop_reason": reason, "usage": usage}


def gemini(reason, part=None):
    usage = {"promptTokenCount": 11, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}
    candidate = {"content": {"parts": [part or {"text": SECRET}]}, "finishReason": reason}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m"}


def converse(reason):
    output = {"message": {"content": [{"text": SECRET}]}}
    return {"output": output, "stopReason": reason, "usage": {"inputTokens": 11, "outputTokens": 7}}


def litellm(name, response, **more):
    tokens = {"prompt_tokens": 11, "completion_tokens": 7}
    row = {
        "id": name,
        "call_type": "acompletion",
        "startTime": EPOCH,
        "model": "m",
        "model_group": "g",
        "status": "success",
    }
    return {**row, **tokens, "messages": MESSAGES, "response": response, **more}


def rewritten(name, native):
    body = chat(name, "stop")
    body["choices"][0]["provider_specific_fields"] = {"native_finish_reason": native}
    return body


def observation(name, kind, output, **more):
    return {
        "id": name,
        "traceId": "t",
        "type": kind,
        "name": "n",
        "startTime": TIME,
        "model": "m",
        "input": MESSAGES,
        "output": output,
        **more,
    }


def flat_span(name, parent, attributes):
    context = {"trace_id": "t", "span_id": name}
    return {
        "name": name,
        "context": context,
        "parent_id": parent,
        "start_time": TIME,
        "end_time": TIME,
        "attributes": attributes,
    }


def gen_ai(reason):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.response.finish_reasons": [reason],
        "gen_ai.usage.input_tokens": 11,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.input.messages": SECRET,
    }


def otlp(*spans):
    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(item) for item in value]}}
        return {"intValue" if isinstance(value, int) else "stringValue": str(value)}

    listed = [
        {"traceId": "t", "spanId": name, "parentSpanId": parent, "name": name, "startTimeUnixNano": f"{EPOCH}000000000"}
        | {"attributes": [{"key": key, "value": typed(value)} for key, value in attributes.items()]}
        for name, parent, attributes in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}


def invocation(name, operation, body):
    row = {"schemaType": "ModelInvocationLog", "timestamp": TIME, "requestId": name, "operation": operation}
    sides = {
        "input": {"inputBodyJson": {"messages": MESSAGES}, "inputTokenCount": 11},
        "output": {"outputBodyJson": body, "outputTokenCount": 7},
    }
    return {**row, "modelId": "anthropic.claude-x-v1:0", **sides}


def anthropic_events(name, reason):
    opening = [
        {"type": "message_start", "message": message(name, None)},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": SECRET}},
    ]
    closing = [
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    return opening + (closing if reason else [])


def chunk(name, reason=None):
    choices = [{"index": 0, "delta": {"content": SECRET}, "finish_reason": reason}]
    return {"id": name, "object": "chat.completion.chunk", "created": EPOCH, "model": "m", "choices": choices}


def sse(*events):
    return ": comment\n\n" + "".join(
        f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n" for event in events
    )


FAILURE = {"type": "invalid_request_error", "message": SECRET}
CUT, DONE = "output_cap", "natural"
NESTED_SPANS = [
    ("outer", None, gen_ai("stop")),
    ("inner", "outer", gen_ai("length")),
    ("lookup", "outer", {"db.system": "x"}),
]

# name: (format, text, causes)
LOGS = {
    "decisions": (
        "decision_record",
        jsonl({"route": "r", "finish_reason": reason, "prompt": SECRET} for reason in ("length", "stop")),
        [CUT, DONE],
    ),
    "chat": (
        "response",
        jsonl([chat("chat-a", "length"), chat("chat-b", "stop", "content_filter")]),
        [CUT, DONE, "restricted"],
    ),
    "responses": (
        "response",
        jsonl(
            [
                responses("resp_a", "incomplete", incomplete_details={"reason": "max_output_tokens"}),
                responses("resp_b", "in_progress"),
                responses("resp_b", "completed", output=[{"type": "function_call", "arguments": SECRET}]),
            ]
        ),
        [CUT, "tool_call"],
    ),
    "anthropic": ("response", jsonl([message("msg_a", "max_tokens"), message("msg_b", "pause_turn")]), [CUT, "paused"]),
    "gemini": (
        "response",
        jsonl(
            [
                gemini("MAX_TOKENS"),
                gemini("STOP", {"functionCall": {"name": "f"}}),
                {"promptFeedback": {"blockReason": "OTHER"}},
            ]
        ),
        [CUT, "tool_call", "restricted"],
    ),
    "converse": ("response", jsonl([converse("max_tokens"), converse("guardrail_intervened")]), [CUT, "restricted"]),
    "keyed_by_name": (
        "response",
        json.dumps({"draft": chat("chat-a", "length"), "final": chat("chat-b", "stop")}),
        [CUT, DONE],
    ),
    "before_and_after_a_rewrite": (
        "response",
        jsonl([{"response": chat("chat-a", "length"), "raw": message("chat-a", "max_tokens")}]),
        [CUT],
    ),
    "ollama_stream": (
        "response",
        jsonl(
            {"model": "m", "created_at": TIME, "response": SECRET, **end}
            for end in ({"done": False}, {"done": True, "done_reason": "length"})
        ),
        [CUT],
    ),
    "wrapped": ("response", jsonl([{"route": "r", "question": SECRET, "response": chat("chat-a", "length")}]), [CUT]),
    "openai_batch": (
        "batch",
        jsonl(
            [
                {"custom_id": "a", "response": {"status_code": 200, "body": chat("chat-a", "length")}, "error": None},
                {"custom_id": "b", "response": {"status_code": 400, "body": {"error": FAILURE}}, "error": None},
                {"custom_id": "c", "response": None, "error": {"code": "batch_expired", "message": SECRET}},
            ]
        ),
        [CUT, "rejected", "unavailable"],
    ),
    "anthropic_batch": (
        "batch",
        jsonl(
            [
                {"custom_id": "a", "result": {"type": "succeeded", "message": message("msg_a", "max_tokens")}},
                {"custom_id": "b", "result": {"type": "errored", "error": {"type": "error", "error": FAILURE}}},
                {"custom_id": "c", "result": {"type": "expired"}},
            ]
        ),
        [CUT, "rejected", "unavailable"],
    ),
    "vertex_batch": (
        "batch",
        jsonl(
            [
                {
                    "processed_time": TIME,
                    "request": {"contents": SECRET},
                    "status": "",
                    "response": gemini("MAX_TOKENS"),
                },
                {
                    "processed_time": TIME,
                    "request": {"contents": SECRET},
                    "status": f"Failed on {SECRET}",
                    "response": {},
                },
            ]
        ),
        [CUT, "unavailable"],
    ),
    "litellm": (
        "litellm",
        jsonl(
            [
                litellm("call-a", chat("chat-a", "length"), response_cost=0),
                litellm("call-b", rewritten("chat-b", "MALFORMED_FUNCTION_CALL"), response_cost=0),
                litellm("call-c", {}, response_cost=0, call_type="aembedding"),
            ]
        ),
        [CUT, "malformed"],
    ),
    "spend_logs": (
        "litellm",
        jsonl([litellm("call-a", json.dumps(chat("chat-a", "length")), spend=0), litellm("call-b", "{}", spend=0)]),
        [CUT, "not_logged"],
    ),
    "langfuse": (
        "langfuse",
        json.dumps(
            [
                observation("obs-a", "GENERATION", json.dumps(chat("chat-a", "length"))),
                observation("obs-b", "SPAN", chat("chat-a", "length")),
                observation("obs-c", "GENERATION", SECRET),
            ]
        ),
        [CUT, "not_logged"],
    ),
    "langfuse_blob": (
        "langfuse",
        jsonl(
            [
                {
                    "id": "obs-a",
                    "trace_id": "t",
                    "type": "GENERATION",
                    "start_time": TIME,
                    "provided_model_name": "m",
                    "output": json.dumps(message("msg_a", "max_tokens")),
                }
            ]
        ),
        [CUT],
    ),
    "otlp_lines": ("otlp", jsonl(otlp(span) for span in NESTED_SPANS), [CUT]),
    "otlp_document": ("otlp", json.dumps(otlp(*NESTED_SPANS), indent=2), [CUT]),
    "flat_spans": ("spans", jsonl(flat_span(*span) for span in NESTED_SPANS), [CUT]),
    "phoenix": (
        "spans",
        jsonl(
            [
                {
                    "name": "llm",
                    "span_kind": "LLM",
                    "start_time": TIME,
                    "context.span_id": "s",
                    "context.trace_id": "t",
                    "attributes.llm.model_name": "m",
                    "attributes.output.value": json.dumps(chat("chat-a", "length")),
                }
            ]
        ),
        [CUT],
    ),
    "bedrock_log": (
        "bedrock_log",
        jsonl(
            [
                invocation("call-a", "Converse", converse("max_tokens")),
                invocation("call-b", "InvokeModel", message("msg_b", "end_turn")),
                invocation(
                    "call-c",
                    "InvokeModelWithResponseStream",
                    [*anthropic_events("msg_c", "end_turn"), {"amazon-bedrock-guardrailAction": "INTERVENED"}],
                ),
                invocation("call-d", "InvokeModelWithResponseStream", anthropic_events("msg_d", None)),
            ]
        ),
        [CUT, DONE, "restricted", "stream_dropped"],
    ),
    "openrouter": (
        "openrouter",
        "generation_id,created_at,tokens_prompt,tokens_completion,model_permaslug,cancelled,streamed,finish_reason_raw,finish_reason_normalized\n"
        "gen-a,2026-09-01 10:00:00,11,7,m,false,true,MAX_TOKENS,length\n"
        "gen-b,2026-09-01 10:00:00,11,7,m,true,true,,\n"
        "gen-c,2026-09-01 10:00:00,11,7,m,false,true,,\n",
        [CUT, "aborted", "not_logged"],
    ),
    "anthropic_stream": (
        "stream",
        sse(*anthropic_events("msg_a", "max_tokens"), *anthropic_events("msg_b", None)),
        [CUT, "stream_dropped"],
    ),
    "openai_stream": (
        "stream",
        sse(
            chunk("chat-a"),
            chunk("chat-a", "length"),
            chunk("chat-a"),
            "[DONE]",
            chunk("chat-b"),
            chunk("chat-b", "stop"),
            {"error": FAILURE},
        ),
        [CUT, "stream_dropped"],
    ),
    "stream_with_bare_returns": ("stream", sse(chunk("chat-a"), chunk("chat-a", "length")).replace("\n", "\r"), [CUT]),
    "interleaved_events": (
        "stream",
        jsonl([chunk("chat-a"), chunk("chat-b"), chunk("chat-b", "stop"), chunk("chat-a", "length")]),
        [CUT, DONE],
    ),
    "gemini_stream": ("stream", sse(gemini(None), gemini("MAX_TOKENS"), gemini(None)), [CUT, "stream_dropped"]),
}
