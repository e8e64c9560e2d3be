"""Each maker's body is read, and what only resembles one is not."""

import random

import pytest

from audit.endings.bodies import read_body

COUNTS = {"input_tokens": 9, "output_tokens": 5}
METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 9, "outputTokenCount": 5, "invocationLatency": 70}}


def ai(**metadata):
    return {"type": "ai", "content": "a", "id": "lc_run--1", "response_metadata": metadata, "usage_metadata": COUNTS}


def realtime(status, **details):
    return {"object": "realtime.response", "status": status, "status_details": details, "usage": COUNTS}


# Each has 9 tokens of input and 5 of output.
BODIES = [
    (
        {
            "status": "incomplete",
            "usage": {"total_input_tokens": 9, "total_output_tokens": 3, "total_thought_tokens": 2},
        },
        "incomplete",
    ),
    (realtime("cancelled", reason="turn_detected"), "turn_detected"),
    ({"stopped_eos": False, "stopped_limit": True, "tokens_evaluated": 9, "tokens_predicted": 5}, "limit"),
    ({"stop": True, "stop_type": "word", "tokens_evaluated": 9, "tokens_predicted": 5}, "word"),
    ({"generation": "a", "prompt_token_count": 9, "generation_token_count": 5, "stop_reason": "length"}, "length"),
    (
        {"inputTextTokenCount": 9, "results": [{"outputText": "", "tokenCount": 5, "completionReason": "LENGTH"}]},
        "LENGTH",
    ),
    ({"outputs": [{"text": "a", "stop_reason": "length"}], **METRICS}, "length"),
    ({"generations": [{"text": "a", "finish_reason": "MAX_TOKENS"}], **METRICS}, "MAX_TOKENS"),
    ({"completion": "a", "stop_reason": "max_tokens", **METRICS}, "max_tokens"),
    (
        {
            "prompt": {"tokens": [{}] * 9},
            "completions": [{"data": {"tokens": [{}] * 5}, "finishReason": {"reason": "length"}}],
        },
        "length",
    ),
    (
        {"id": "c", "message": {"role": "assistant"}, "finish_reason": "COMPLETE", "usage": {"tokens": COUNTS}},
        "COMPLETE",
    ),
    (
        ai(finish_reason="incomplete", status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        "max_output_tokens",
    ),
    (ai(stop_reason="max_tokens"), "max_tokens"),
    (ai(stopReason="end_turn"), "end_turn"),
    ({**ai(done=True, done_reason="length"), "type": "AIMessageChunk"}, "length"),
    ({"content": "a", "response_metadata": {"finish_reason": "stop", "usage": COUNTS}}, "stop"),
    (
        {"generations": [[{"text": "a", "generation_info": None, "message": {"kwargs": ai(stop_reason="refusal")}}]]},
        "refusal",
    ),
    (
        {
            "model": "m",
            "choices": [{"message": {"role": "assistant"}, "stop_reason": "max_tokens"}],
            "usage": {**COUNTS, "input_tokens": 2, "input_tokens_cache_read": 7},
        },
        "max_tokens",
    ),
    (
        {"model": "m", "choices": [{"text": "a", "finish_reason": "stop", "stop_reason": 128009}], "usage": COUNTS},
        "stop",
    ),
    ({"role": "assistant", "stopReason": "length", "usage": {"input": 2, "cacheRead": 7, "output": 5}}, "length"),
]


@pytest.mark.parametrize(("value", "reason"), BODIES)
def test_a_body_gives_its_reason_and_counts(value, reason):
    body = read_body(value)
    assert ([choice.reason for choice in body.choices], body.input, body.output) == ([reason], 9, 5)
    assert not body.is_chunk


@pytest.mark.parametrize(
    "value",
    [
        {"type": "message", "role": "assistant", "status": "completed", "id": "msg_1", "content": []},
        {"type": "message", "role": "user", "usage": COUNTS},
        {"content": "a", "additional_kwargs": {}, "response_metadata": {}},
        {"type": "ai", "content": "an example in a prompt", "response_metadata": {}},
        {**ai(model_name="m"), "type": "tool"},
        {"status": "completed", "model": "m", "usage": {"total_input_tokens": 9}},
        {"outputs": [{"text": "a"}], "results": [1], "generations": [[]], "stop": ["\n"]},
    ],
)
def test_a_lookalike_is_no_body(value):
    assert read_body(value) is None


def test_langchain_gives_the_providers_id_and_error():
    assert [read_body(ai(**it)).id for it in ({"id": "chatcmpl-1"}, {"id": "run-1"}, {})] == ["chatcmpl-1", None, None]
    failed = read_body(ai(status_code=429, body={"error": {"code": "slow_down"}}))
    assert failed.error == {"code": "slow_down", "status_code": 429}


def test_each_generation_is_a_choice():
    generations = [{"generation_info": {"finish_reason": it}, "message": ai()} for it in ("stop", "length")]
    body = read_body({"generations": [generations]})
    assert ([(it.choice, it.reason) for it in body.choices], body.output) == ([(0, "stop"), (1, "length")], 5)


def test_hints_caps_and_costs():
    blocked = {"completion": "", "stop_reason": "end_turn", "amazon-bedrock-guardrailAction": "INTERVENED"}
    assert read_body(blocked).choices[0].hint == "restricted"
    assert read_body({**blocked, "completion": None, "type": "message"}).choices[0].hint == "restricted"
    assert read_body({**ai(finish_reason="STOP"), "tool_calls": [{"name": "f"}]}).choices[0].hint == "tool_call"
    assert read_body({**realtime("completed"), "max_output_tokens": "inf"}).cap is None
    caps = [read_body({"stopped_limit": True, "generation_settings": {"n_predict": n}}).cap for n in (-1, 8)]
    assert caps == [None, 8]
    assert read_body({"object": "chat.completion", "usage": {"cost": 0.5}}).cost == 0.5
    assert read_body({"role": "assistant", "stopReason": "stop", "usage": {"input": 1, "cost": {"total": 2}}}).cost == 2


def test_a_body_with_values_of_any_type_is_read_or_passed_over():
    rng = random.Random(1)

    def spoiled(value):
        if rng.random() < 0.15:
            return rng.choice([None, True, 1.5, "x", [], [[]], [None], {}, {"a": []}])
        if isinstance(value, dict):
            return {key: spoiled(item) for key, item in value.items()}
        return [spoiled(item) for item in value] if isinstance(value, list) else value

    for value, _ in BODIES * 100:
        body = read_body({key: spoiled(item) for key, item in value.items()})
        assert body is None or body.choices
