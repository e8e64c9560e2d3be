"""Tenant, release, environment, user and cost: read unasked, or from the user's own paths."""

import hashlib
import json
from pathlib import Path

import pytest
from made_up_logs import CUT, DONE, chat, flat_span, gen_ai, litellm, observation
from support import audit, call, findings, pick, records, report, write

from audit.ingest.load import loader

USER = "ada.lovelace@example.com"
KEY = hashlib.sha256(USER.encode()).hexdigest()[:16]
LABELS = {"tenant": "acme", "release": "1.2", "environment": "prod"}
BODY = chat("chat-a", "length")
ATTRIBUTES = {
    "tenant.id": "acme", "service.version": "1.2", "deployment.environment.name": "prod", "enduser.id": USER,
    "gen_ai.usage.cost": 0.25,
}  # fmt: skip
ROWS = {
    "flat": (call(user_id=USER, cost_usd=0.25, **LABELS), LABELS),
    "around_a_body": ({"user": USER, "cost": 0.25, "tenant_id": "acme", "response": BODY}, {"tenant": "acme"}),
    "litellm": (
        litellm("call-a", BODY, response_cost=0.25, end_user=USER, metadata={"user_api_key_team_alias": "acme"}),
        {"tenant": "acme"},
    ),
    "langfuse": (
        observation("obs-a", "GENERATION", BODY, userId=USER, totalCost=0.25, metadata={"tenant": "acme"})
        | {"release": "1.2", "environment": "prod"},
        LABELS,
    ),
    "spans": (flat_span("a", None, gen_ai("length") | ATTRIBUTES), LABELS),
}


@pytest.mark.parametrize("name", ROWS)
def test_read_unasked(name):
    row, labels = ROWS[name]
    assert pick(records(write("log.jsonl", [row])), "labels", "user_key", "cost_usd") == [(labels, KEY, 0.25)]


def test_a_raw_user_id_reaches_no_store_or_output():
    for name, (row, _) in ROWS.items():
        write(f"logs/{name}.jsonl", [row])
    write("logs/large.jsonl", [call(i, user=USER) for i in range(1, loader.SAMPLED_ROWS[-1] + 9)])
    results = [audit("ingest", "logs", "--db", "store.duckdb"), audit("inspect", "logs", "--format", "json")]
    results += [
        audit("records", "--db", "store.duckdb", "--format", "json"),
        audit("baseline", "logs", "--by", "user_key"),
    ]
    assert [result.code for result in results] == [0] * 4
    assert "lovelace" not in "".join(result.out + result.err for result in results)
    assert set(pick(json.loads(results[2].out)["records"], "user_key")) == {KEY}
    stored = Path("store.duckdb").read_bytes()
    assert KEY.encode() in stored
    assert b"lovelace" not in stored


def test_a_key_is_not_hashed_twice_and_a_mapped_id_is_hashed():
    log = write("log.jsonl", [call(0, user_key=KEY), call(1, who={"mail": USER}), call(2)])
    assert pick(records(log, "--field", "user_key=who.mail"), "user_key") == [KEY, KEY, None]


def test_cost_is_as_logged_or_else_by_price_or_else_null():
    write("audit.toml", "[prices.general]\ninput = 1\noutput = 10\n")
    tokens = {"input_units": 1000, "output_units": 100}
    log = write("log.jsonl", [call(0, cost=0.25, **tokens), call(1, **tokens), call(2, model_alias="other", **tokens)])
    assert pick(records(log), "cost_usd") == [0.25, pytest.approx(0.002), None]


def test_a_cost_may_have_a_decimal_comma_and_a_bad_one_is_named():
    found = report("records", write("log.csv", "route;finish_reason;cost\nr;stop;0,25\nr;stop;0,002\nr;stop;dear\n"))
    assert pick(found["records"], "cost_usd") == [0.25, 0.002, None]
    assert "1 value of cost_usd" in findings(found, "wrong_type")[0]["message"]


def test_several_choices_cost_once():
    log = write("log.jsonl", [{"cost": 0.25, "response": chat("chat-a", "stop", "length")}])
    assert sum(pick(records(log), "cost_usd")) == 0.25


@pytest.mark.parametrize("sampled", [2, 400])
@pytest.mark.parametrize("way", ["list", "repeated"])
def test_the_first_path_with_a_value_wins(way, sampled, monkeypatch):
    monkeypatch.setattr(loader, "SAMPLED_ROWS", (sampled,) * 3)
    rows = [call(0, org={"name": "a"}, team="x"), call(1, team="b"), call(2, org={"name": ""}, team="c"), call(3)]
    options = []
    if way == "list":
        write("audit.toml", '[fields]\nroute_id = ["org.name", "team"]\n[labels]\ntenant = ["org.name", "team"]\n')
    else:
        options = [f"--field={name}={path}" for name in ("route_id", "labels.tenant") for path in ("org.name", "team")]
    found = records(write("log.jsonl", rows), *options)
    assert pick(found, "route_id") == ["a", "b", "c", "chat"]
    assert [(row["labels"] or {}).get("tenant") for row in found] == ["a", "b", "c", None]


def test_a_star_makes_a_call_of_each_item():
    turns = [{"how": "length", "size": 7}, {"how": "stop", "size": 3}]
    log = write("log.jsonl", [{"job": "nightly", "turns": turns}, {"job": "idle", "turns": []}])
    rows = records(
        log, "--field=native_reason=turns[*].how", "--field=output_units=turns[*].size", "--field=route_id=job"
    )
    assert pick(rows, "route_id", "cause", "output_units") == [("nightly", CUT, 7), ("nightly", DONE, 3)]
