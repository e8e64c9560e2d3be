"""Events are folded into the responses that they belong to."""

import base64
import json

import pytest
from support import pick, records, write

from audit.ingest.load.general.streams import Streams, fold, is_stream_event

DONE = {"type": "done"}
ERROR = {"error": {"code": "overloaded", "message": "secret"}}
METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 9, "outputTokenCount": 5, "invocationLatency": 70}}
COMMENT = {"id": "", "model": "", "choices": [{"finish_reason": None, "content_filter_offsets": {}}]}
BLOCKED = {"promptFeedback": {"blockReason": "SAFETY"}}


def chunk(name, reason=None, **delta):
    return {"id": name, "choices": [{"delta": delta, "finish_reason": reason}]}


def gemini(reason=None, output=None, **fields):
    candidate = {"content": {"parts": [{"text": "a"}]}, "finishReason": reason}
    return {"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": output}, **fields}


def ollama(reason=None):
    return {"model": "m", "created_at": "2026-09-01", "response": "a", "done": bool(reason), "done_reason": reason}


def response(kind, name, status, **fields):
    return {"type": f"response.{kind}", "response": {"id": name, "status": status, **fields}}


def interaction(kind, status):
    return {"event_type": f"interaction.{kind}", "interaction": {"id": "v1_a", "status": status}}


def converse(reason):
    usage = {"metadata": {"usage": {"inputTokens": 9, "outputTokens": 5}}}
    return [{"messageStart": {"role": "assistant"}}, {"messageStop": {"stopReason": reason}}, usage]


def folded(values, is_sse=False):
    streams = Streams()
    left = [place for place, value in enumerate(values) if not streams.feed(value, place, is_sse=is_sse)]
    return streams.close(), left


@pytest.mark.parametrize("is_sse", [False, True])
@pytest.mark.parametrize(
    ("values", "endings"),
    [
        ([chunk("a"), chunk("b"), chunk("a", "length"), DONE, chunk("b")], [(0, "length", True), (1, None, False)]),
        ([chunk(""), chunk("", "stop"), DONE, chunk("")], [(0, "stop", True), (3, None, False)]),
        ([COMMENT, chunk("a"), COMMENT, chunk("a", "stop"), COMMENT, DONE, DONE], [(1, "stop", True)]),
        ([chunk("a", "length"), ERROR], [(0, "length", False)]),
        ([ollama(), ollama("length"), ollama()], [(0, "length", True), (2, None, False)]),
        ([{"content": "a", "stop": False}, {"stop": True, "stop_type": "limit"}], [(0, "limit", True)]),
        ([gemini(), gemini("MAX_TOKENS"), gemini(), gemini()], [(0, "MAX_TOKENS", True), (2, None, False)]),
        ([*converse("max_tokens"), *converse("end_turn")], [(0, "max_tokens", True), (3, "end_turn", True)]),
        ([interaction("created", "in_progress"), interaction("completed", "incomplete")], [(0, "incomplete", True)]),
        (
            [
                response("created", "a", "in_progress"),
                response("created", "b", "in_progress"),
                response("done", "a", "cancelled", status_details={"reason": "turn_detected"}),
            ],
            [(0, "turn_detected", True), (1, None, False)],
        ),
    ],
)
def test_events_are_folded_into_responses(values, endings, is_sse):
    responses, left = folded(values, is_sse)
    assert [(it.context, it.body.choices[0].reason, it.stream_finished) for it in responses] == endings
    assert left == []


def test_whole_bodies_are_left_alone():
    whole = {"id": "b", "choices": [{"message": {"role": "assistant"}, "finish_reason": "stop"}]}
    values = [
        ERROR,
        whole,
        ollama("stop"),
        gemini("STOP"),
        BLOCKED,
        {"type": "message_start", "message": {"role": "user"}},
    ]
    assert not any(map(is_stream_event, values))
    assert folded(values) == ([], list(range(len(values))))
    assert folded([chunk("a"), whole, ERROR])[1] == [1, 2]


def test_a_lone_gemini_body_with_no_reason_is_no_stream():
    responses, _ = folded([gemini(responseId="a"), gemini(responseId="b"), gemini(responseId="b")])
    assert [it.stream_started for it in responses] == [False, True]


def test_gemini_may_give_a_reason_on_every_chunk_and_a_blocked_prompt_stands_alone():
    responses, _ = folded([gemini("STOP", 1), gemini("MAX_TOKENS", 2), BLOCKED, gemini("STOP", 1)], is_sse=True)
    assert [it.body.choices[0].reason for it in responses] == ["MAX_TOKENS", "SAFETY", "STOP"]


def test_anthropics_placeholder_is_no_count_and_no_text_is_kept():
    usage = {"input_tokens": 2, "cache_read_input_tokens": 7, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"id": "a", "usage": usage}},
        {"type": "content_block_delta", "delta": {"text": "secret é"}},
    ]
    last = {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"input_tokens": 2, "output_tokens": 5},
    }
    failed, whole = fold([*events, {"type": "error", **ERROR}]), fold([*events, last])
    assert (failed.body.output, failed.bytes_emitted, failed.body.choices[0].hint) == (None, 9, "errored")
    assert "secret" not in repr(failed)
    assert (whole.body.input, whole.body.output) == (9, 5)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_bedrocks_own_keys_are_read_on_any_models_events(is_wrapped):
    last = {"generation": "", "stop_reason": "stop", "amazon-bedrock-guardrailAction": "INTERVENED", **METRICS}
    events = [{"generation": "ab", "stop_reason": None}, last]
    if is_wrapped:
        events = [{"chunk": {"bytes": base64.b64encode(json.dumps(it).encode()).decode()}} for it in events]
    one = fold(events)
    assert (one.body.choices[0].hint, one.body.output, one.body.latency, one.bytes_emitted) == ("restricted", 5, 70, 2)
    assert [it.body for it in folded(events)[0]] == [one.body]
    assert fold([{"a": 1}]) is None


def test_a_tool_call_of_ollama_is_no_whole_answer():
    asks = {"message": {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}}
    rows = [ollama("stop") | asks, ollama() | asks, ollama("stop"), ollama("stop"), ollama("length") | asks]
    assert pick(records(write("log.jsonl", rows)), "cause") == ["tool_call", "tool_call", "natural", "output_cap"]
