"""What SDKs, agents and gateways write around a reason, and in place of one."""

import base64
import json
from datetime import datetime

import pytest
from made_up_logs import EPOCH, MESSAGES, TIME, anthropic_events, chat, chunk, flat_span, gen_ai, sse
from support import SECRET, call, jsonl, pick, records, report, write

from audit import decision_record
from audit.ingest.load import loader

CAP, DONE, DROPPED, NO_REASON = "output_cap", "natural", "stream_dropped", "not_logged"


def flat(**fields):
    return {"model": "m", "prompt": SECRET, **fields}


def text_chunks(name, reason, created=EPOCH):
    head = {"id": name, "object": "text_completion", "created": created, "model": "m"}
    return [head | {"choices": [{"text": SECRET, "finish_reason": it}]} for it in ("", "", reason)]


def vercel_step(name, reason):
    response = {"id": name, "modelId": "m", "timestamp": TIME}
    return {"finishReason": reason, "usage": {"outputTokens": 7}, "response": response, "text": SECRET}


def vercel_parts(*reasons):
    opening = [{"type": "start-step", "request": {}}, {"type": "text-delta", "id": "0", "text": SECRET}]
    ends = [{"type": "finish-step", **vercel_step(None, reason)} for reason in reasons]
    summary = {"type": "finish", "finishReason": reasons[-1], "totalUsage": {"outputTokens": 99}} if reasons else {}
    return [{"type": "start"}, *(part for end in ends for part in (*opening, end)), *([summary] if ends else opening)]


def pydantic(reason, state="complete"):
    parts = [{"content": SECRET, "part_kind": "text"}]
    head = {"kind": "response", "parts": parts, "model_name": "m", "usage": {"output_tokens": 7}, "state": state}
    return head | {"finish_reason": reason}


def codex(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def codex_usage(name, total):
    usage = {"output_tokens": 7}
    info = {"total_token_usage": {"output_tokens": total}, "last_token_usage": usage}
    return [
        codex("token_usage_record", response_id=name, usage=usage),
        codex("event_msg", type="token_count", info=info),
    ]


def codex_error(message):
    return codex("event_msg", type="task_complete", last_agent_message=SECRET, error={"message": message})


def gemini_cli(event, **attributes):
    usual = {"installation.id": "i", "event.name": event, "event.timestamp": TIME, "response_text": SECRET}
    return {"_body": SECRET, "attributes": usual | attributes}


def har(text, url="https://host/v1/chat/completions", **content):
    request = {"method": "POST", "url": f"{url}?key={SECRET}", "postData": {"text": json.dumps(flat())}}
    return {
        "startedDateTime": TIME,
        "request": request,
        "response": {"status": 200, "content": {"text": text, **content}},
    }


def spring(reason):
    result = {"metadata": {"finishReason": reason}, "output": {"text": SECRET}}
    return {"result": result, "results": [result], "metadata": {"id": "", "usage": {"completionTokens": 7}}}


def span(name, **attributes):
    usual = {key: value for key, value in gen_ai("").items() if "finish" not in key}
    return flat_span(name, None, usual | attributes)


def fetch(name, time, *reasons):
    attributes = {"gen_ai.operation.name": "fetch_response", "gen_ai.response.id": f"resp_{'1' * 20}"}
    found = flat_span(
        name, None, attributes | {"gen_ai.response.finish_reasons": reasons or None, "agent.name": "poll"}
    )
    return found | {"start_time": time, "end_time": time}


INCOMPLETE = "stream disconnected before completion: Incomplete response returned, reason: max_output_tokens"
EARLIER = {"start_time": "2026-09-01T09:00:00Z", "end_time": "2026-09-01T09:00:01Z"}
TRACE = {"trace": {"spans": [flat_span("a", None, gen_ai("length")), flat_span("b", None, gen_ai("stop")) | EARLIER]}}
# name: (rows, each call's cause and output tokens)
PROGRAMS = {
    "pascal_case": (
        [{"ID": "a", "Choices": [{"FinishReason": "length", "Text": SECRET}], "Usage": {"CompletionTokens": 7}}],
        [(CAP, 7)],
    ),
    "camel_case": (
        [{"object": "chat.completion", "choices": [{"finishReason": "length"}], "usage": {"completionTokens": 7}}],
        [(CAP, 7)],
    ),
    "dotnet": (
        [{"FinishReason": 1, "ContentTokenLogProbabilities": [], "Content": SECRET, "Usage": {"OutputTokenCount": 7}}],
        [(CAP, 7)],
    ),
    "spring_ai": ([spring("LENGTH"), spring("STOP")], [(CAP, 7), (DONE, 7)]),
    "flat_gen_ai": (
        [gen_ai("length"), {key.replace(".", "_"): value for key, value in gen_ai("stop").items()}],
        [(CAP, 7), (DONE, 7)],
    ),
    "several_reasons": (
        [
            flat(finish_reason=it, output_tokens=7)
            for it in ("stop,length", ["length", "stop"], "stop length", "Max Tokens")
        ],
        [(DONE, None), (CAP, None)] * 3 + [(CAP, 7)],
    ),
    "flags": (
        [
            flat(is_truncated=True),
            flat(truncated="false"),
            flat(hitMaxTokens=1),
            flat(truncated=False, error="timeout"),
        ],
        [(CAP, None), (DONE, None), (CAP, None), ("unavailable", None)],
    ),
    "flags_that_are_no_reasons": (
        [flat(finish_reason="stop", truncated=True), {"tool": "ls", "truncated": True}, {"job": 1, "finish": "stop"}],
        [(DONE, None)],
    ),
    "finish": (
        [{"finish": "length", "output_tokens": 7}, flat(finish=TIME, output_tokens=7)],
        [(CAP, 7), (NO_REASON, 7)],
    ),
    "length_errors": (
        [
            flat(error=f"LengthFinishReasonError: {SECRET} CompletionUsage(completion_tokens=7, prompt_tokens=9)"),
            flat(error={"message": "The output is incomplete due to a max_tokens length limit."}),
            flat(finish_reason="error", error_message=INCOMPLETE),
            {"level": "error", "exc_info": f"Traceback {SECRET}\nopenai.LengthFinishReasonError: Could not parse"},
            span("a") | {"status": {"code": "ERROR", "message": "OutputTokenLimitExceeded: no more"}},
            flat(error="Invalid 'max_output_tokens': integer below minimum value", status_code=400),
        ],
        [(CAP, 7), (CAP, None), (CAP, None), (CAP, None), (CAP, 7), ("rejected", None)],
    ),
    "length_errors_under_other_keys": (
        [
            flat(failure={"class": "openai.LengthFinishReasonError"}),
            {"level": "error", "message": "Failed: Could not parse response content as the length limit was reached"},
            flat(response="LengthFinishReasonError is raised when a response is truncated"),
        ],
        [(CAP, None)] * 2,
    ),
    "chunks_as_rows": (
        [
            flat(id=f"chatcmpl-{number:020}", ts=EPOCH + i, finish_reason=reason)
            for i, (number, reason) in enumerate([(1, ""), (1, None), (1, "length"), (2, ""), (2, "")])
        ],
        [(CAP, None), (NO_REASON, None)],
    ),
    "langchain_chunks": (
        [
            {"type": "AIMessageChunk", "content": SECRET, "id": f"lc_run--{'1' * 20}", "response_metadata": metadata}
            for metadata in ({"model_provider": "openai"}, {"finish_reason": "length"})
        ],
        [(CAP, None)],
    ),
    "blank_ids_and_reasons": (
        [
            *text_chunks("", "length"),
            *text_chunks("", ""),
            *text_chunks("", "stop", EPOCH + 60),
            *text_chunks("a", "length"),
        ],
        [(CAP, None), (DROPPED, None), (DONE, None), (CAP, None)],
    ),
    "one_id_for_every_stream": (
        [chunk("chat"), chunk("chat", "length"), chunk("chat") | {"created": EPOCH + 1}, chunk("chat", "stop")],
        [(CAP, None), (DONE, None)],
    ),
    "a_stream_as_text": (
        [flat(response=sse(chunk(""), chunk("", "length"), "[DONE]")), flat(response=sse(chunk("")))],
        [(CAP, None), (DROPPED, None)],
    ),
    "har": (
        [
            har(sse(*anthropic_events("msg_a", "max_tokens")), "https://host/v1/messages"),
            har(base64.b64encode(json.dumps(chat("chat-a", "stop")).encode()).decode(), encoding="base64"),
            har(None),
            har(json.dumps({"id": "page", "status": "completed"}), "https://host/track"),
        ],
        [(CAP, 7), (DONE, 7), (NO_REASON, None)],
    ),
    "an_http_body": ([{"status_code": 200, "content": json.dumps(chat("chat-a", "length"))}], [(CAP, 7)]),
    "a_stored_span": ([{"span_id": "a", "content": json.dumps(flat_span("a", None, gen_ai("length")))}], [(CAP, 7)]),
    "a_trace_in_a_response": ([{"object": "response", "id": "r", "databricks_output": TRACE}], [(CAP, 7), (DONE, 7)]),
    "a_span_of_several_choices": (
        [
            span("a", **{"gen_ai.completion.0.finish_reason": "stop", "gen_ai.completion.1.finish_reason": "length"}),
            span("b", **{"gen_ai.response.finish_reasons": "length,stop"}) | EARLIER,
        ],
        [(DONE, None), (CAP, None)] * 2,
    ),
    "llm": (
        [{"response_json": {"object": "chat.completion.chunk", "content": SECRET, "finish_reason": "length"}}] * 2,
        [(CAP, None)] * 2,
    ),
    "vercel_result": (
        [vercel_step("b", "length") | {"steps": [vercel_step("a", "tool-calls"), vercel_step("b", "length")]}],
        [("tool_call", 7), (CAP, 7)],
    ),
    "vercel_stream": (
        [*vercel_parts("tool-calls", "length"), *vercel_parts(), *vercel_parts("stop")],
        [("tool_call", 7), (CAP, 7), (DROPPED, None), (DONE, 7)],
    ),
    "vercel_last_parts": ([{"type": "finish", "finishReason": "length"}] * 2, [(CAP, None)] * 2),
    "pydantic_ai": (
        [{"all": [{"kind": "request", "parts": MESSAGES}, pydantic("length"), pydantic(None, "interrupted")]}],
        [(CAP, 7), (DROPPED, 7)],
    ),
    "codex_rollout": (
        [
            *codex_usage("resp_1", 7),
            *codex_usage("resp_2", 14),
            codex_error(INCOMPLETE),
            codex_error("stream disconnected before completion: Transport error"),
        ],
        [(NO_REASON, 7), (CAP, 7), (DROPPED, None)],
    ),
    "codex_exec": (
        [
            {"type": "turn.completed", "usage": {"output_tokens": 900}},
            {"type": "error", "message": INCOMPLETE},
            {"type": "turn.failed", "error": {"message": INCOMPLETE}},
        ],
        [(NO_REASON, None), (CAP, None)],
    ),
    "gemini_cli": (
        [
            gemini_cli("gemini_cli.api_request", model="m"),
            gemini_cli(
                "gemini_cli.api_response",
                model="m",
                finish_reasons=["stop", "length"],
                output_token_count=4,
                thoughts_token_count=3,
            ),
            gemini_cli("gen_ai.client.inference.operation.details", **gen_ai("length")),
            {"dataPoints": [{"attributes": gen_ai("stop"), "value": 1}]},
        ],
        [(CAP, 7)],
    ),
    "gemini_inline_batch": (
        [{"metadata": {"key": "a"}, "error": {"code": 3, "message": SECRET}}],
        [("rejected", None)],
    ),
    "gemini_interaction": ([{"object": "interaction", "status": "incomplete", "provider": "google"}], [(CAP, None)]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_programs_calls(name):
    rows, expected = PROGRAMS[name]
    found = report("records", write("log", rows))
    assert sorted(pick(found["records"], "cause", "output_units"), key=str) == sorted(expected, key=str)
    assert ("unread_reasons" in pick(found["findings"], "id"), SECRET in json.dumps(found)) == (False, False)


def test_they_are_read_alike_late_in_a_large_file(monkeypatch):
    usual = [flat(finish_reason="stop", output_tokens=5, error=None, error_message=None, response="Hello, world")] * 9
    for name, (rows, _) in PROGRAMS.items():
        write(f"logs/{name}", [{"id": f"first-{name}", **usual[0]}, *usual, *rows])
    general = report("records", "logs")
    monkeypatch.setattr(loader, "SAMPLED_ROWS", (5, 5, 5))
    fast = report("records", "logs")
    assert (fast["records"], fast["coverage"]) == (general["records"], general["coverage"])


def test_dspy_marks_a_cache_hit():
    response = (
        f"Response(\n text='{SECRET}',\n finish_reason='length',\n id='resp_{'1' * 20}',\n data=<dict: 3 keys>,\n)"
    )
    entry = flat(response=response, response_model="m", model_type="chat", kwargs={"max_tokens": 7})
    rows = [entry | {"uuid": "first", "usage": {"completion_tokens": 7}}, entry | {"uuid": "second", "usage": {}}]
    found = records(write("history.jsonl", rows))
    assert pick(found, "cause", "max_output_units", "cache_hit") == [(CAP, 7, False), (CAP, 7, True)]
    assert SECRET not in json.dumps(found)


def test_a_flag_can_be_mapped():
    rows = [{"result": {"wasTruncated": i % 2 == 0}, "n": i} for i in range(500)]
    found = records(write("log.jsonl", rows), "--field", "native_reason=result.wasTruncated")
    assert sorted(pick(found, "cause")) == [DONE] * 250 + [CAP] * 250


@pytest.mark.parametrize("at_first", [None, ["queued"]])
def test_a_background_call_gets_the_reason_that_a_later_span_fetches(at_first):
    own = {"gen_ai.response.id": f"resp_{'1' * 20}", "agent.name": "report", "gen_ai.request.max_tokens": 7}
    started = span("a", **own, **{"gen_ai.response.finish_reasons": at_first})
    polls = [fetch("b", "2026-09-01T10:10:00Z"), *(fetch(f"c{i}", f"2026-09-01T1{i}:00:00Z", "length") for i in (1, 2))]
    for name, rows in (("first", [started]), ("later", polls)):
        report("ingest", write(name, rows), "--db", "store.duckdb")
    began = records("first")[0]["timestamp"]
    for inputs in ([write("both", [started, *polls])], ["later", "first"], ["--db", "store.duckdb"]):
        found = pick(records(*inputs), "cause", "route_id", "model_alias", "max_output_units", "timestamp")
        assert found == [(CAP, "report", "m", 7, began)]


@pytest.mark.parametrize("operation", ["chat", "invoke_agent"])
def test_the_spans_that_poll_for_a_background_call_may_lie_under_the_one_that_began_it(operation):
    own = {"gen_ai.response.id": f"resp_{'1' * 20}", "agent.name": "report", "gen_ai.operation.name": operation}
    polls = [fetch(f"c{i}", f"2026-09-01T1{i}:00:00Z", "length") | {"parent_id": "a"} for i in (1, 2)]
    found = records(write("log", [span("a", **own), *polls]))
    assert pick(found, "cause", "route_id", "model_alias") == [(CAP, "report", "m")]


def test_each_choice_of_a_span_counts_though_none_has_a_reason():
    blank = {f"gen_ai.completion.{i}.finish_reason": "" for i in range(2)}
    assert pick(records(write("log", [span("a", **blank)])), "choice", "cause") == [(i, "not_logged") for i in range(2)]


@pytest.mark.parametrize("count", [1, 500])
def test_reasoning_that_only_the_total_shows_is_part_of_the_output(count):
    usage = {"prompt_tokens": 20, "completion_tokens": 424, "total_tokens": 1016}
    xai = {"gen_ai.usage.output_tokens": 424, "gen_ai.usage.reasoning_tokens": 572, "gen_ai.usage.total_tokens": 1007}
    logs = {
        "body": chat(None, "length", model="gemini-2.5-pro", usage=usage),
        "flat": {"model": "gemini-2.5-pro", "finish_reason": "length", **usage},
        "other": chat(None, "length", usage=usage),
        "xai": flat_span(None, None, gen_ai("REASON_MAX_LEN") | xai),
    }
    found = records(*(write(name, jsonl([row] * count)) for name, row in logs.items()))
    expected = {(name, 996, 572) for name in ("body", "flat", "xai")} | {("other", 424, None)}
    assert {*pick(found, "source", "output_units", "reasoning_units")} == expected
    assert decision_record(logs["body"])["output_units"] == 996


def test_times_as_java_javascript_and_excel_print_them():
    spellings = [
        "2026-09-21T16:13:20+02:00[Europe/Paris]", "Mon Sep 21 14:13:20 UTC 2026", "Mon Sep 21 07:13:20 PDT 2026",
        "Sep 21, 2026, 2:13:20\u202fPM", [2026, 9, 21, 14, 13, 20, 0], {"epochSecond": 1_790_000_000, "nano": 0},
        "Mon Sep 21 2026 16:13:20 GMT+0200 (Central European Summer Time)", "9/21/2026, 2:13:20 PM",
        "21/09/2026, 14:13:20", "9/21/2026 14:13:20", 46286.5925926, "2026/09/21 14:13:20",
    ]  # fmt: skip
    found = records(write("log.jsonl", [call(i, timestamp=time) for i, time in enumerate(spellings)]))
    times = {
        row["position"]: row["timestamp"] and datetime.fromisoformat(row["timestamp"]).timestamp() for row in found
    }
    assert times == dict.fromkeys(range(1, len(spellings) + 1), 1_790_000_000)
