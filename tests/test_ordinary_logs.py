"""Logs that are untidy in ordinary ways give the right records, and no false warning."""

import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from made_up_logs import TIME, chat
from support import SECRET, audit, call, findings, jsonl, pick, records, report, write

SIZES = pytest.mark.parametrize("size", [28, 1400], ids=["small", "large"])


@SIZES
@pytest.mark.parametrize("form", ["{m}/{d}/2026 10:00", "{d:02}/{m:02}/2026 10:00:00", "{m}/{d}/2026 10:00:00 AM"])
def test_a_files_dates_are_all_read_one_way(form, size):
    days = [1 + i * 28 // size for i in range(size)]
    log = write("log.jsonl", [call(i, timestamp=form.format(m=9, d=day)) for i, day in enumerate(days)])
    assert pick(records(log), "timestamp") == [f"2026-09-{day:02}T10:00:00+00:00" for day in days]


@pytest.mark.parametrize("dates", [["9/1/2026", "9/2/2026"], ["9/1/2026", "9/2/2026", "9/21/2026", "22/9/2026"]])
def test_dates_that_show_no_one_way_name_the_setting(dates):
    found = report("records", write("log.jsonl", [call(i, timestamp=f"{date} 10:00") for i, date in enumerate(dates)]))
    assert pick(found["records"], "timestamp")[:2] == [None, None]
    assert "time_format" in findings(found, "wrong_type")[0]["message"]


@SIZES
@pytest.mark.parametrize("took", [1.33, 45123.456, "812ms", 950_000_000])
def test_a_duration_is_no_timestamp(took, size):
    found = report("records", write("log.jsonl", [{"time": took, "created": TIME, "finish_reason": "stop"}] * size))
    assert {*pick(found["records"], "timestamp")} == {datetime.fromisoformat(TIME).isoformat()}
    assert not findings(found, "wrong_type")


@SIZES
@pytest.mark.parametrize("is_flat", [True, False])
def test_a_blank_native_reason_hides_no_other(is_flat, size):
    ending = {"native_finish_reason": "None", "finish_reason": "length"}
    rows = [{"model": "m"} | (ending if is_flat else {"object": "chat.completion", "choices": [ending]})] * size
    assert pick(records(write("log.jsonl", rows)), "cause") == ["output_cap"] * size


@SIZES
def test_a_trailing_comma_is_no_damage(size):
    text = jsonl(map(call, range(size))) + json.dumps(call(9999, "length"))[:-1] + ",}\n"
    assert pick(records(write("log.jsonl", text)), "cause").count("output_cap") == 1


@SIZES
def test_a_carriage_return_in_a_cell(size):
    text = "route,finish_reason,note\n" + 'chat,length,a\rb\nchat,stop,"c\rd"\n' + "chat,stop,\n" * size
    assert pick(records(write("log.csv", text)), "cause") == ["output_cap"] + ["natural"] * (size + 1)


def test_a_workbooks_sheets_are_tables():
    book = openpyxl.Workbook()
    book.active.append(["Notes", "by the team"])
    sheet = book.create_sheet("Calls")
    for row in (["Export"], [], ["Timestamp", "Route", "Finish Reason", "Output Tokens"]):
        sheet.append(row)
    sheet.append([datetime(2026, 9, 1, 10, 30), "résumé", "length", 1000])
    book.save("calls.xlsx")
    found = report("records", "calls.xlsx")
    assert pick(found["records"], "timestamp", "route_id", "cause", "output_units", "source") == [
        ("2026-09-01T10:30:00+00:00", "résumé", "output_cap", 1000, "calls.xlsx/Calls")
    ]
    assert not [item for item in found["findings"] if item["severity"] != "note"]


def mlflow(last_chunk):
    attributes = {"mlflow.spanType": '"CHAT_MODEL"', "mlflow.spanInputs": '{"stream": true}'}
    attributes["mlflow.spanOutputs"] = json.dumps(chat("chat-1", "stop"))
    chunk = json.dumps(
        {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "a"}} | last_chunk]}
    )
    events = [{"name": "mlflow.chunk.item.0", "attributes": {"mlflow.chunk.value": chunk}}]
    return [{"trace_id": "t", "span_id": "s", "attributes": attributes, "events": events}]


def codex(second, kind, **payload):
    return {"timestamp": f"2026-12-01T14:00:{second:06.3f}Z", "type": kind, "payload": payload}


def counts(second, total, output):
    usage = {"input_tokens": output, "output_tokens": output}
    return codex(
        second,
        "event_msg",
        type="token_count",
        info={"total_token_usage": {"total_tokens": total}, "last_token_usage": usage},
    )


def dspy(*reasons):
    printed = [f"Response(model='m', finish_reason='{reason}')" for reason in reasons]
    return [{"uuid": "u", "response_model": "m", "model_type": "chat", "response": printed}]


FULL = {"message": "out of room", "codex_error_info": "context_window_exceeded"}
ITEM = {"type": "message", "status": "completed"}
SOCKET = {
    "type": "response.incomplete",
    "response": {"id": "resp_1", "incomplete_details": {"reason": "max_output_tokens"}},
}
PROGRAMS = {
    "a_cancelled_stream_in_mlflow": (mlflow({"finish_reason": None}), ["stream_dropped"]),
    "a_finished_stream_in_mlflow": (mlflow({"finish_reason": "stop"}), ["natural"]),
    "a_fork_in_codex": (
        [codex(0, "session_meta", forked_from_id="a"), counts(0.001, 10, 5), counts(9, 30, 10)],
        ["not_logged"],
    ),
    "a_full_context_in_codex": (
        [counts(0, 9, 0), codex(1, "event_msg", type="task_complete", error=FULL)],
        ["rejected"],
    ),
    "two_choices_in_dspy": (dspy("stop", "length"), ["natural", "output_cap"]),
    "a_response_with_no_status": ([{"object": "response", "incomplete_details": None, "output": [ITEM]}], ["natural"]),
    "a_web_socket_in_a_har": (
        [
            {
                "startedDateTime": TIME,
                "request": {"url": "wss://a"},
                "response": {"status": 101},
                "_webSocketMessages": [{"data": json.dumps(SOCKET)}],
            }
        ],
        ["output_cap"],
    ),
    "a_header_that_looks_like_json": (f'{TIME} got {json.dumps(chat("a", "stop"))}\nalt-svc: h3=":443"\n', ["natural"]),
    "a_servers_log_that_quotes_a_stream": (
        "0.01 I loading\n" * 5 + f"data: {json.dumps(chat('a', 'length') | {'object': 'chat.completion.chunk'})}\n",
        ["output_cap"],
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_programs_log(name):
    content, causes = PROGRAMS[name]
    found = report("records", write("log", content))
    assert (pick(found["records"], "cause"), findings(found, "unreadable_lines")) == (causes, [])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("customer", SECRET[:7] + "{}@example.com"),
        ("customer_message", SECRET[:7] + "{}"),
        ("task", "Fire " + SECRET[:7] + " {}"),
        ("org", "sk-" + SECRET[:7] + "{}"),
        ("account", "Zx9Qw8Er7Ty6Ui5Op4As" + SECRET[:7] + "{}"),
        ("region", "请解雇" + SECRET[:7] + "{}"),
    ],
)
def test_init_maps_and_shows_nothing_that_may_be_private(key, value):
    rows = [
        {
            "ts": 1_790_000_000 + 300 * i,
            "model": "m",
            "finish_reason": "stop",
            "max_tokens": 256 << i % 3,
            key: value.format(i % 3),
        }
        for i in range(300)
    ]
    shown = audit("init", write("log.jsonl", rows)).out + audit("records", "log.jsonl", "--format", "jsonl").out
    assert SECRET[:7] not in shown + Path("audit.toml").read_text()
