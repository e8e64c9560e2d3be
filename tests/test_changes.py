"""`changes` finds each planted explanation, and nothing in a clean twin."""

from datetime import datetime, timedelta

import pytest
from support import MONDAY, SAMPLES, audit, call, findings, pick, report, traffic, write

ONSET = 8.6  # days


def cap_lowered(row, rng):
    row["max_output_units"] = 700


def unlogged_cap_lowered(row, rng):
    row["ceiling"] = 700


def traffic_mix(row, rng, share=0.4):
    if rng.random() < share:
        row |= {"model_alias": "wordy", "wanted": 4 * row["wanted"]}


def longer_inputs(row, rng):
    row |= {"input_units": 3 * row["input_units"], "wanted": 3 * row["wanted"]}


def reasoning(row, rng):
    thoughts = round(rng.expovariate(1 / 700))
    row |= {"reasoning_units": min(thoughts, 2048), "wanted": row["wanted"] + thoughts}


def time_limit(row, rng):
    if rng.random() < 0.08:
        row |= {
            "native_reason": "length",
            "latency_ms": 30_000 + rng.randrange(200),
            "output_units": rng.randrange(100, 1500),
        }


def runaway(row, rng):
    if rng.random() < 0.06:
        row["wanted"] = 10**6


def relabelled(row, rng):
    row["cut_as"] = "length"


def longer_outputs(row, rng):
    row["wanted"] *= 3


def unexplained(row, rng):
    if rng.random() < 0.08:
        row["native_reason"] = "length"


PLANTED = [
    (cap_lowered, "cap_lowered", 2048, None),
    (unlogged_cap_lowered, "cap_lowered", None, None),
    (traffic_mix, "traffic_mix", 2048, lambda row, rng: traffic_mix(row, rng, 0.03)),
    (longer_inputs, "longer_inputs", 2048, None),
    (reasoning, "reasoning", 2048, lambda row, rng: row.update(reasoning_units=0)),
    (time_limit, "time_limit", 2048, None),
    (runaway, "runaway", 16_384, None),
    (relabelled, "relabelled", 700, lambda row, rng: row.update(cut_as="stop")),
    (longer_outputs, "longer_outputs", 2048, None),
    (unexplained, "unexplained", 2048, None),
]


def planted(after, before=None, onset=ONSET, **options):
    def change(row, day, rng):
        if edit := after if day >= onset else before:
            edit(row, rng)

    return write("log.jsonl", traffic(change=change, **options))


def days_in(time):
    return (datetime.fromisoformat(time) - MONDAY) / timedelta(days=1)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("after", "name", "cap", "before"), PLANTED, ids=[case[0].__name__ for case in PLANTED])
def test_explanations(after, name, cap, before, seed):
    (change,) = report("changes", planted(after, before, cap=cap, seed=seed))["changes"]
    assert pick([change], "metric", "direction", "explanation", "ongoing") == [("truncated", "up", name, True)]
    assert days_in(change["onset"]) == pytest.approx(ONSET, abs=0.25)
    twin = report("changes", planted(after, before, onset=99, cap=cap, seed=seed))
    assert (twin["changes"], twin["judged"]) == ([], True)


def test_a_label_that_carries_the_change_is_named():
    def tenant(row, rng, factor=1):
        row["tenant"] = rng.choice(["acme", "bolt", "core", "dyne"])
        row["wanted"] *= factor if row["tenant"] == "bolt" else 1

    log = planted(lambda row, rng: tenant(row, rng, 5), tenant)
    (change,) = report("changes", log, "--field", "labels.tenant=tenant")["changes"]
    assert (change["slice"]["dimension"], change["slice"]["value"]) == ("tenant", "bolt")


def at_rate(rate):
    return lambda row, rng: row.update(native_reason="length" if rng.random() < rate else "stop")


@pytest.mark.parametrize("seed", range(4))
def test_a_sharp_jump_is_dated_within_twenty_minutes(seed):
    log = planted(at_rate(0.14), at_rate(0.001), onset=3.607, count=2 * 1440 * 5, days=5, seed=seed)
    (change,) = report("changes", log)["changes"]
    assert days_in(change["onset"]) == pytest.approx(3.607, abs=20 / 1440)
    assert change["excess"] == pytest.approx(0.139 * 2880 * 1.393, rel=0.15)


@pytest.mark.parametrize(("days", "within"), [(0.2, 0.01), (365, 4)])
def test_an_afternoon_and_a_year(days, within):
    (change,) = report("changes", planted(at_rate(0.1), at_rate(0.005), onset=0.6 * days, days=days))["changes"]
    assert days_in(change["onset"]) == pytest.approx(0.6 * days, abs=within)


def test_a_rise_in_the_last_two_hours_is_an_alert_and_an_older_one_a_spike():
    def bursts(row, day, rng):
        at_rate(0.5 if day > 14 - 1 / 24 or 5 < day < 5 + 1 / 24 else 0.002)(row, rng)

    found = report("changes", write("log.jsonl", traffic(change=bursts, cap=None)))
    assert pick(found["findings"], "severity") == ["alert", "note"]
    assert "Sat 2026-09-05 00:00" in findings(found, "spike")[0]["message"]
    assert [round(days_in(onset), 1) for onset in pick(found["changes"], "onset")] == [14]


def test_a_fall_is_no_alert():
    log = planted(at_rate(0.005), at_rate(0.1))
    assert pick(report("changes", log)["changes"], "direction") == ["down"]
    assert audit("changes", log, "--check").code == 0


def test_the_day_that_logging_began_is_a_note():
    found = report(
        "changes", planted(at_rate(0.05), lambda row, rng: row.update(native_reason=None, stream_started=True))
    )
    assert found["changes"] == []
    assert pick(findings(found, "logging_began"), "severity") == ["note"]


def test_negative_answers():
    assert "has a timestamp" in report("changes", write("a.jsonl", [call(timestamp=None)]))["verdict"]
    assert audit("changes", "a.jsonl", "--check").code == 3
    assert (
        "steady since the first call"
        in report("changes", planted(at_rate(0.05), at_rate(0.05)))["unchanged"][0]["answer"]
    )
    assert (
        "too few events"
        in report("changes", planted(at_rate(0.01), at_rate(0.01), count=900))["unchanged"][0]["answer"]
    )


@pytest.mark.parametrize(
    ("moment", "answer"),
    [("tuesday", "yes"), ("2026-09-22 14:05", "yes"), ("2026-09-08 14:00", "no"), ("2026-11-01", "too little data")],
)
def test_a_named_moment(moment, answer):
    assert report("changes", SAMPLES, "--route", "summarize", "--at", moment)["answer"] == answer


def test_the_tuesday_in_the_sample_logs():
    change = report("changes", SAMPLES)["changes"][0]
    assert pick([change], "route_id", "explanation") == [("summarize", "cap_lowered")]
    assert change["onset_earliest"] <= "2026-09-22T14:05" <= change["onset_latest"] < "2026-09-22T16"


def test_reasons_that_stop_being_logged_are_no_calm():
    log = planted(lambda row, rng: row.update(native_reason=None), onset=12)
    assert findings(report("changes", log), "reasons_lost")
    assert pick(report("caps", log)["caps"], "cut_rate") == [None]
    assert audit("review", log, "--until", "2026-09-14", "--check").code == 3


@pytest.mark.parametrize(
    ("after", "evidence"),
    [
        (lambda row, rng: traffic_mix(row, rng, 1), "from model general to model wordy"),
        (lambda row, rng: rng.random() < 0.1 and row.update(max_output_units=1), "--exclude-probes"),
    ],
)
def test_a_model_swap_and_health_probes_are_traffic(after, evidence):
    (change,) = report("changes", planted(after))["changes"]
    assert change["explanation"] == "traffic_mix"
    assert evidence in change["evidence"] + change["remedy"]


def test_hidden_cuts_are_pointed_to_and_can_be_dated():
    log = planted(lambda row, rng: row.update(max_output_units=600, cut_as="stop"))
    assert findings(report("changes", log), "hidden_cuts")
    (change,) = report("changes", log, "--metric", "suspected")["changes"]
    assert days_in(change["onset"]) == pytest.approx(ONSET, abs=0.25)
