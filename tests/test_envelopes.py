"""Calls are found wherever they lie, once each, and never in what a person wrote."""

import json
import zipfile

import pytest
from made_up_logs import CUT, DONE, EPOCH, MESSAGES, TIME, chat, flat_span, gen_ai, message, otlp
from support import SECRET, audit, jsonl, pick, records, report, write
from test_project import with_own_queries

from audit.ingest.open import blocks


def run(name, kind, outputs, **more):
    metadata = {"ls_provider": "openai", "ls_model_name": "m", "ls_max_tokens": 7}
    row = {"id": name, "run_type": kind, "name": "r", "start_time": TIME, "trace_id": "t"}
    return row | {"inputs": {"messages": MESSAGES}, "outputs": outputs, "extra": {"metadata": metadata}, **more}


def generations(reason):
    return {"generations": [[{"text": SECRET, "generation_info": {"finish_reason": reason}}]]}


def eval_sample(name, *reasons):
    outputs = [
        {"model": "m", "choices": [{"message": {"content": SECRET}, "stop_reason": reason}]} for reason in reasons
    ]
    events = [
        {"event": "model", "uuid": f"{name}-{i}", "timestamp": TIME, "model": "openai/m", "output": output}
        for i, output in enumerate(outputs)
    ]
    return {"id": name, "input": SECRET, "output": outputs[-1], "events": [{"event": "tool"}, *events]}


def transcript_row(number, kind, content):
    return {"type": kind, "uuid": f"row-{number}", "sessionId": "s", "timestamp": TIME, "message": content}


def opencode_message(name, role, **more):
    info = {"id": name, "role": role, "sessionID": "s", "time": {"created": EPOCH * 1000}, **more}
    return {"info": info, "parts": [{"type": "text", "text": SECRET}]}


def agents_span(name, kind, **more):
    return {"object": "trace.span", "id": name, "started_at": TIME, "span_data": {"type": kind, **more}}


def choice_record(span, reason):
    body = {"kvlistValue": {"values": [{"key": "finish_reason", "value": {"stringValue": reason}}]}}
    record = {"timeUnixNano": f"{EPOCH}000000000", "eventName": "gen_ai.choice", "traceId": "t", "spanId": span}
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [record | {"body": body}]}]}]}


UNENDED = {key: value for key, value in gen_ai("").items() if "finish" not in key}
EVAL_HEADER = {"eval": {"task": "r"}}
EVAL_SAMPLES = [eval_sample("first", "max_tokens", "stop"), eval_sample("second", "stop")]
REPR = (
    "ChatCompletion(id='chatcmpl-1', choices=[Choice(finish_reason='length', index=0, "
    f"message=ChatCompletionMessage(content='{SECRET}', role='assistant'))], model='m', object='chat.completion')"
)

# name: (format, text, causes)
ENVELOPES = {
    "langsmith": (
        "langsmith",
        jsonl(
            [
                run("run-a", "llm", chat("chat-a", "length")),
                run("run-b", "chain", generations("stop"), child_runs=[run("run-c", "llm", generations("stop"))]),
                run("run-d", "llm", None, error=f"ReadError('{SECRET}')", first_token_time=TIME),
            ]
        ),
        [CUT, DONE, "stream_dropped"],
    ),
    "inspect_ai": ("inspect_ai", json.dumps(EVAL_HEADER | {"samples": EVAL_SAMPLES}, indent=1), [CUT, DONE, DONE]),
    "claude_code": (
        "claude_code",
        jsonl(
            [
                transcript_row(1, "user", MESSAGES[0]),
                transcript_row(2, "assistant", message("msg_0123456789abcdef", None)),
                transcript_row(3, "assistant", message("msg_0123456789abcdef", "max_tokens")),
                transcript_row(4, "assistant", message("msg_1", "stop_sequence") | {"model": "<synthetic>"}),
            ]
        ),
        [CUT],
    ),
    "opencode": (
        "opencode",
        json.dumps(
            {
                "info": {"id": "s", "title": SECRET},
                "messages": [
                    opencode_message("msg_a", "user"),
                    opencode_message("msg_b", "assistant", modelID="m", finish="length"),
                    opencode_message("msg_c", "assistant", modelID="m", error={"name": "MessageAbortedError"}),
                ],
            }
        ),
        [CUT, "aborted"],
    ),
    "openai_agents": (
        "openai_agents",
        jsonl([{"data": [agents_span("span_a", "agent"), agents_span("span_b", "generation", input=MESSAGES)]}]),
        ["not_logged"],
    ),
    "otel_log_record": ("otlp", jsonl([choice_record("a", "length")]), [CUT]),
    "otel_span_and_its_log_record": ("otlp", jsonl([otlp(("a", None, UNENDED)), choice_record("a", "length")]), [CUT]),
    "otel_span_event": (
        "spans",
        jsonl(
            [
                flat_span("a", None, UNENDED)
                | {"events": [{"name": "gen_ai.choice", "attributes": {"finish_reason": "length"}}]}
            ]
        ),
        [CUT],
    ),
    "unknown_envelope": (
        "response",
        jsonl(
            [{"job": {"steps": [{"got": {"payload": chat("chat-a", "length")}}, {"got": message("m", "end_turn")}]}}]
        ),
        [CUT, DONE],
    ),
    "json_as_text": ("response", jsonl([{"a": json.dumps({"b": json.dumps(chat("chat-a", "length"))})}]), [CUT]),
    "repr_in_a_line": ("response", f"2026-09-01 10:00:00,123 INFO got {REPR}\n2026-09-01 10:00:01 INFO bye\n", [CUT]),
    "repr_in_a_value": ("response", jsonl([{"got": REPR}, {"got": repr(chat("chat-b", "stop"))}]), [CUT, DONE]),
}


@pytest.mark.parametrize("name", ENVELOPES)
def test_an_envelope(name):
    format, text, causes = ENVELOPES[name]
    log = write("log", text)
    rows, inspected = records(log), report("inspect", log)
    assert sorted(pick(rows, "cause")) == sorted(causes)
    assert pick(inspected["sources"], "format", "unreadable") == [(format, 0)]
    assert SECRET not in json.dumps([rows, inspected])


def test_an_eval_archive():
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps(EVAL_HEADER))
        archive.writestr("summaries.json", json.dumps(EVAL_SAMPLES))
        for sample in EVAL_SAMPLES:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    assert sorted(pick(records("log.eval"), "route_id", "cause")) == [("r", DONE), ("r", DONE), ("r", CUT)]


def test_an_unknown_envelope_gives_the_nearest_usual_names():
    steps = [{"route": "inner", "max_tokens": 7, "got": chat("chat-a", "length")}, {"got": chat("chat-b", "stop")}]
    rows = records(write("log.jsonl", [{"route": "outer", "id": "job-1", "job": {"steps": steps}}]))
    assert pick(rows, "request_id", "route_id", "max_output_units") == [
        ("chat-a", "inner", 7),
        ("chat-b", "outer", None),
    ]


@pytest.mark.parametrize("spelt", [dict, json.dumps, repr, lambda body: f"Why this? {json.dumps(body)}"])
def test_a_body_that_someone_quoted_is_no_call(spelt):
    fake = spelt(chat("chat-fake", "length"))
    real = chat("chat-real", "stop")
    real["choices"][0]["message"] = {"content": fake, "tool_calls": None}
    places = [
        {"prompt": fake},
        {"messages": [{"role": "user", "content": fake}]},
        {"messages": [{"role": "assistant", "content": [{"type": "text", "text": fake}]}]},
        {"turns": [{"role": "tool", "result": fake}]},
        {"step": {"arguments": fake}},
    ]
    log = write("log.jsonl", [*places, *({**place, "response": real | {"id": i}} for i, place in enumerate(places))])
    found = report("records", log)
    assert pick(found["records"], "cause") == [DONE] * len(places)
    assert found["coverage"]["skipped"] == len(places)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_page_too_large_to_parse_whole(indent, monkeypatch):
    monkeypatch.setattr(blocks, "LARGEST_WHOLE", 1 << 16)
    rows = [chat(f"chat-{i}", "stop" if i % 10 else "length") for i in range(2000)]
    found = report("baseline", write("page.json", json.dumps({"route": "r", "data": rows, "next": 2}, indent=indent)))
    assert pick(found["routes"], "route_id", "generations", "truncated") == [("r", 2000, 200)]
    assert found["coverage"]["read"] == 2000


OWN_FORMAT = """\
-- Acme's gateway.
--
-- signs: acme_version+upstream
-- body: upstream
-- reads route_id: feature
-- uses seconds: took
select * replace ((seconds::double * 1000)::varchar as latency_ms) from raw
"""
OWN_ROW = {"acme_version": 1, "feature": "search", "took": 1.5, "upstream": chat("chat-a", "length")}


def test_a_new_envelope_is_one_file():
    log = write("log.jsonl", [OWN_ROW])
    assert "search" not in audit("records", log).out
    rows = json.loads(with_own_queries({"formats/acme.sql": OWN_FORMAT})("records", log).stdout)["records"]
    assert pick(rows, "route_id", "latency_ms", "cause") == [("search", 1500, CUT)]


@pytest.mark.parametrize(
    ("right", "wrong"), [("reads route_id", "rout_id"), ("as latency_ms", "latncy_ms"), ("(seconds", "secnds")]
)
def test_a_misspelt_column_is_named(right, wrong):
    text = OWN_FORMAT.replace(right, right.replace(right.split()[-1].lstrip("("), wrong))
    result = with_own_queries({"formats/acme.sql": text})("records", write("log.jsonl", [OWN_ROW]))
    assert result.returncode == 2
    assert "queries/formats/acme.sql" in result.stderr
    assert wrong in result.stderr
