"""Each rule catches its fault and leaves a near miss alone; `mapping` replays and pins the table."""

import pytest
from support import SAMPLES, audit, call, findings, jsonl, pick, read_jsonl, refusal, report, write

from audit.detection.findings.rules import rules

CONFIG = """
[defaults]
max_attempts = 3
[routes.chat]
contract = { format = "json", tools = true, context_size = 1000 }
approved_fallbacks = ["vetted"]
[routes.roomy]
contract = { format = "json", tools = true, context_size = 2000 }
[routes.cramped]
contract = { format = "json", tools = true, context_size = 500 }
[routes.hurried]
deadline_ms = 30000
[routes.thrifty]
token_budget = 500
[routes.stops]
stop_strings = true
[actions]
ship = "accept"
"""


def step(reason, action, **fields):
    usual = {
        "input_units": 700,
        "output_units": 300,
        "max_output_units": 1024,
        "bytes_emitted": 0,
        "schema_valid": True,
    }
    return {"native_reason": reason, "selected_action": action, **usual, **fields}


def done(**fields):
    return step("stop", "accept", **fields)


def failed(action="retry", **fields):
    return step(None, action, **{"http_status": 503, "output_units": None, **fields})


def rejected():
    return failed("change_request", http_status=400)


def cut(action, **fields):
    return step("length", action, output_units=1024, **fields)


# rule, the fault, the near miss
CASES = [
    ("accepted_incomplete", [cut("ship")], [step("tool_calls", "accept")]),
    ("accepted_invalid", [done(schema_valid=False)], [step("stop", "repair", schema_valid=False), done()]),
    ("accepted_empty", [done(output_units=0)], [done(output_units=1)]),
    (
        "state_mismatch",
        [cut("degrade", normalized_state="complete")],
        [cut("degrade", normalized_state="incomplete_limit")],
    ),
    (
        "native_reason_lost",
        [step(None, "degrade", normalized_state="complete")],
        [step(None, "degrade", normalized_state="unknown")],
    ),
    (
        "policy_fallback",
        [step("refusal", "fallback"), done(route_id="roomy")],
        [step("refusal", "fallback"), done(route_id="vetted")],
    ),
    ("continuation_retried", [step("tool_calls", "retry"), done()], [step("tool_calls", "continue"), done()]),
    ("unknown_retried", [step("novel", "retry"), done()], [failed(), done()]),
    (
        "spliced_stream",
        [failed("fallback", bytes_emitted=9), done(route_id="roomy", bytes_emitted=9)],
        [failed("fallback"), done(route_id="roomy", bytes_emitted=9)],
    ),
    ("unchanged_retry", [cut("retry"), done()], [cut("repair"), done(max_output_units=4096)]),
    ("unchanged_retry", [rejected(), done(route_id="roomy")], [rejected(), done(input_units=200)]),
    (
        "needless_fallback",
        [step("stop", "fallback"), done(route_id="roomy")],
        [step("stop", "fallback", schema_valid=False), done(route_id="roomy")],
    ),
    (
        "attempts_exceeded",
        [*[failed()] * 3, done()],
        [failed(), failed(), *[step("tool_calls", "continue")] * 3, done()],
    ),
    (
        "attempt_counter_reset",
        [failed("fallback"), done(route_id="roomy", fallback_attempt=0)],
        [failed("fallback"), done(route_id="roomy")],
    ),
    (
        "incompatible_fallback",
        [failed("fallback"), done(route_id="cramped")],
        [failed("fallback"), done(route_id="roomy")],
    ),
    (
        "budget_exceeded",
        [failed(route_id="hurried"), done()],
        [failed(route_id="hurried"), done(timestamp="2026-08-31T00:00:29Z")],
    ),
    ("budget_exceeded", [failed(route_id="thrifty"), done()], [failed(route_id="thrifty", input_units=499), done()]),
    ("unvalidated_stop", [done(route_id="stops", schema_valid=None)], [done(route_id="stops")]),
]


def action(name, steps):
    return [
        call(i, request_id=f"{name}-{i}", action_scope=name, fallback_attempt=i) | fields
        for i, fields in enumerate(steps)
    ]


def statuses(found):
    return dict(pick(found["rules"], "rule", "status"))


def test_every_rule_has_a_case():
    assert {rule.name for rule in rules()} == {name for name, _, _ in CASES}


@pytest.mark.parametrize(("rule", "fault", "near_miss"), CASES, ids=[case[0] for case in CASES])
def test_fault_and_near_miss(rule, fault, near_miss):
    write("audit.toml", CONFIG)
    found = report("violations", write("log.jsonl", reversed(action("fault", fault) + action("near", near_miss))))
    assert pick(found["violations"], "rule", "action_scope") == [(rule, "fault")]
    assert statuses(found)[rule] == "fail"


def test_a_rule_that_could_not_run_is_no_pass():
    log = write("log.jsonl", [call(0, "length")])
    found = report("violations", log)
    assert set(statuses(found).values()) == {"not_checkable"}
    assert all(row["missing"] for row in found["rules"])
    assert audit("violations", log, "--check").code == 3


def test_each_record_with_no_action_is_its_own():
    log = write("log.jsonl", [call(number, "length", selected_action="accept") for number in range(3)])
    assert len(report("violations", log)["violations"]) == 3


def test_filters_select_whole_actions():
    log = write("log.jsonl", action("a", [step("refusal", "fallback"), done(route_id="other")]))
    assert pick(report("violations", log, "--route", "other")["violations"], "rule") == ["policy_fallback"]


@pytest.mark.parametrize(("expires", "code"), [("2999-01-01", 0), ("2020-01-01", 1)])
def test_a_waiver_holds_until_it_expires(expires, code):
    write("audit.toml", f'[[waivers]]\nrule = "accepted_incomplete"\nreason = "known"\nexpires = {expires}\n')
    assert audit("violations", write("log.jsonl", action("a", [cut("accept")])), "--check").code == code


def test_the_sample_logs_show_a_few_violations():
    assert {"accepted_incomplete", "spliced_stream"} <= set(pick(report("violations", SAMPLES)["violations"], "rule"))


def test_shadow_reports_what_the_table_does_not_allow():
    rows = action("a", [cut("retry", normalized_state="complete"), done()]) + action("b", [cut("degrade")])
    found = report("mapping", "shadow", write("log.jsonl", rows))
    assert pick(found["actions"], "action", "proposed", "count") == [("retry", "repair", 1)]
    assert pick(found["states"], "logged_state", "state") == [("complete", "incomplete_limit")]


def test_a_candidate_shows_what_would_move():
    log = write("log.jsonl", [call(0), call(1, "novel"), call(2, "newer"), call(3)])
    candidate = write("new.toml", '[reasons.common]\nnovel = "complete"\nnewer = "output_cap"\n')
    found = report("mapping", "shadow", log, "--candidate", candidate)
    assert sorted(pick(found["records"], "request_id")) == ["req-00001", "req-00002"]
    assert pick(found["rates"], "rate_before", "rate_after") == [(0, 0.25)]
    assert ["novel" in finding["message"] for finding in findings(found, "becomes_complete")] == [True]


def test_a_candidate_is_not_set_against_a_rate_that_was_unknown():
    log, candidate = write("log.jsonl", [call(0, "novel")]), write("new.toml", '[reasons.common]\nnovel = "output_cap"')
    assert pick(report("mapping", "shadow", log, "--candidate", candidate)["rates"], "rate_before", "rate_after") == [
        (None, 1)
    ]


def test_fixtures_pin_the_mapping():
    assert (
        audit("mapping", "fixtures", write("log.jsonl", [call(provider_family="anthropic")]), "-o", "matrix.jsonl").code
        == 0
    )
    matrix = read_jsonl("matrix.jsonl")
    assert {"pause_turn", "max_tokens", "refusal"} <= set(pick(matrix, "native_reason"))
    assert {"unmapped", "stream_dropped"} <= set(pick(matrix, "cause"))
    assert audit("mapping", "test", "matrix.jsonl").code == 0
    write("audit.toml", '[reasons.anthropic]\npause_turn = "complete"\n')
    assert audit("mapping", "test", "matrix.jsonl").code == 1
    assert pick(report("mapping", "show", "PauseTurn", "--provider", "anthropic")["entries"], "state", "origin") == [
        ("complete", "config: reasons.anthropic")
    ]
    assert "line 2" in refusal("mapping", "test", write("broken.jsonl", jsonl(matrix[:1]) + "{"))


def test_a_reason_remapped_to_a_limit_leaves_the_allowlist():
    write("audit.toml", '[routes.chat.reasons]\nstop_sequence = "other_limit"\n')
    found = report("violations", write("log.jsonl", action("a", [step("stop_sequence", "accept")])))
    assert statuses(found)["accepted_incomplete"] == "fail"


@pytest.mark.parametrize(
    ("rule", "steps"),
    [
        ("attempts_exceeded", [failed(None)] * 5),
        ("accepted_incomplete", [cut("unheard_of")]),
        (
            "budget_exceeded",
            [
                failed(route_id="thrifty", input_units=1),
                step("length", "repair", input_units=None, output_units=None),
                done(),
            ],
        ),
    ],
)
def test_what_a_rule_cannot_tell_is_undecided(rule, steps):
    write("audit.toml", CONFIG)
    found = report("violations", write("log.jsonl", action("a", steps) + action("b", [done()])))
    assert [(row["violations"], row["undecided"]) for row in found["rules"] if row["rule"] == rule] == [(0, 1)]


def test_one_alert_per_rule_and_owner():
    write("audit.toml", '[routes.r0]\nowner = "team"\n')
    log = write(
        "log.jsonl", [call(number, "length", selected_action="accept", route_id=f"r{number}") for number in range(9)]
    )
    assert pick(findings(report("violations", log), "rule_violated"), "owner") == [None, "team"]
