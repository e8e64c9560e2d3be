"""A call's route, user and cap may be on its parent span, or in another log. Sampled logs, and caps on purpose."""

import random
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from support import MONDAY, SECRET, audit, call, findings, pick, records, report, routes, traffic, write

from audit.stats.sampling import evened

DB = ("--db", "store.duckdb")
UNTIL = ("--until", (MONDAY + timedelta(days=14)).isoformat())


def span(trace, id, parent=None, name="work", **attributes):
    began = int((MONDAY + timedelta(minutes=trace)).timestamp() * 1e9)
    pairs = [{"key": key.replace("__", "."), "value": {"stringValue": str(it)}} for key, it in attributes.items()]
    ids = {"traceId": f"{trace + 1:032x}", "spanId": f"{trace:012x}{id:04x}"}
    ids |= {"parentSpanId": f"{trace:012x}{parent:04x}"} if parent else {}
    return ids | {"name": name, "startTimeUnixNano": str(began), **({"attributes": pairs} if pairs else {})}


def chat_span(trace, id, parent, reason="stop", **attributes):
    own = {"gen_ai__operation__name": "chat", "gen_ai__request__model": "m", "gen_ai__usage__output_tokens": 40}
    return span(trace, id, parent, "chat", gen_ai__response__finish_reasons=reason, **own, **attributes)


def otlp(spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return [{"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [it]}]}]} for it in spans]


def test_a_span_inherits_from_its_nearest_ancestor_and_else_from_its_trace():
    root = {"http__route": "/ask", "enduser__id": "u1", "tenant": "acme", "gen_ai__request__max_tokens": 9}
    spans = [span(0, 1, **root), span(0, 2, 1), chat_span(0, 3, 2)]
    spans += [span(0, 4, 1, gen_ai__agent__name="planner"), chat_span(0, 5, 4), chat_span(0, 7, 6), chat_span(1, 2, 1)]
    found = records(write("spans", otlp(spans)))
    assert pick(found, "route_id") == ["/ask", "planner", "/ask", "shop"]
    assert pick(found, "labels") == [{"tenant": "acme"}] * 3 + [{}]
    assert [row["user_key"] is not None for row in found] == [True, True, True, False]
    assert pick(found, "max_output_units") == [None] * 4


def test_a_mapped_path_reaches_an_ancestor_and_comes_before_a_usual_name():
    spans = [span(0, 1, name="nightly", app__feature="digest"), span(0, 2, 1, http__route="/x"), chat_span(0, 3, 2)]
    log = write("spans", otlp(spans))
    assert [*routes(log, "--field", "route=attributes.app.feature")] == ["digest"]
    assert [*routes(log, "--field", "route=$root")] == ["nightly"]


def test_a_trace_with_a_cycle_is_read():
    assert [*routes(write("spans", otlp([span(0, 1, 2), span(0, 2, 1, http__route="/a"), chat_span(0, 3, 1)])))] == [
        "/a"
    ]


def test_the_name_of_a_span_that_is_no_call_is_not_stored():
    report("ingest", write("spans", otlp([span(0, 1, name=f"SELECT {SECRET}"), chat_span(0, 2, 1)])), *DB)
    assert SECRET.encode() not in Path("store.duckdb").read_bytes()


def three_logs(count):
    """The gateway has the cap, the application the user, and the web server's spans the route."""
    ids = [f"chatcmpl-{i:024}" for i in range(count)]
    gateway = [
        call(
            i,
            request_id=f"gw-{i:05}",
            response_id=ids[i],
            route_id=None,
            model_alias="m",
            max_tokens=500,
            output_units=40,
        )
        for i in range(count)
    ]
    app = [chat_span(i, 2, 1, gen_ai__response__id=ids[i], enduser__id=f"u{i % 3}") for i in range(count)]
    web = [span(i, 1, http__route=f"/r{i % 2}", tenant=SECRET) for i in range(count)]
    return {"gateway": gateway, "app": otlp(app), "web": otlp(web)}


def told(*source):
    keys = ("timestamp", "route_id", "user_key", "max_output_units", "labels")
    return sorted(pick(records(*source), *keys), key=str), pick(routes(*source).values(), "route_id", "generations")


@pytest.mark.parametrize("seed", range(3))
def test_fields_come_and_go_with_their_sources_in_any_order(seed):
    rng, parts = random.Random(seed), []
    for name, rows in three_logs(24).items():
        cut = rng.randrange(4, 20)
        parts += [write(f"{name}-1", rows[: cut + 3]), write(f"{name}-2", rng.sample(rows[cut:], len(rows) - cut))]
    rng.shuffle(parts)
    for count, part in enumerate(parts, 1):
        report("ingest", part, *DB)
        if any("web" not in it.name for it in parts[:count]):
            assert told(*DB) == told(*parts[:count])
    whole = told(*DB)[0]
    assert len(whole) == 24
    assert all(all(row) and row[1].startswith("/r") for row in whole)
    report("ingest", *DB, "--remove", "web-1", "--remove", "web-2")
    assert told(*DB) == told(*(it for it in parts if "web" not in it.name))
    assert SECRET.encode() not in Path("store.duckdb").read_bytes()


@pytest.mark.parametrize("seed", range(4))
def test_copies_with_any_fields_give_from_a_file_what_they_give_from_a_store(seed):
    """A load has no column for a field that its rows lack, and a store has them all."""
    rng = random.Random(seed)
    usual = {"request_id": "req-000000001", "timestamp": MONDAY.isoformat(), "model": "m", "finish_reason": "length"}
    optional = {"user": "u", "action_id": "a", "tenant": "t", "cost": 1, "sample_rate": 2, "output_tokens": 5}
    fuller, other = ({key: it for key, it in optional.items() if rng.random() < 0.4} for _ in range(2))
    route = ["/v1/chat/completions", "chat"][seed % 2]
    log = write("log", [usual | fuller | {"max_tokens": 5}, usual | other | {"route": route}])
    report("ingest", log, *DB)
    assert records(log) == records(*DB)
    assert pick(records(log), "route_id", "max_output_units") == [(route, 5)]


def test_two_programs_may_name_one_calls_route_and_request_differently():
    both = [{"response_id": f"chatcmpl-{i:024}"} for i in range(30)]
    gateway = write("gateway", [call(i, route_id="gpt-prod", max_tokens=900, **it) for i, it in enumerate(both)])
    app = [call(i, request_id=f"app-{i:05}", user=f"u{i}", output_units=None, **it) for i, it in enumerate(both)]
    found = records(gateway, write("app", app))
    assert len(found) == 30
    assert all(row["user_key"] and row["max_output_units"] for row in found)
    assert len(report("explain", "app-00007", gateway, "app")["calls"]) == 1


def test_a_call_that_a_complete_log_holds_too_has_no_weight():
    rows = [call(i, "length" if i < 10 else "stop") for i in range(100)]
    sample = [row | {"sample_rate": 0.1, "max_tokens": 999} for row in rows[10::10]]
    assert routes(write("all", rows), write("sample", sample))["chat"]["rate"] == 0.1


def sampled(rows, chance):
    rng = random.Random(1)
    kept = [row | {"sample_rate": chance(row)} for row in rows]
    return write("log", [row for row in kept if rng.random() < row["sample_rate"]])


def is_late(row):
    return row["timestamp"] > (MONDAY + timedelta(days=10)).isoformat()


def by_tenant(row, day, rng):
    row["tenant"] = rng.choice(["large"] * 4 + ["small"])
    row["wanted"] *= 2 if row["tenant"] == "small" else 1


SAMPLERS = {
    "keeps_truncations": lambda row: 0.1 if is_late(row) and row["native_reason"] == "stop" else 1,
    "keeps_slow_calls": lambda row: 0.1 if is_late(row) and row["latency_ms"] < 9000 else 1,
    "is_even": lambda row: 0.2 if is_late(row) else 1,
    "thins_one_tenant": lambda row: 0.1 if is_late(row) and row["tenant"] == "large" else 1,
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_sampling_that_begins_moves_no_rate_and_is_no_incident(name):
    rows = traffic(20_000, cap=1200, change=by_tenant)
    truth, log = np.mean([row["native_reason"] == "length" for row in rows]), sampled(rows, SAMPLERS[name])
    found = report("baseline", log)
    (route,) = found["routes"]
    assert route["rate_low"] < truth < route["rate_high"]
    assert route["generations"] == found["coverage"]["records"] < 16_000
    assert findings(found, "sampled") and "estimated" in found["verdict"]
    assert report("changes", log)["incidents"] == []


@pytest.mark.parametrize("kept", [1, 0.2])
def test_an_incident_in_a_sample_has_the_rate_and_the_size_of_the_traffic(kept):
    rows = traffic(20_000, change=lambda row, day, _: row.update(max_output_units=500) if day > 10 else None)
    late = [row["native_reason"] == "length" for row in rows if row["max_output_units"] == 500]
    log = sampled(rows, lambda row: kept if row["native_reason"] == "length" else 0.1)
    (incident,) = report("changes", log)["incidents"]
    assert (incident["explanation"], incident["suggested_cap"]) == ("cap_lowered", 2048)
    assert incident["rate_during"] == pytest.approx(np.mean(late), rel=0.15)
    (problem,) = report("review", log, *UNTIL)["attention"]
    assert problem["impact"]["answers"] == pytest.approx(sum(late), rel=0.02 if kept == 1 else 0.15)


@pytest.mark.parametrize("seed", range(20))
def test_an_even_sample_keeps_the_totals_and_repeats_no_event(seed):
    rng = np.random.default_rng(seed)
    weights, events = rng.choice([1, 3, 10, 40], 4000).astype(float), rng.random(4000) < 0.3
    weights[events] = np.minimum(weights[events], rng.choice([1, 3, 40]))
    places, units = evened(weights, events, np.sort(rng.integers(0, 4, 4000)))
    assert len({*places[events[places]]}) == events[places].sum()
    for part in (events, ~events):
        assert units[part[places]].sum() == pytest.approx(weights[part].sum(), rel=0.01)


@pytest.mark.parametrize(("value", "weight"), [(0.25, 4), (10, 10), ("1", 1), (16_000, None), (44_100, None)])
@pytest.mark.parametrize("count", [3, 500])
def test_a_sample_rate_is_a_chance_or_one_in_n_and_never_audio(value, weight, count):
    found = report("records", write("log", [call(i, SampleRate=value) for i in range(count)]))
    assert ({*pick(found["records"], "sample_weight")}, findings(found, "wrong_type")) == ({weight}, [])


def test_a_route_that_is_capped_by_design_is_counted_and_is_no_problem():
    log = write("log", [*traffic(3000, cap=1, route="label"), *traffic(3000, cap=24, route="title"), *traffic(3000)])
    assert pick(report("review", log, *UNTIL)["attention"], "route_id") == ["title"]
    assert audit("init", log, "-o", "found.toml").code == 0
    lines = Path("found.toml").read_text().splitlines()
    config = write("design.toml", "\n".join(line[2:] for line in lines[lines.index("# [routes.title]") :]))
    found = report("review", log, *UNTIL, "--config", config)
    assert (found["attention"], sum(pick(found["routes"], "truncated")) > 2900) == ([], True)
    assert "capped by design" in found["verdict"] and " of 1,5" in found["verdict"].replace(" of 1,4", " of 1,5")
    assert {*pick(records(log, "--unrecovered", "--config", config), "route_id")} <= {"chat"}
    assert not any(row["misses_target"] for row in report("caps", log, "--config", config)["caps"][1:])
    off = write("off.toml", "[routes.label]\ncapped_by_design = false\n")
    assert "label" in pick(report("review", log, *UNTIL, "--config", off)["attention"], "route_id")


def test_a_change_on_such_a_route_is_still_an_incident():
    def halved(row, day, rng):
        row.update(wanted=rng.randrange(4, 19), max_output_units=8 if day > 10 else 16)

    (problem,) = report("review", write("log", traffic(4000, change=halved)), *UNTIL)["attention"]
    assert (problem["severity"], problem["suggested_cap"]) == ("alert", 16)


@pytest.mark.parametrize("field", ["action_scope", "custom_id"])
def test_another_models_answer_is_no_retry_unless_an_attempt_number_says_so(field):
    def answers(second, **more):
        asked = {field: "q1", "input_units": 50}
        rows = [call(0, "length", model_alias="a", **asked), call(1, model_alias=second, **asked, **more)]
        return len(records(write("log", rows), "--unrecovered"))

    assert (answers("b"), answers("b", attempt=1), answers("a"), answers("a-2026-01-01")) == (1, 0, 0, 0)


def test_an_action_id_with_one_value_recovers_nothing():
    rows = [call(i, "length" if i % 2 else "stop", action_scope="CPython", input_units=9) for i in range(61)]
    found = report("records", write("log", rows), "--unrecovered")
    assert (len(found["records"]), len(findings(found, "rerun_upper_bound"))) == (30, 1)


@pytest.mark.parametrize("logs_its_cap", [True, False])
def test_init_finds_counts_by_their_values_under_any_names(logs_its_cap):
    rng = random.Random(0)
    rows = [
        {"p": row["timestamp"], "finish_reason": row["native_reason"], "q": rng.randrange(9000), "r": 30_000}
        | {"w": {"a": row["input_units"], "b": row["output_units"], "c": row["input_units"] + row["output_units"]}}
        | {"half": row["output_units"] // 2, "d": row["max_output_units"] if logs_its_cap else None}
        for row in traffic(2000, cap=800)
    ]
    found = {row["role"]: row["path"] for row in report("init", write("log", rows))["roles"] if row["path"]}
    expected = {"timestamp": "p", "output_units": "w.b", "input_units": "w.a"}
    assert found == expected | ({"max_output_units": "d"} if logs_its_cap else {})


def test_init_finds_a_feature_and_a_release_on_parent_spans():
    spans = []
    for i in range(200):
        feature = ["digest", "reply"][i % 2]
        spans += [span(i, 1, app__feature=feature, app__release=f"v1.{i // 120}.0", app__sdk="CPython")]
        spans += [chat_span(i, 2, 1, gen_ai__request__max_tokens=100 * len(feature))]
    found = {row["role"]: row["path"] for row in report("init", write("log", otlp(spans)))["roles"]}
    assert (found["route"], found["release"]) == ("attributes.app.feature", "attributes.app.release")
    assert [*sorted(routes("log"))] == ["digest", "reply"]


def test_a_bare_count_of_tokens_shows_a_pile_only_where_there_is_nothing_else():
    lengths = [64_000] * 6 + [1500 * i + 7 for i in range(1, 30)]
    assert routes(write("runs", [{"model": "m", "tokens": n} for n in lengths]))["m"]["suspected"] == 6
    totals = write("totals", [{"model": "m", "tokens": n, "finish_reason": "stop"} for n in lengths])
    assert routes(totals)["m"]["output_p50"] is None


def test_init_ties_two_logs_by_the_providers_id_under_any_name_and_the_feature_beats_the_apis_path():
    ids = [f"chatcmpl-{number:024d}" for number in range(60)]
    gateway = [
        call(n, request_id=f"gw-{n}", response_id=id, route_id="/v1/chat/completions") for n, id in enumerate(ids)
    ]
    app = [call(n, llm_ref=id, previous_response_id=ids[n - 1]) for n, id in enumerate(ids)]
    logs = write("gateway.jsonl", gateway), write("app.jsonl", app)
    assert audit("init", *logs).code == 0
    assert pick(routes(*logs).values(), "route_id", "generations") == [("chat", 60)]


def test_a_sample_does_not_say_that_a_request_was_never_answered():
    rows = [call(n, "length", action_scope=f"a{n}", sample_rate=1) for n in range(30)]
    log = write("log.jsonl", rows + [call(n, action_scope=f"a{n}", sample_rate=0.1) for n in range(30, 57)])
    assert "upper bound" in report("records", log, "--unrecovered")["verdict"]
    assert "never got" not in audit("review", log).out
    assert routes(log)["chat"]["action_rate"] is None
    assert "90.0% complete, 10.0% truncated" in audit("baseline", log, "--detail").out


def test_a_route_that_is_capped_by_design_stays_out_of_a_tenants_rate():
    tiny = [call(n, "length", route_id="classify", output_units=1, max_output_units=1, tenant="t") for n in range(50)]
    log = write("log.jsonl", tiny + [call(n, tenant="t") for n in range(50, 80)])
    assert pick(report("baseline", log, "--by", "tenant")["routes"], "generations", "truncated") == [(30, 0)]


def test_one_token_calls_on_a_route_do_not_hide_its_fix():
    def mixed(row, day, rng):
        row["max_output_units"] = 1 if rng.random() < 0.5 else 400 if day > 10 else 2048

    found = report("caps", write("log.jsonl", traffic(6000, change=mixed)))
    assert pick(found["caps"], "suggested_cap") == [2048]


@pytest.mark.parametrize("code", [2, 2.0, "STATUS_CODE_ERROR"])
def test_a_failed_span_is_known_however_its_status_was_saved(code):
    failed = chat_span(0, 1, None, "error") | {"status": {"code": code, "message": "Error code: 400"}}
    assert pick(records(write("spans", otlp([failed]))), "http_status") == [400]
