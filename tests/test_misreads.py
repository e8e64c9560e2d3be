"""Logs that could be misread in silence, or could leak."""

import gzip
import json
from datetime import timedelta
from pathlib import Path

import pytest
from made_up_logs import chat, message
from support import MONDAY, SECRET, audit, call, findings, jsonl, pick, records, refusal, report, routes, write

from audit import decision_record
from audit.core.models import for_model


def flat(number, **more):
    return {"requestId": f"req-{number}", "route": "chat", "finishReason": "stop", "completionTokens": 9} | more


def wrapped(number, body=None, **more):
    return {"route": "chat", "response": body or chat(f"chatcmpl-{number:020}", "stop")} | more


def realtime(number):
    details = {"status": "incomplete", "status_details": {"reason": "max_output_tokens"}}
    return {"id": f"resp_{number:020}", "object": "realtime.response", **details}


@pytest.mark.parametrize(
    ("usual", "changed"),
    [
        (flat, lambda i: flat(i, nativeFinishReason="max_tokens")),
        (flat, lambda i: flat(i, response=message(f"msg_{i:020}", "max_tokens"))),
        (wrapped, lambda i: wrapped(i, realtime(i))),
        (wrapped, lambda i: wrapped(i, retry=chat(f"chatcmpl-again-{i:014}", "length"))),
        (lambda i: flat(i, note="fine"), lambda i: flat(i, note=json.dumps(chat(f"chatcmpl-{i:020}", "length")))),
    ],
    ids=["a new key", "a body beside a reason", "another body", "a second call", "a body in an old key"],
)
def test_a_deploy_that_changes_the_rows_hides_no_truncation(usual, changed):
    rows = [*map(usual, range(500)), *map(changed, range(500, 550))]
    assert routes(write("log.gz", gzip.compress(jsonl(rows).encode())))["chat"]["truncated"] == 50


@pytest.mark.parametrize(
    ("logged", "kept"),
    [
        ({"name": "g", "system_instruction": SECRET}, "g"),
        ({"modelId": "g", "api_key": SECRET}, "g"),
        ({"api_key": SECRET}, None),
        ([SECRET], None),
        (f"GenerativeModel(model_name='g', system_instruction='{SECRET}')", "g"),
        (f"Client(api_key='{SECRET}', timeout=5)", None),
        (f"Agent(prompt=\"say name='{SECRET}'\", id='g')", "g"),
        (repr({"api_key": SECRET, "name": "g"}), "g"),
        (f"api_key='{SECRET}' model='g'", "g"),
        (f"https://me:{SECRET}@host/v1/g?key={SECRET}", "https://host/v1/g"),
        (f"{SECRET} " * 20, "(long text)"),
        ("GPT-4 (preview)", "GPT-4 (preview)"),
        ("claude-sonnet-4@20250514", "claude-sonnet-4@20250514"),
        ("{tenant}/chat", "{tenant}/chat"),
    ],
)
def test_a_name_is_a_short_scalar(logged, kept):
    (row,) = records(write("log.jsonl", [call(model_alias=logged, provider_family=logged, tenant=logged)]))
    assert (row["model_alias"], row["provider_family"], row["labels"].get("tenant", kept)) == (kept,) * 3


@pytest.mark.parametrize(
    ("logged", "kept"),
    [
        (f"error: could not parse {SECRET}", "error"),
        (f"the user said that {SECRET}", "(a sentence)"),
        (f"refused: {SECRET}", "(a sentence)"),
        (f"ｔｈｅ ｕｓｅｒ ｓａｉｄ ｔｈａｔ {SECRET}", "(a sentence)"),
        ("Max Tokens", "Max Tokens"),
        ("<FinishReason.MAX_TOKENS: 2>", "<FinishReason.MAX_TOKENS: 2>"),
    ],
)
def test_a_sentence_is_no_reason(logged, kept):
    assert pick(records(write("log.jsonl", [call(0, logged)])), "native_reason") == [kept]
    assert decision_record(logged)["native_reason"] == kept


@pytest.mark.parametrize("prompts", [[f"Tell {SECRET} no"], ["hunter", "two", "three"]])
def test_a_prompt_that_is_a_key_is_not_shown(prompts):
    cache = {prompt: chat(f"chatcmpl-{i:020}", "stop") for i, prompt in enumerate(prompts)}
    (source,) = report("inspect", write("cache.json", json.dumps(cache)))["sources"]
    assert (source["records"], source["fields"]["native_reason"]["path"]) == (len(prompts), "the response in *")


def test_the_spill_of_a_broken_csv_row_is_no_row():
    sound = "".join(f"{1_790_000_000 + i},chat,hello,stop,acme\n" for i in range(20))
    broken = f"1790000000,chat,hi, one\ntwo, {SECRET}, x,stop,acme\n"
    text = f"timestamp,route,prompt,finish_reason,tenant\n{sound}{broken}{sound}"
    found = report("baseline", write("log.csv", text))
    assert (pick(found["routes"], "route_id", "records"), found["coverage"]["unreadable"]) == ([("chat", 40)], 2)


@pytest.mark.parametrize(("title", "extra"), [("", "[{'role': 'user'}]"), ("Weekly report,,,\n,,,\n", "x")])
def test_max_tokens_is_a_name_in_a_header(title, extra):
    rows = "".join(f'chat,{"stop" if i % 10 else "length"},512,"{extra}"\n' for i in range(30))
    assert routes(write("log.csv", f"{title}route,finish_reason,max_tokens,extra\n{rows}"))["chat"]["truncated"] == 3


def test_a_route_with_no_reasons_stays_and_a_web_request_is_no_call():
    silent = {"timestamp": call()["timestamp"], "request_id": "silent-1", "route": "silent"}
    rows = [call(), silent, silent | {"request_id": "web-1", "route": "/health", "method": "GET", "status_code": 200}]
    assert {name: row["rate"] for name, row in routes(write("log.jsonl", rows)).items()} == {"chat": 0, "silent": None}


@pytest.mark.parametrize(
    "line",
    [
        "(reply (model m) (finish_reason . length))",
        json.dumps({"level": "info", "msg": "ended <finishReason>length</finishReason>"}),
        json.dumps(call(9, None) | {"upstream_stop_reason": "length"}),
    ],
)
def test_a_reason_that_was_not_counted_is_said(line):
    found = report("baseline", write("log.txt", jsonl(map(call, range(5))) + f"{line}\n" * 2))
    (warning,) = findings(found, "unread_reasons")
    assert "2 lines (first on line 6)" in warning["message"]


def test_a_prompt_that_names_a_reason_is_no_unread_reason():
    log = write("log.jsonl", [call(), {"level": "info", "prompt": "why is finish_reason: length?"}])
    assert (findings(report("baseline", log), "unread_reasons"), audit("baseline", log).code) == ([], 0)


def ollama(seconds, **more):
    time = (MONDAY + timedelta(seconds=seconds)).isoformat()
    return {"model": "m", "created_at": time, "response": "x", "done": bool(more)} | more


def llamacpp(count=None, **more):
    return {"content": "x", "stop": bool(more), "id_slot": 0, "tokens_predicted": count} | more


@pytest.mark.parametrize(
    "rows",
    [
        [*map(ollama, (0, 0.1, 9, 9.1)), ollama(9.2, done_reason="length", eval_count=50, total_duration=10**9)],
        [*map(ollama, [0] * 6), ollama(0, done_reason="length", eval_count=2)],
        [*map(ollama, (0, 0.1, 600, 600.1)), ollama(600.2, done_reason="length", eval_count=50)],
        [*map(llamacpp, (1, 2, 3, 1, 2)), llamacpp(2, stop_type="limit")],
        [*map(llamacpp, [None] * 6), llamacpp(2, stop_type="limit")],
    ],
    ids=["by duration", "by count", "by pause", "by running count", "by final count"],
)
def test_a_dropped_stream_with_no_id_is_not_part_of_the_next(rows):
    assert sorted(pick(records(write("log.jsonl", rows)), "cause")) == ["output_cap", "stream_dropped"]


def test_cohere_v2_streams():
    def stream(name, *last):
        start = {"type": "message-start", "id": name, "delta": {"message": {"role": "assistant"}}}
        text = {"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": SECRET}}}}
        return [start, text, *last]

    usage = {"tokens": {"input_tokens": 7, "output_tokens": 64}}
    end = {"type": "message-end", "delta": {"finish_reason": "MAX_TOKENS", "usage": usage}}
    found = records(write("log.jsonl", [*stream("dropped-1"), *stream("whole-2", end)]))
    assert pick(found, "cause", "output_units") == [("stream_dropped", None), ("output_cap", 64)]


@pytest.mark.parametrize("name", ["rerun.csv", "rerun.jsonl", "rerun.parquet", "rerun.json"])
def test_a_list_that_audit_wrote_is_no_log(name):
    write("logs/log.jsonl", [call(i, "stop" if i % 2 else "length", request_id=None) for i in range(10)])
    assert audit("records", "logs", "--unrecovered", "-o", f"logs/{name}").code == 0
    assert (routes("logs")["chat"]["truncated"], routes(f"logs/{name}")["chat"]["truncated"]) == (5, 5)


def test_names_in_another_encoding_are_refused_and_prompts_are_not():
    text = "route,finish_reason,prompt\nrésumé,stop,x\nrèsumè,stop,x\n"
    assert "save it as UTF-8" in refusal("baseline", write("names.csv", text.encode("cp1252")))
    text = "route,finish_reason,prompt\nchat,stop,résumé\n"
    assert list(routes(write("prompts.csv", text.encode("cp1252")))) == ["chat"]


def test_a_rows_own_labels_lose_what_is_private():
    kept = {"team": "docs", "prompt_version": "p2", "image": "app@sha256", "url": "https://host/v1"}
    private = {"userId": f"{SECRET}@example.com", "prompt": SECRET, "apiKey": SECRET, "note": f"sk-{SECRET}"}
    private |= {
        "about": f"please tell {SECRET} that I resign",
        "url": f"https://host/v1?key={SECRET}",
        "o": {"a": SECRET},
    }
    own, plain = records(write("log.jsonl", [call(0, labels=kept | private), call(1, user_id=private["userId"])]))
    assert (own["labels"], own["user_key"]) == (kept, plain["user_key"])


def test_an_output_file_keeps_its_mode():
    write("private.csv", "").chmod(0o600)
    assert audit("records", write("log.jsonl", [call()]), "-o", "private.csv").code == 0
    assert (Path("private.csv").stat().st_mode & 0o777, "req-00000" in Path("private.csv").read_text()) == (0o600, True)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        ("gpt-4.1-2025-04-14", "gpt-4.1"),
        ("azure/eu/GPT-4.1", "gpt-4.1"),
        ("openai:gpt-4.1", "gpt-4.1"),
        ("gpt-4.1-mini", None),
        ("ft:gpt-4.1:acme:x", "gpt-4.1"),
        ("bedrock/us.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4"),
        ("claude-sonnet-4@20250514", "claude-sonnet-4"),
        ("claude-sonnet-4-5", None),
        ("deepseek/deepseek-v3", None),
    ],
)
def test_a_price_belongs_to_a_models_own_name(model, own):
    assert for_model({name: name for name in ("gpt-4.1", "claude-sonnet-4", "deepseek")}, model) == own
