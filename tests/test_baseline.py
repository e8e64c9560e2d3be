"""`baseline` and `unmapped`, with the filters and exit codes that every report shares."""

import random
import re
import tomllib

import numpy as np
import pytest
from support import audit, call, findings, pick, refusal, report, routes, traffic, write

from audit import open_logs
from audit.detection.incidents.change_points import changes_in

MIXED = [
    *(call(number) for number in range(90)),
    *(call(number, "length") for number in range(90, 98)),
    call(98, None, stream_started=True),
    call(99, None),
    call(100, None, http_status=503, output_units=None),
]


def test_counts():
    row = routes(write("log.jsonl", [{**row, "timestamp": None} for row in MIXED]))["chat"]
    assert pick([row], "records", "generations", "truncated", "interrupted", "no_reason", "complete", "unknown") == [
        (101, 100, 8, 1, 1, 90, 3)
    ]
    assert pick([row], "rate", "rate_low", "rate_high")[0] == pytest.approx((0.08, 0.0411, 0.15), abs=1e-4)


def test_a_route_with_no_reasons_cannot_be_judged():
    log = write("log.jsonl", [call(number, None) for number in range(5)])
    assert routes(log)["chat"]["rate"] is None
    result = audit("baseline", log, "--check")
    assert (result.code, result.out[:12]) == (3, "Cannot judge")


@pytest.mark.parametrize(("cut", "missing", "code"), [(0, 0, 0), (12, 0, 0), (50, 0, 1), (0, 100, 3), (50, 100, 1)])
def test_max_rate_can_fail_but_not_pass_on_a_lower_bound(cut, missing, code):
    write("audit.toml", "[defaults]\nmax_rate = 0.01\n")
    reasons = ["length"] * cut + [None] * missing + ["stop"] * (1000 - cut - missing)
    log = write(
        "log.jsonl", [call(number, reason, timestamp=None, output_units=None) for number, reason in enumerate(reasons)]
    )
    assert audit("baseline", log, "--check").code == code
    assert (routes(log)["chat"]["rate_high"] is None) == bool(missing)


def test_bursts_widen_the_interval():
    def width(is_cut):
        row = routes(write("log.jsonl", [call(n, "length" if is_cut(n) else "stop") for n in range(6000)]))["chat"]
        assert row["rate"] == 0.05
        return row["rate_high"] - row["rate_low"]

    assert width(lambda n: n % 1200 < 60) > 3 * width(lambda n: n % 20 == 0)


def test_filters_and_days_follow_the_zone():
    log = write(
        "log.jsonl", [*(call(60 * hour) for hour in range(48)), call(1, timestamp=None), call(2, route_id="other")]
    )
    found = report(
        "baseline",
        log,
        "--route",
        "chat",
        "--since",
        "2026-08-31",
        "--until",
        "2026-09-02",
        "--tz",
        "Asia/Tokyo",
        "--by",
        "day",
    )
    assert pick(found["routes"], "day", "records") == [("2026-08-31", 15), ("2026-09-01", 24)]
    assert found["coverage"]["filtered"] == 11
    assert findings(found, "untimed_records")


def test_the_rate_per_action_counts_retries_once():
    rows = [call(0, "length", action_scope="a"), call(1, "length", action_scope="a"), call(2, action_scope="b")]
    assert pick(routes(write("log.jsonl", rows)).values(), "rate", "action_rate") == [(2 / 3, 0.5)]


def test_three_hundred_routes_fit_a_terminal_worst_first():
    rows = [
        call(n, "length" if n % 300 == 77 else "stop", route_id=f"a-rather-long-route-name-{n % 300}")
        for n in range(3000)
    ]
    lines = audit("baseline", write("log.jsonl", rows)).out.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) < 100
    assert "name-77" in lines[0] + lines[1]
    assert lines[-1] == "Next: audit changes log.jsonl"


def test_percentiles():
    rows = traffic(1000)
    lengths = sorted(pick(rows, "output_units"))
    row = routes(write("log.jsonl", rows))["chat"]
    assert (row["output_p50"], row["output_p99"]) == (lengths[499], lengths[989])


def test_one_unmapped_value_is_an_alert_with_toml_that_decides_nothing():
    write("audit.toml", '[routes.chat]\nowner = "team"\n')
    log = write("log.jsonl", [call(), call(1, "brand new", provider_family="openai", selected_action="accept")])
    (value,) = report("unmapped", log)["values"]
    assert pick([value], "native_reason", "count", "routes", "models", "owners", "actions") == [
        ("brand new", 1, ["chat"], ["general"], ["team"], {"accept": 1})
    ]
    assert audit("unmapped", log, "--check").code == 1
    assert tomllib.loads(value["toml"]) == {"reasons": {"openai": {}}}
    write("audit.toml", value["toml"].replace("# brand", "brand").replace("CHOOSE_A_CAUSE", "incomplete_limit"))
    assert (audit("unmapped", log, "--check").code, routes(log)["chat"]["truncated"]) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        ["--since", "soon"],
        ["--tz", "Mars"],
        ["--by", "colour"],
        ["--format", "xml"],
        ["--nope"],
        ["--field", "x=y"],
        ["--db", "a"],
        ["--config", "absent.toml"],
        ["--memory-limit", "lots"],
        ["--input-format", "xml"],
        ["--output", "log.jsonl", "--format", "csv"],
    ],
)
def test_a_bad_option_gets_one_line(options):
    assert refusal("baseline", write("log.jsonl", [call()]), *options).startswith("error: ")


def test_a_slip_in_a_configured_name_is_pointed_out():
    write(
        "audit.toml",
        '[routes.Chat]\naccept = ["compelte", "end_turn"]\n[routes.elsewhere]\n[reasons.antropic]\nx = "complete"\n',
    )
    slips = findings(report("baseline", write("log.jsonl", [call()])), "config_unmatched")
    assert [slip["message"].split()[1] for slip in slips] == ["accept", "reasons.antropic", "routes.Chat"]


def test_one_table_unless_more_is_asked_for():
    log = write("log.jsonl", MIXED)
    brief, full = audit("baseline", log).out, audit("baseline", log, "--detail").out
    assert len(re.findall("(?m)^Route  ", brief)) == 1
    assert re.search(r"Interrupted\nchat .* 1\n", brief)
    assert len(re.findall("(?m)^Route  ", full)) == 3
    assert "Interrupted" not in audit("baseline", write("quiet.jsonl", MIXED[:98])).out
    for name in ("json", "csv"):
        assert audit("baseline", log, "--format", name) == audit("baseline", log, "--format", name, "--detail")
    with open_logs(log) as logs:
        assert "p99" in logs.baseline(detail=True)._repr_html_()
        assert "p99" not in logs.baseline()._repr_html_()


def test_the_newest_call_is_that_of_the_scope():
    stray = call(3, timestamp="2199-01-01T00:00:00Z")
    log = write("log.jsonl", [call(0), call(1, attempt=2), call(2), stray, call(4, timestamp=None, route_id="untimed")])
    assert report("baseline", log)["newest"] == "2026-08-31T00:02:00+00:00"
    assert report("baseline", log, "--until", "2026-08-31 00:02")["newest"] == "2026-08-31T00:01:00+00:00"
    assert report("baseline", log, "--where", "reason=stop")["newest"] == "2026-08-31T00:02:00+00:00"
    assert report("baseline", log, "--route", "untimed")["newest"] is None


def seven_weeks(rate_at):
    """Ten calls an hour. ``rate_at(day)`` is the chance of a cut, or None where no reason is logged."""
    rng = random.Random(0)
    rates = {minute: rate_at(minute / 1440) for minute in range(0, 49 * 1440, 6)}
    reasons = {n: None if rate is None else "length" if rng.random() < rate else "stop" for n, rate in rates.items()}
    return write("log.jsonl", [call(number, reason) for number, reason in reasons.items()])


@pytest.mark.parametrize(
    ("rate_at", "opening"),
    [
        (
            lambda day: 0.13 if day >= 44 else 0.001,
            r"Route chat has risen to 1[1-4]\.\d% truncated since Wed 2026-10-14",
        ),
        (
            lambda day: 0.3 if 10 <= day < 20 else 0.002,
            r"Route chat has fallen to 0\.\d+% truncated since S(at|un) 2026-09",
        ),
        (
            lambda day: 0.5 if day >= 48.5 else 0.2 if 5 <= day < 15 else 0.002,
            r"Route chat has risen to \d\d\.\d% .* Sun",
        ),
        (lambda day: 0.05, r"\d+ of"),
        (lambda day: 0.3 if day % 1 > 0.8 else 0.01, r"\d+ of"),
        (lambda day: 0.2 if day % 7 >= 5 else 0.01, r"\d+ of"),
        (lambda day: None if day >= 40 else 0.05, "At least"),
    ],
    ids=["rise", "cure", "relapse", "steady", "nights", "weekends", "reasons lost"],
)
def test_the_headline_gives_the_present_rate_where_the_average_hides_it(rate_at, opening):
    log = seven_weeks(rate_at)
    verdict = report("baseline", log)["verdict"]
    assert re.match(opening, verdict)
    if told := re.search(r"to (\S+)% truncated since \w+ (\S+ \S+)", verdict):
        assert 100 * routes(log, "--since", told[2])["chat"]["rate"] == pytest.approx(float(told[1]), rel=0.05)


def test_bursts_are_rarely_taken_for_a_new_level():
    rng, seconds = np.random.default_rng(0), np.arange(0, 1000 * 3600, 90.0)
    series = [rng.random(len(seconds)) < rng.beta(1, 50, 1000).repeat(40) for _ in range(50)]
    assert sum(bool(changes_in(seconds, events)) for events in series) <= 2
