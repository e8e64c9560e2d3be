"""Hidden cuts: no crash and no alarm by chance, while real ones are still found."""

import numpy as np
import polars as pl
import pytest
from support import audit, call, findings, pick, report, routes, traffic, write


def hidden_cuts(log):
    return pick(findings(report("baseline", log), "hidden_cuts"), "route_id", "severity")


def honest_calls(seed, route_count, caps):
    """300,000 calls whose every cut is logged."""
    rng = np.random.default_rng(seed)
    wanted = rng.lognormal(5, 0.8, 300_000).astype(int) + 1
    cap = rng.choice(caps, len(wanted))
    return pl.DataFrame(
        {
            "route": (np.arange(len(wanted)) % route_count).astype(str),
            "finish_reason": np.where(wanted > cap, "length", "stop"),
            "max_tokens": cap,
            "completion_tokens": np.minimum(wanted, cap),
        }
    )


@pytest.mark.parametrize("command", ["baseline", "changes", "caps", "review"])
def test_a_bump_just_under_a_logged_cap_is_reported_on(command):
    lengths = [*range(300, 613, 8), 611, 611, 611, 612, 612, 612, 612, 613, 613, 614, 614]
    rows = [
        call(number, "length" if length == 614 else "stop", output_units=length, max_output_units=614)
        for number, length in enumerate(lengths)
    ]
    assert audit(command, write("log.jsonl", rows)).code == 0
    assert pick(routes("log.jsonl").values(), "generations", "truncated") == [(51, 2)]


@pytest.mark.parametrize("seed", [1, 2])
def test_many_honest_routes_raise_nothing_and_do_not_drown_a_real_one(seed):
    calls = honest_calls(seed, 3000, [1024])
    hiding = calls.head(1000).with_columns(route=pl.lit("hiding"), finish_reason=pl.lit("stop"))
    pl.concat([calls, hiding]).write_parquet("log.parquet")
    assert hidden_cuts("log.parquet") == [("hiding", "alert")]


def test_many_honest_caps_on_one_route_raise_nothing():
    honest_calls(0, 1, range(500, 1500)).write_parquet("log.parquet")
    assert routes("log.parquet")["0"]["suspected"] > 3
    assert hidden_cuts("log.parquet") == []


def test_cuts_that_are_hidden_at_many_caps_are_an_alert():
    honest_calls(0, 1, range(500, 1500)).head(5000).with_columns(finish_reason=pl.lit("stop")).write_parquet(
        "a.parquet"
    )
    assert hidden_cuts("a.parquet") == [("0", "alert")]


@pytest.mark.parametrize(("count", "severity"), [(1, "warning"), (2, "alert")])
def test_a_few_answers_at_the_cap_of_a_lone_route_are_reported(count, severity):
    rows = [call(number, max_output_units=1024) for number in range(50)]
    rows += [call(50 + number, output_units=1024, max_output_units=1024) for number in range(count)]
    assert hidden_cuts(write("log.jsonl", rows)) == [("chat", severity)]


@pytest.mark.parametrize("places", [(100, 400, 700, 900), (500, 501, 502, 503)], ids=["apart", "in a burst"])
def test_four_equal_answers_are_no_cap_when_most_are_longer(places):
    lengths = np.random.default_rng(0).permutation([*range(3000, 5000, 30), *range(7000, 16_300, 10)]).tolist()
    for place in places:
        lengths[place] = 5780
    log = write("log.jsonl", [call(number, output_units=length) for number, length in enumerate(lengths)])
    assert routes(log)["chat"]["suspected"] == 0
    assert hidden_cuts(log) == []


def test_the_unlogged_cap_of_one_caller_among_others_is_found():
    def change(row, day, rng):
        if rng.random() < 0.3:
            row |= {"ceiling": 512, "cut_as": "stop"}

    assert hidden_cuts(write("log.jsonl", traffic(4000, cap=None, change=change))) == [("chat", "alert")]
