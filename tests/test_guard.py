"""The guard on whole responses: the makers' own objects, and the same answers as the audit."""

import contextlib
import enum
import hashlib
import io
import json
import re
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
import pytest
from anthropic.types import Message
from google.genai.types import FinishReason, GenerateContentResponse
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from support import REFERENCE, ROOT, SECRET, needs_reference, pick, read_jsonl, records, write

from audit import IncompleteGeneration, decision_record, normalize, require_complete
from audit.endings.bodies import read_body
from audit.endings.live import choices_in

FUNCTION = {"name": "f", "arguments": SECRET}
SHELL = {"type": "shell_call", "id": "s", "call_id": "c", "status": "completed", "action": {"commands": [SECRET]}}
SHELL_OUTPUT = {"type": "shell_call_output", "id": "o", "call_id": "c", "status": "completed", "output": []}
SEARCH = {"type": "tool_search_call", "id": "t", "arguments": {}, "status": "completed"}


def chat(*reasons, usage=None, choice=None, **message):
    choices = [
        {"index": index, "finish_reason": reason, "message": {"role": "assistant", "content": SECRET, **message}}
        | (choice or {})
        for index, reason in enumerate(reasons)
    ]
    usage = {"prompt_tokens": 10, "completion_tokens": 7, "total_tokens": 17, **(usage or {})}
    return {
        "id": "chatcmpl-a",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": choices,
        "usage": usage,
    }


def responses(*output, status="completed", **rest):
    return {
        "id": "resp_a", "object": "response", "created_at": 1, "completed_at": 3, "model": "m", "status": status,
        "output": list(output), "max_output_tokens": 64, "parallel_tool_calls": True, "tool_choice": "auto",
        "tools": [], **rest,
    }  # fmt: skip


def said(**part):
    return {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}


def claude(reason, output=7):
    return {
        "id": "msg_a", "type": "message", "role": "assistant", "model": "m", "stop_reason": reason,
        "content": [{"type": "text", "text": SECRET}],
        "usage": {"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": output},
    }  # fmt: skip


def gemini(reason, **part):
    return {
        "responseId": "g", "modelVersion": "m",
        "candidates": [{"finishReason": reason, "content": {"role": "model", "parts": [part or {"text": SECRET}]}}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 7, "thoughtsTokenCount": 3},
    }  # fmt: skip


def converse(reason):
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": SECRET}]}}, "stopReason": reason,
        "usage": {"inputTokens": 10, "cacheReadInputTokens": 2, "outputTokens": 7}, "metrics": {"latencyMs": 80},
    }  # fmt: skip


TEXT = said(type="output_text", text=SECRET, annotations=[])
THINKING = {"completion_tokens_details": {"reasoning_tokens": 5}}
CASES = [
    (ChatCompletion, chat("stop"), "natural"),
    (ChatCompletion, chat("length"), "output_cap"),
    (ChatCompletion, chat("stop", content=None, refusal=SECRET), "restricted"),
    (ChatCompletion, chat("stop", tool_calls=[{"id": "c", "type": "function", "function": FUNCTION}]), "tool_call"),
    (ChatCompletion, chat("stop", function_call=FUNCTION), "tool_call"),
    (ChatCompletion, chat("length", choice={"native_finish_reason": "stop"}), "output_cap"),
    (ChatCompletion, chat("stop", choice={"error": {"code": 502, "message": SECRET}}), "stream_dropped"),
    (ChatCompletion, chat("stop", usage=THINKING), "natural"),
    (ChatCompletion, chat("stop", usage={**THINKING, "total_tokens": 22}), "natural"),
    (Response, responses(TEXT), "natural"),
    (Response, responses(said(type="refusal", refusal=SECRET)), "restricted"),
    (Response, responses({"type": "function_call", "call_id": "c", **FUNCTION}), "tool_call"),
    (Response, responses({**SEARCH, "execution": "client"}), "tool_call"),
    (Response, responses({**SEARCH, "execution": "server"}, TEXT), "natural"),
    (Response, responses(SHELL), "tool_call"),
    (Response, responses(SHELL, SHELL_OUTPUT, TEXT), "natural"),
    (Response, responses(SHELL, SHELL_OUTPUT, {**SHELL, "call_id": "d"}), "tool_call"),
    (Response, responses(status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "output_cap"),
    (Response, responses(status="failed", error={"code": "server_error", "message": SECRET}), "unavailable"),
    (Response, responses(status="failed", error={"code": "invalid_prompt", "message": SECRET}), "rejected"),
    (Response, responses(status="in_progress"), "not_logged"),
    (Message, claude("end_turn"), "natural"),
    (Message, claude("refusal"), "restricted"),
    (Message, claude("pause_turn"), "paused"),
    (Message, claude("model_context_window_exceeded"), "context_window"),
    (Message, claude("model_context_window_exceeded", output=0), "rejected"),
    (Message, claude(None), "not_logged"),
    (GenerateContentResponse, gemini("STOP"), "natural"),
    (GenerateContentResponse, gemini("MAX_TOKENS"), "output_cap"),
    (GenerateContentResponse, gemini("STOP", functionCall={"name": "f", "args": {"a": SECRET}}), "tool_call"),
    (GenerateContentResponse, {"promptFeedback": {"blockReason": "OTHER"}}, "restricted"),
    (None, {"prompt_feedback": {"block_reason": 2}}, "restricted"),
    (None, gemini(2), "output_cap"),
    (None, converse("end_turn"), "natural"),
    (None, converse("guardrail_intervened"), "restricted"),
    (None, chat({"type": "length", "length": 7}), "output_cap"),
    (None, chat(SECRET * 9), "unmapped"),
    (None, {"model": "m", "done": True, "done_reason": "length", "eval_count": 7, "response": SECRET}, "output_cap"),
    (None, {"id": "c", "finish_reason": "MAX_TOKENS", "message": {"role": "assistant"}}, "output_cap"),
    (None, {"type": "error", "error": {"type": "overloaded_error", "message": SECRET}}, "unavailable"),
    (None, {"object": "error", "type": "BadRequestError", "code": 400, "message": SECRET}, "rejected"),
    (None, {"error": {"code": f"no such word: {SECRET}"}}, "unavailable"),
    (None, {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": SECRET}}, "rejected"),
    *((None, {"error": {"code": code, "message": SECRET}}, "rejected") for code in (3, 5, 9, 11)),
    *((None, {"error": {"code": code, "message": SECRET}}, "unavailable") for code in (8, 13, 14)),
]


@pytest.mark.parametrize(("maker", "body", "cause"), CASES)
def test_a_whole_response(maker, body, cause):
    forms = [body, *((made := maker.model_validate(body), made.model_dump()) if maker else ())]
    for response in forms:
        assert normalize(response).cause == cause
        assert require_complete(response, accept=cause) == normalize(response)
        assert decision_record(response, timestamp=1) == decision_record(body, timestamp=1)
        if cause != "natural":
            with pytest.raises(IncompleteGeneration) as raised:
                require_complete(response)
            assert SECRET not in f"{raised.value} {raised.value!r}"


def assert_the_audit_agrees(bodies):
    # A route of its own keeps each line from being taken for a copy.
    wrapped = [{"route": f"r{number}", "response": body} for number, body in enumerate(bodies)]
    wrapped = [row | {"request_id": row["route"]} for row in wrapped]
    rows = records(write("bodies.jsonl", wrapped), "--input-format", "response")
    audited = {(row["route_id"], row["choice"]): row for row in rows}
    logged = write("records.jsonl", [decision_record(row["response"], request_id=row["route"]) for row in wrapped])
    assert SECRET not in logged.read_text()
    read_back = {row["request_id"]: row for row in records(logged)}
    for number, body in enumerate(bodies):
        causes = set()
        for fields, choice in zip(choices_in(body), read_body(body).choices, strict=True):
            row = audited.pop((f"r{number}", choice.choice))
            expected = {name: value for name, value in fields.items() if name not in ("request_id", "choice")}
            expected["native_reason"] = None if fields["native_reason"] is None else str(fields["native_reason"])
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.5), number
            causes.add(row["cause"])
        ending, record = normalize(body), read_back[f"r{number}"]
        assert ending.cause in causes, number
        assert (record["cause"], record["normalized_state"]) == (ending.cause, ending.state), number
    assert audited == {}


def test_the_audit_agrees():
    dumped = [maker.model_validate(body).model_dump(mode="json") for maker, body, _ in CASES if maker]
    assert_the_audit_agrees([*(body for _, body, _ in CASES), *dumped, chat("stop", "length")])


@needs_reference
def test_the_audit_agrees_on_public_logs():
    folders = ("openai_chat", "openai_responses", "anthropic_message", "gemini_response", "bedrock_converse")
    bodies = [body for name in folders for path in (REFERENCE / "corpus" / name).iterdir() for body in read_jsonl(path)]
    bodies += [
        row["response"] for path in REFERENCE.glob("corpus/wrapped_response/*.jsonl") for row in read_jsonl(path)
    ]
    assert len(bodies) > 2000
    assert_the_audit_agrees(bodies)


def test_reasoning_is_counted_once():
    assert [read_body(chat("stop", usage={**THINKING, "total_tokens": total})).output for total in (17, 22)] == [7, 12]


def test_the_worst_choice_decides():
    assert normalize(chat("stop", "content_filter", "length")).cause == "restricted"
    record = decision_record(chat("stop", "length"))
    assert (record["choice"], record["native_reason"], "output_units" in record) == (1, "length", False)
    with pytest.raises(IncompleteGeneration, match="tool_calls"):
        require_complete(chat("length", "tool_calls"), accept="length")


def test_enums_and_numbers():
    provider = enum.Enum("Provider", ["GEMINI"]).GEMINI
    for accept in (FinishReason.MAX_TOKENS, [FinishReason.MAX_TOKENS], 2, [1, 2]):
        for reason in (2, FinishReason.MAX_TOKENS, gemini("MAX_TOKENS")):
            assert require_complete(reason, provider, accept).cause == "output_cap"
        with pytest.raises(IncompleteGeneration):
            require_complete(3, provider, accept)
    assert normalize("stop", 7).cause == "natural"
    with pytest.raises(IncompleteGeneration):
        require_complete(gemini("STOP", functionCall={"name": "f"}), accept=FinishReason.STOP)


@pytest.mark.parametrize(
    "other",
    [
        {"type": "message", "role": "user", "content": SECRET},
        {"question": SECRET, "choices": [{"message": "yes"}, "no"]},
        {"candidates": [{"name": "Ada", "content": SECRET}]},
        {"level": "error", "error": {"message": SECRET}},
        {"object": "list", "data": [{"object": "model"}]},
        {"id": "job", "status": "completed", "done": True},
        {"route": "r", "finish_reason": "stop"},
        {"type": "stop"},
    ],
)
def test_other_objects_are_no_responses(other):
    assert read_body(other) is None
    assert normalize(other).cause == "unmapped"
    assert SECRET not in json.dumps(decision_record(other)) + repr(normalize([other]))


def test_chunks_embeddings_and_bad_counts():
    assert read_body({"model": "m", "created_at": "2026-09-01", "done": False}).is_chunk
    assert read_body({"choices": [{"delta": {"content": "a"}, "finish_reason": None}]}).is_chunk
    assert read_body({"object": "list", "model": "m", "data": [], "usage": {"prompt_tokens": 1}}).is_embedding
    assert read_body(claude("end_turn", output="many")).output == "many"


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield value, key
        yield from places(item)


ODD = st.sampled_from(
    [None, True, -1, 10**400, 1e308, float("nan"), "", "²", "\ud800", [], [[]], [1], {}, {"type": {}}]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(CASES), st.data())
def test_no_shape_raises(case, data):
    body = json.loads(json.dumps(case[1]))
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(body))), min_size=1, max_size=4)):
        holder[key] = data.draw(ODD)
    found = read_body(body)
    assert found is None or found.choices
    assert json.loads(json.dumps(decision_record(body), allow_nan=False))["normalized_state"] == normalize(body).state


def test_a_record_takes_the_callers_fields():
    response = converse("max_tokens") | {"ResponseMetadata": {"RequestId": "id", "HTTPHeaders": {"key": SECRET}}}
    record = decision_record(
        response, route="r", model="m", cap=7, user=SECRET, tenant=12, labels={"team": "a"}, cost_usd=Decimal("0.5")
    )
    assert abs(datetime.fromisoformat(record.pop("timestamp")) - datetime.now(UTC)).total_seconds() < 600
    assert record == {
        "request_id": "id", "route_id": "r", "provider_family": "bedrock", "model_alias": "m",
        "native_reason": "max_tokens", "normalized_state": "incomplete_limit", "latency_ms": 80, "input_units": 12,
        "output_units": 7, "max_output_units": 7, "user_key": hashlib.sha256(SECRET.encode()).hexdigest()[:16],
        "cost_usd": 0.5, "labels": {"team": "a", "tenant": "12"},
    }  # fmt: skip
    assert pick(records(write("log.jsonl", [record])), "labels") == [record["labels"]]
    with pytest.raises(TypeError, match="unknown field 'rout'"):
        decision_record(response, rout="r")
    with pytest.raises(TypeError, match="policy_class must be"):
        decision_record(response, policy_class={"prompt": SECRET})


def test_a_record_without_a_response():
    logged = [
        decision_record(None, http_status=HTTPStatus.BAD_REQUEST, error_code=f"too long: {SECRET}"),
        decision_record(None, http_status=429),
        decision_record(None, stream_started=True, bytes_emitted=9),
        decision_record(FinishReason.MAX_TOKENS),
    ]
    log = write("log.jsonl", logged)
    assert SECRET not in log.read_text()
    rows = records(log)
    assert pick(rows, "cause") == ["rejected", "unavailable", "stream_dropped", "output_cap"]
    assert pick(rows, "state") == pick(logged, "normalized_state")


@contextlib.contextmanager
def client_that_gets(payload, kind):
    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(payload.encode())

    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        direct = openai.DefaultHttpxClient(trust_env=False)
        with openai.OpenAI(
            base_url=f"http://127.0.0.1:{server.server_port}", api_key="-", http_client=direct
        ) as client:
            yield client


def test_the_gateway_snippets():
    snippets = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/gateway.md").read_text("utf-8"), re.S)), snippets)

    def answer(body):
        with client_that_gets(json.dumps(body), "application/json") as client:
            return snippets["answer"](client, model="m", messages=[])

    def stream(*steps):
        chunks = [
            chat()
            | {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": end}]}
            for delta, end in (({"role": "assistant"}, None), *steps)
        ]
        with client_that_gets("".join(f"data: {json.dumps(it)}\n\n" for it in chunks), "text/event-stream") as client:
            return "".join(snippets["stream"](client, model="m", messages=[]))

    assert answer(chat("stop")) == SECRET
    with pytest.raises(IncompleteGeneration, match="restricted"):
        answer(chat("stop", content=None, refusal="no"))
    assert stream(({"content": "h"}, None), ({"content": "i"}, "stop")) == "hi"
    for step in (({"content": "h"}, None), ({"content": "h"}, "length"), ({"refusal": "no"}, "stop")):
        with pytest.raises(IncompleteGeneration):
            stream(step)
    log, response = io.StringIO(), Message.model_validate(claude("max_tokens"))
    snippets["handle"](response, log, action_id="a", route="r", attempt=0, cap=7, valid=False)
    assert pick(records(write("log.jsonl", log.getvalue())), "cause", "selected_action") == [("output_cap", "repair")]
