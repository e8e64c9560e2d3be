"""For every finding in the reference, a small case that raises it."""

import json
import re
from datetime import UTC, datetime

import pytest
from made_up_logs import LOGS, chat, litellm
from support import MONDAY, ROOT, audit, call, findings, jsonl, pick, report, traffic, write

DAY = 24  # hours
STORE = ("--db", "store.duckdb")


def calls(count, reason="stop", start=0, **fields):
    return [call(start + number, reason, **fields) for number in range(count)]


def hourly(days, cuts=lambda hour: 0, each=10, **fields):
    """``each`` calls an hour, of which ``cuts(hour)`` are cut."""
    return [
        call(60 * hour + place % 60, "length" if place < cuts(hour) else "stop", request_id=None, **fields)
        for hour in range(days * DAY)
        for place in range(each)
    ]


def step(days, at, before, after):
    return hourly(days, lambda hour: before if hour < at * DAY else after)


def edited(rows, start, stop=None, **fields):
    """The rows with these fields changed from one day up to another."""
    return [row | fields if start <= day_of(row) < (stop or 1000) else row for row in rows]


def day_of(row):
    return (datetime.fromisoformat(row["timestamp"]) - MONDAY).total_seconds() / 86_400


def on(command, *logs, options="", config=None):
    """A case that runs a command on logs. Each log is its content, or a function that makes it."""

    def case():
        if config:
            write("audit.toml", config)
        paths = [write(f"log-{number}.jsonl", log() if callable(log) else log) for number, log in enumerate(logs)]
        return report(*command.split(), *paths, *options.split())

    return case


def traffic_moves():
    """The route that is always cut more often takes over."""
    steady, cut_often = hourly(14), hourly(14, lambda hour: 5, route_id="long")
    early = [row for number, row in enumerate(cut_often) if day_of(row) < 7 and number % 5 == 0 and number % 50 < 10]
    return steady + early + [row for row in cut_often if day_of(row) >= 7]


def quiet_weekend():
    """As many cuts as on a weekday, among half the calls."""
    weekdays, weekend = hourly(7, lambda hour: 2, 20), hourly(7, lambda hour: 2)
    return [row for row in weekdays if day_of(row) < 5] + [row for row in weekend if day_of(row) >= 5]


def one_caller_is_capped(row, day, rng):
    row |= {"ceiling": 512, "cut_as": "stop"} if rng.random() < 0.3 else {}


def growing(row, day, rng):
    row["wanted"] = round(row["wanted"] * 1.06 ** max(day - 7, 0))


def relabelled(row, day, rng):
    row["cut_as"] = "length" if day < 9 else "stop"


def becomes_complete():
    write("candidate.toml", '[reasons.common]\nnovel = "natural"')
    return on("mapping shadow", calls(1, "novel"), options="--candidate candidate.toml")()


def fixture_differs():
    fixtures = write("fixtures.jsonl", [{"native_reason": "length", "state": "complete"}])
    result = audit("mapping", "test", fixtures, "--format", "json")
    assert result.code == 1
    return json.loads(result.out)


def passed_over(content):
    write("logs/good.jsonl", calls(2))
    write("logs/other.jsonl", content)
    return report("baseline", "logs")


def unfinished_ingest():
    """The first file is large enough to be stored on its own, before the second stops the run."""
    write("logs/a.jsonl", calls(2000, reply="x" * 5000))
    write("logs/b.jsonl", jsonl(calls(2)) + "{damaged\n")
    assert audit("ingest", "logs", *STORE, "--strict").code == 2
    return report("baseline", *STORE)


def read_differently():
    log = write("log.jsonl", calls(2, team="search"))
    report("ingest", log, *STORE)
    write("audit.toml", '[fields]\nroute_id = "team"')
    return report("baseline", *STORE)


def older_than_pruning():
    rows = [call(number, timestamp=datetime(2020, 1, number, tzinfo=UTC).isoformat()) for number in (1, 2, 20)]
    report("ingest", write("new.jsonl", rows[1:]), *STORE, "--prune-before", "2020-01-10")
    return report("ingest", write("old.jsonl", rows[:1]), *STORE)


MAX_RATE = "[defaults]\nmax_rate = 0.01"
OLD_WAIVER = '[[waivers]]\nrule = "accepted_incomplete"\nreason = "a fix is coming"\nexpires = 2020-01-01'
ACCEPTED_CUT = calls(1, "length", selected_action="accept", action_scope="a")
AT_THE_CAP = calls(20, output_units=512, max_output_units=512)
OPEN_STREAM = {"stream_started": True, "output_units": None}
UNTIMED = [call(number, timestamp=None) for number in range(100, 103)]

CASES = [
    ("rate_above_max", "alert", on("baseline", calls(9) + calls(9, "length", 9), config=MAX_RATE)),
    ("high_rate", "warning", on("review", calls(30) + calls(20, "length", 30))),
    ("high_rate", "alert", on("review", lambda: hourly(14) + calls(20, "length", 15_000, route_id="new"))),
    ("hidden_cuts", "alert", on("baseline", AT_THE_CAP)),
    ("hidden_cuts", "warning", on("changes", AT_THE_CAP)),
    ("length_spike", "note", on("baseline", lambda: traffic(3000, cap=None, change=one_caller_is_capped))),
    ("nearing_cap", "note", on("caps", lambda: traffic(5000, cap=4096, change=growing))),
    ("logging_changed", "warning", on("changes", lambda: traffic(3000, cap=512, change=relabelled))),
    ("route_renamed", "note", on("changes", lambda: edited(hourly(6), 3, route_id="chat-v2"))),
    ("unread_reasons", "warning", on("baseline", jsonl(calls(3)) + "<finish_reason>length</finish_reason>\n")),
    ("unmapped_value", "alert", on("baseline", calls(1, "novel"))),
    ("cap_misses_target", "alert", on("caps", calls(50) + calls(20, "length", 50, output_units=256))),
    ("caps_drift", "note", on("caps", calls(500), options="--target 1%")),
    (
        "new_side_worse",
        "alert",
        on(
            "compare", calls(50) + calls(20, "length", 50, model_alias="b"), options="--old model=general --new model=b"
        ),
    ),
    ("cannot_judge", "warning", on("baseline", calls(3, None))),
    ("missing_reasons", "warning", on("baseline", calls(3) + calls(3, None, 3))),
    ("max_rate_unverified", "warning", on("baseline", calls(3) + calls(3, None, 3), config=MAX_RATE)),
    ("no_successful_ending", "warning", on("baseline", calls(3, "length"))),
    ("rewritten_reasons", "warning", on("baseline", [litellm("call-a", chat("chat-a", "stop"), spend=0)])),
    ("known_loss", "warning", on("baseline", [litellm("call-a", "{}", spend=0)])),
    ("silent_backend", "warning", on("baseline", calls(20, None, stream_started=True))),
    (
        "placeholder_records",
        "warning",
        on("baseline", calls(20, stream_started=True, stream_finished=True) + calls(20, None, 20, **OPEN_STREAM)),
    ),
    ("sampled", "note", on("baseline", calls(50, sample_rate=0.1))),
    ("score_in_doubt", "alert", on("scores", calls(9, score=1) + calls(3, "length", 9, score=0))),
    ("unscored_samples", "warning", on("scores", calls(9, score=1) + calls(3, "length", 9) + calls(5, start=12))),
    ("runs_unclear", "note", on("scores", *(calls(9, start=n, score=1, model_alias=None) for n in (0, 9)))),
    ("cap_too_short", "warning", on("scores", calls(30, "length", output_units=4, max_output_units=4, score=0))),
    ("model_as_route", "note", on("baseline", calls(1, route_id=None))),
    ("health_probes", "note", on("baseline", calls(1, "length", output_units=1, max_output_units=1))),
    ("rate_rose", "alert", on("changes", lambda: step(6, 3, 0, 3))),
    ("recent_rise", "alert", on("changes", lambda: hourly(6, lambda hour: 10 * (hour == 6 * DAY - 1)))),
    ("rose_at_time", "alert", on("changes", lambda: step(2, 1, 1, 2), options="--at 2026-09-01")),
    ("no_timestamps", "warning", on("changes", UNTIMED)),
    ("reasons_lost", "warning", on("changes", lambda: edited(hourly(6), 3, native_reason=None))),
    ("rate_fell", "note", on("changes", lambda: step(6, 3, 3, 0))),
    ("trivial_change", "note", on("changes", lambda: hourly(2, lambda hour: 900 if hour < DAY else 940, 1000))),
    ("old_change", "note", on("review", lambda: hourly(21, lambda hour: 3 * (4 * DAY <= hour < 8 * DAY)))),
    ("spike", "note", on("changes", lambda: hourly(6, lambda hour: 10 if hour == 50 else hour % 20 == 0))),
    ("possible_cycle", "note", on("changes", quiet_weekend)),
    ("logging_began", "note", on("changes", lambda: edited(hourly(6), 0, 3, native_reason=None))),
    ("short_history", "note", on("changes", lambda: hourly(3))),
    ("rule_violated", "alert", on("violations", ACCEPTED_CUT)),
    ("action_not_allowed", "alert", on("mapping shadow", ACCEPTED_CUT)),
    ("state_differs", "alert", on("mapping shadow", calls(1, "length", normalized_state="complete"))),
    ("state_differs", "warning", on("mapping shadow", calls(1, normalized_state="incomplete_limit"))),
    ("becomes_complete", "alert", becomes_complete),
    ("fixture_differs", "alert", fixture_differs),
    ("unknown_action", "warning", on("violations", calls(1, selected_action="ponder"))),
    ("rerun_upper_bound", "warning", on("records", calls(1, "length"), options="--unrecovered")),
    ("waiver_expired", "warning", on("violations", ACCEPTED_CUT, config=OLD_WAIVER)),
    ("rules_summary", "note", on("review", calls(3, selected_action="accept"))),
    ("stale_logs", "warning", on("review", calls(3), options="--until 2026-09-20")),
    ("nothing_to_review", "warning", on("review", UNTIMED)),
    ("route_silent", "warning", on("review", lambda: hourly(6) + hourly(2, route_id="gone"))),
    ("gap_in_logs", "warning", on("review", lambda: [row for row in hourly(14) if not 10 <= day_of(row) < 11])),
    ("value_vanished", "warning", on("review", lambda: step(14, 6, 3, 0))),
    ("value_new", "note", on("review", lambda: step(14, 13, 0, 1))),
    ("traffic_moved", "note", on("review", traffic_moves)),
    ("unreadable_lines", "warning", on("baseline", jsonl(calls(3)) + "{damaged\n")),
    ("wrong_type", "warning", on("baseline", [*calls(3), call(3, output_units="many")])),
    ("file_passed_over", "warning", lambda: passed_over([{"colour": "red"}])),
    ("file_passed_over", "note", lambda: passed_over("")),
    ("mixed_formats", "warning", on("baseline", jsonl(calls(900)) + LOGS["bedrock_log"][1])),
    ("possible_overlap", "warning", on("baseline", LOGS["chat"][1], LOGS["openrouter"][1])),
    ("doubtful_copies", "warning", on("baseline", [{"id": "trace", "finish_reason": "stop"}] * 2)),
    ("unmatched_path", "warning", on("baseline", calls(3), options="--field policy_class=nowhere")),
    ("filter_matches_nothing", "warning", on("baseline", calls(3), options="--route chat --route nowhere")),
    ("untimed_records", "warning", on("baseline", calls(3) + UNTIMED, options="--since 2026-08-01")),
    ("stray_times", "warning", on("review", [*calls(300), call(300, timestamp="2162-01-01T00:00:00Z")])),
    ("config_unmatched", "warning", on("baseline", calls(3), config="[routes.chats]\nmax_rate = 0.5")),
    ("mended_rows", "note", on("baseline", jsonl(calls(3)) + jsonl(calls(2, start=3)).replace("\n", "", 1))),
    ("sensitive_paths", "note", on("inspect", calls(3, prompt="Write me a poem"))),
    ("unfinished_ingest", "warning", unfinished_ingest),
    ("read_differently", "warning", read_differently),
    ("older_than_pruning", "warning", older_than_pruning),
]


@pytest.mark.parametrize(("name", "severity", "case"), CASES, ids=[f"{name}-{severity}" for name, severity, _ in CASES])
def test_the_finding_is_raised(name, severity, case):
    assert set(pick(findings(case(), name), "severity")) == {severity}


def test_an_ordinary_log_raises_nothing():
    assert on("baseline", calls(50))()["findings"] == []


def test_every_finding_in_the_reference_has_a_case_at_its_severity():
    section = (ROOT / "docs/reference.md").read_text().split("\n## Findings\n")[1].split("\n## ")[0]
    documented = set(re.findall(r"\| `(\w+)` \| (\w+) \|", section))
    assert documented - {(name, severity) for name, severity, _ in CASES} == set()
    assert {name for name, _ in documented} == {name for name, _, _ in CASES}
