"""Each format is detected and read, and no log text gets out."""

import json
from pathlib import Path

import duckdb
import pytest
from made_up_logs import EPOCH, LOGS, TIME, chat, gen_ai, litellm, message, otlp
from support import SECRET, audit, call, findings, jsonl, pick, records, refusal, report, routes, write

from audit.ingest.load import loader

TABULAR = [name for name, (kind, _, _) in LOGS.items() if kind not in ("stream", "openrouter")]


@pytest.mark.parametrize("name", LOGS)
def test_detected_and_read(name):
    kind, text, causes = LOGS[name]
    log = write("export", text)
    assert pick(records(log), "cause") == causes
    assert pick(report("inspect", log)["sources"], "format") == [kind]


@pytest.mark.parametrize("name", TABULAR)
def test_as_parquet(name):
    _, text, causes = LOGS[name]
    duckdb.connect().execute("copy (from read_json(?)) to 'copy.parquet'", [str(write("export", text))])
    assert pick(records("copy.parquet"), "cause") == causes


@pytest.mark.parametrize(
    "name",
    ["chat", "anthropic", "gemini", "converse", "openai_batch", "litellm", "otlp_lines", "bedrock_log", "openrouter"],
)
def test_tokens_include_cached_input_and_reasoning(name):
    assert pick(records(write("export", LOGS[name][1])), "input_units", "output_units")[0] == (11, 7)


GUARDED = [message("msg_a", "end_turn") | {"amazon-bedrock-guardrailAction": it} for it in ("INTERVENED", "NONE")]
PLAIN = {name: text for name, (kind, text, _) in LOGS.items() if kind in ("response", "batch", "litellm")}


@pytest.mark.parametrize("text", [*PLAIN.values(), jsonl(GUARDED)], ids=[*PLAIN, "guarded"])
def test_a_large_file_is_read_as_a_small_one(text, monkeypatch):
    log = write("export", (text.strip() + "\n") * 3)
    small = report("records", log)
    monkeypatch.setattr(loader, "SAMPLED_ROWS", (2, 2, 2))
    large = report("records", log)
    assert (large["records"], large["coverage"]) == (small["records"], small["coverage"])


def test_one_usage_figure_is_not_given_to_several_choices():
    rows = records(write("export", LOGS["chat"][1]))
    assert pick(rows, "position", "choice", "output_units") == [(1, 0, 7), (2, 0, None), (2, 1, None)]


def test_no_log_text_reaches_any_output_or_the_store():
    for name, (_, text, _) in LOGS.items():
        write(f"logs/{name}", text + (f'{{"prompt": "{SECRET}' if text.startswith('{"') else ""))
    write("logs/unknown.jsonl", [{"note": SECRET}])
    results = [
        audit("ingest", "logs", "--db", "store.duckdb"),
        audit("inspect", "logs"),
        audit("baseline", "logs", "--strict"),
    ]
    results += [audit("inspect", "logs", "--format", "json"), audit("baseline", "logs/unknown.jsonl")]
    results += [
        audit(*command, "--db", "store.duckdb", "--format", "json")
        for command in (["records"], ["review"], ["sql", "from decisions"])
    ]
    assert [result.code for result in results] == [0, 0, 2, 0, 2, 0, 0, 0]
    assert not any(SECRET in result.out + result.err for result in results)
    assert SECRET.encode() not in Path("store.duckdb").read_bytes()
    # Compression could hide it from the bytes.
    with duckdb.connect("store.duckdb", read_only=True) as store:
        assert not any(
            SECRET in str(store.table(name).fetchall()) for (name,) in store.execute("show tables").fetchall()
        )


def test_litellm_warns_when_only_rewritten_reasons_are_logged():
    only = write("only.jsonl", [litellm("call-a", chat("chat-a", "stop"), spend=0)])
    assert findings(report("baseline", only), "rewritten_reasons")
    assert not findings(report("baseline", write("both.jsonl", LOGS["litellm"][1])), "rewritten_reasons")


def test_a_transport_error_in_a_spend_log_is_a_dropped_stream():
    failures = [{"error_class": "ReadError"}, {"error_class": "APIConnectionError", "error_code": "500"}]
    rows = [
        litellm(f"call-{i}", {}, spend=0, status="failure", completion_tokens=0, metadata={"error_information": error})
        for i, error in enumerate(failures)
    ]
    assert pick(records(write("spend.jsonl", rows)), "cause") == ["stream_dropped", "unavailable"]


@pytest.mark.parametrize("count", [2, 500])
def test_a_list_is_no_id(count):
    rows = [{"id": ["langchain", "AIMessage"], "model": "m", "finish_reason": "stop"}] * count
    assert pick(routes(write("log.jsonl", rows)).values(), "generations") == [count]


def test_a_known_name_in_a_row_does_not_make_it_the_header():
    body = json.dumps(chat("chat-a", "length")).replace('"', '""')
    rows = [f'{EPOCH},{state},"{body.replace("chat-a", state)}"\n' for state in ("OK", "ERROR", "UNSET")]
    assert pick(records(write("log.csv", "began,state,reply_body\n" + "".join(rows))), "cause") == ["output_cap"] * 3


@pytest.mark.parametrize(("tokens", "calls"), [(7, 1), (8, 2)])
def test_two_tracers_of_a_slow_call_are_one_call_if_their_counts_agree(tokens, calls):
    def traced(tracer, start, end, output):
        line = otlp((tracer, None, gen_ai("stop") | {"gen_ai.usage.output_tokens": output}))
        (scope,) = line["resourceSpans"][0]["scopeSpans"]
        scope["scope"] = {"name": tracer}
        times = {"startTimeUnixNano": (EPOCH + start) * 10**9, "endTimeUnixNano": (EPOCH + end) * 10**9}
        scope["spans"][0] |= {"traceId": tracer, **times}
        return line

    assert len(records(write("log.jsonl", [traced("outer", 0, 3, 7), traced("inner", 1, 3, tokens)]))) == calls


def test_formats_over_the_same_hours_are_flagged_once():
    logs = [write(name, LOGS[name][1]) for name in ("chat", "openrouter", "litellm")]
    (finding,) = findings(report("baseline", *logs), "possible_overlap")
    assert all(name in finding["message"] for name in ("chat", "openrouter", "litellm"))


OWN_SHAPE = [
    {"meta": {"when": TIME, "tenant": tenant}, "job": f"7_{route}", "llm": {"ended": [reason]}, "prompt": SECRET}
    for tenant, route, reason in (("acme", "sum", "length"), ("bolt", "chat", "stop"))
]


def test_fields_and_labels_map_any_shape():
    write(
        "audit.toml",
        '[fields]\ntimestamp = "meta.when"\nnative_reason = "llm.ended[0]"\n'
        'route_id = { path = "job", pattern = "_([a-z]+)$" }\n'
        'model_alias = { path = "$file", pattern = "(\\\\w+)\\\\.jsonl" }\n[labels]\ntenant = "meta.tenant"\n',
    )
    log = write("big.jsonl", OWN_SHAPE)
    assert pick(records(log), "route_id", "model_alias", "cause", "labels") == [
        ("sum", "big", "output_cap", {"tenant": "acme"}),
        ("chat", "big", "natural", {"tenant": "bolt"}),
    ]
    assert pick(report("baseline", log, "--by", "tenant")["routes"], "tenant", "truncated") == [
        ("acme", 1),
        ("bolt", 0),
    ]


def test_a_field_lies_on_top_of_a_format():
    assert set(routes(write("export", LOGS["openai_batch"][1]), "--field", "route_id=custom_id")) == {"a", "b", "c"}


def test_a_mistyped_path_is_named():
    assert findings(report("baseline", write("log.jsonl", [call()]), "--field", "route_id=nope"), "unmatched_path")


def test_inspect_proposes_fields_that_work_and_names_private_paths():
    log = write("log.jsonl", OWN_SHAPE)
    assert "--field" in refusal("baseline", log)
    (source,) = report("inspect", log)["sources"]
    assert source["sensitive_paths"] == ["prompt"]
    options = [word for name, path in source["proposed_fields"].items() for word in ("--field", f"{name}={path}")]
    rows = records(log, *options)
    assert pick(rows, "cause") == ["output_cap", "natural"]
    assert rows[0]["timestamp"].startswith("2026-09-01T10:00:00")


def test_inspect_shows_the_path_and_fullness_of_each_field():
    log = write("log.jsonl", [{"model": "m", "finish_reason": "stop"}, {"model": "m", "finish_reason": None}])
    found = report("inspect", log)
    assert found["sources"][0]["fields"]["native_reason"] == {"path": "finish_reason", "filled": 0.5}
    assert "timestamp" in pick(found["missing"], "field")


def test_an_api_page_is_read_as_its_rows():
    page = {"data": json.loads(LOGS["langfuse"][1]), "meta": {"page": 1}}
    assert pick(records(write("page.json", json.dumps(page))), "cause") == LOGS["langfuse"][2]
