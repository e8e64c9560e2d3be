"""Incidents among the distractions of real traffic: daily releases, tenants, two models, nights, older trouble."""

import shlex
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import MONDAY, audit, pick, records

from audit import open_logs

MINUTE, HOUR, DAY = 60, 3600, 86400
ONSET = 9 * DAY + 10 * HOUR  # four hours before that day's release


class Route:
    """Edit its columns in place. A release ships at 14:00 each day, and answers ran long for half of the third."""

    def __init__(self, size=24_000, days=16, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        times = rng.uniform(0, days * DAY, 2 * size)
        self.time = np.sort(times[rng.random(2 * size) < 0.5 - 0.3 * np.cos(2 * np.pi * times / DAY)]).round()
        size = len(self.time)
        self.tenant = rng.choice(["big", "mid", "other", "small"], size, p=[0.6, 0.2, 0.15, 0.05]).astype("U9")
        self.model = rng.choice(["one", "two"], size, p=[0.8, 0.2]).astype("U9")
        self.release = np.char.add("r", ((self.time + 10 * HOUR) // DAY).astype(int).astype(str))
        self.wanted, self.cap = rng.lognormal(np.log(280), 0.5, size), np.full(size, 1024)
        self.ceiling = np.full(size, np.inf)  # a cap that is not logged
        self.draw = rng.random(size)  # who a rollout reaches first
        self.wanted[self.during(2 * DAY, 2.5 * DAY)] *= 2.5

    def during(self, start=ONSET, stop=np.inf):
        return (self.time >= start) & (self.time < stop)

    def staged(self):
        """10% of requests, a day later half, and after another all."""
        return self.draw < np.select([self.during(ONSET + days * DAY) for days in (2, 1, 0)], [1, 0.5, 0.1])

    @property
    def cut(self):
        return self.wanted > np.minimum(self.cap, self.ceiling)

    def save(self, **columns):
        lengths = np.ceil(np.minimum(self.wanted, np.minimum(self.cap, self.ceiling))).astype(int)
        usual = {
            "timestamp": ((MONDAY.timestamp() + self.time) * 1000).astype("int64"), "route": "chat",
            "model": self.model, "finish_reason": np.where(self.cut, "length", "stop"), "completion_tokens": lengths,
            "request_id": np.arange(len(lengths)).astype(str), "max_tokens": self.cap, "tenant": self.tenant,
            "release": self.release,
        }  # fmt: skip
        pl.DataFrame(usual | columns).write_parquet("log.parquet")
        return "log.parquet"

    def incidents(self, **columns):
        return incidents(changes(self.save(**columns)))


def when(seconds):
    return f"{MONDAY + timedelta(seconds=seconds):%Y-%m-%d %H:%M}"


def seconds(time):
    return (datetime.fromisoformat(time) - MONDAY).total_seconds()


def changes(log, until=None, field=(), **options):
    with open_logs(log, field=field, threads=1) as logs:
        report = (logs.where(until=when(until)) if until else logs).changes(**options)
        found = report.to_dict()
    print(*pick(found["findings"], "message"), found.get("at"), sep="\n")  # shown when a story fails
    return found


def incidents(report):
    """All but the older one."""
    return [row for row in report["incidents"] if seconds(row["onset"]) > 3 * DAY or row["ongoing"]]


def told(rows):
    return [(row["slice"] and row["slice"]["value"], row["explanation"], row["severity"]) for row in rows]


def covers(row, moment):
    return seconds(row["onset_earliest"]) - MINUTE <= moment <= seconds(row["onset_latest"]) + MINUTE


def test_a_staged_cap_is_one_incident():
    route = Route()
    route.cap[route.staged()] = 400
    found = route.incidents()
    assert told(found) == [(None, "cap_lowered", "alert")]
    assert covers(found[0], ONSET)
    assert found[0]["impact"]["answers"] == pytest.approx((route.cut & route.during()).sum(), abs=3)


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_staged_in_one_tenant_has_the_rate_of_its_last_stage(seed):
    route = Route(seed=seed)
    route.cap[route.staged() & (route.tenant == "big")] = 400
    found = route.incidents()
    assert told(found) == [("big", "cap_lowered", "alert")]
    last_stage = route.during(ONSET + 2 * DAY) & (route.tenant == "big")
    assert found[0]["rate_now"] == pytest.approx(route.cut[last_stage].mean(), abs=0.02)


def test_growth_under_a_lowered_cap_is_no_stage_of_it():
    route = Route()
    route.cap[route.during()] = 600
    route.wanted[route.during(13 * DAY)] *= 1.8
    assert sorted(pick(route.incidents(), "explanation")) == ["cap_lowered", "longer_outputs"]


def test_a_staged_model_is_one_incident():
    route = Route()
    route.model[route.staged()] = "wordy"
    route.wanted[route.staged()] *= 2.4
    found = route.incidents()
    assert told(found) == [("wordy", "traffic_mix", "alert")]
    assert covers(found[0], ONSET)


@pytest.mark.parametrize("seed", range(2))
def test_a_staged_prompt_is_one_incident(seed):
    route = Route(seed=seed)
    route.wanted[route.staged()] *= 2.4
    report = changes(route.save(prompt_id=np.where(route.staged(), "v2", "v1")), field="labels.prompt_id=prompt_id")
    (found,) = incidents(report)
    assert (found["severity"], covers(found, ONSET)) == ("alert", True)
    assert "v2" in report["verdict"]


def test_a_staged_release_is_dated_from_its_first_answer():
    route = Route(seed=2)
    route.wanted[route.staged()] *= 2.4
    route.release[route.staged()] = "canary"
    (found,) = route.incidents()
    assert (found["release"], seconds(found["onset"])) == ("canary", route.time[route.staged()][0])


def test_a_tenant_that_went_wrong_later_is_not_dated_from_its_arrival():
    route = Route()
    new = route.during(6 * DAY) & (route.draw < 0.2)
    route.tenant[new] = "new"
    route.wanted[new & route.during()] *= 3
    (found,) = route.incidents()
    assert covers(found, ONSET)


def test_a_model_that_was_rolled_back_has_ended():
    route = Route()
    tried = route.during(ONSET, ONSET + DAY) & (route.draw < 0.5)
    route.model[tried] = "wordy"
    route.wanted[tried] *= 2.4
    found = route.incidents()
    assert told(found) == [("wordy", "traffic_mix", "warning")]
    assert seconds(found[0]["ended"]) == pytest.approx(ONSET + DAY, abs=HOUR)
    assert found[0]["impact"]["answers"] == (route.cut & tried).sum()


def test_two_tenants_at_once_are_two_incidents():
    route = Route()
    route.wanted[route.during() & np.isin(route.tenant, ["mid", "small"])] *= 3
    assert told(route.incidents()) == [("mid", "longer_outputs", "alert"), ("small", "longer_outputs", "alert")]


def test_one_tenants_unlogged_cap():
    route = Route()
    route.ceiling[route.during() & (route.tenant == "other")] = 450
    found = route.incidents()
    assert told(found) == [("other", "cap_lowered", "alert")]
    assert "450 tokens" in found[0]["evidence"]
    assert covers(found[0], ONSET)


@pytest.mark.parametrize(("first", "then"), [(600, 300), (300, 600)], ids=["lowered twice", "raised part way"])
def test_a_cap_that_moves_again_is_still_one_incident(first, then):
    route = Route()
    route.cap[:] = 4096
    route.cap[route.during()], route.cap[route.during(ONSET + 3 * DAY)] = first, then
    report = changes(route.save())
    found, (step,) = incidents(report), [row for row in report["changes"] if covers(row, ONSET + 3 * DAY)]
    assert step["rate_after"] == pytest.approx(route.cut[route.during(ONSET + 3 * DAY)].mean(), rel=0.05)
    assert told(found) == [(None, "cap_lowered", "alert")]
    assert covers(found[0], ONSET)
    assert found[0]["remedy"] == "Set max_tokens back to 4,096."
    assert f"the cap went to {then}" in audit("changes", "log.parquet").out


def test_a_nightly_batch_with_its_own_cap_is_no_incident():
    route = Route()
    route.cap[(route.time % DAY < 2 * HOUR) & (route.draw < 0.8)] = 300
    log = route.save()
    assert incidents(changes(log)) == []
    assert incidents(changes(log, until=15 * DAY + 1.5 * HOUR)) == []


def test_a_new_tenant_with_its_own_cap_is_no_alert():
    route = Route()
    new = route.during() & (route.draw < 0.1)
    route.tenant[new], route.cap[new] = "new", 400
    assert [row for row in told(route.incidents()) if row[1] == "cap_lowered" or row[2] == "alert"] == []


def test_interruptions_on_one_provider():
    route = Route()
    provider = np.where(route.draw < 0.25, "azure", "openai")
    dropped = route.rng.random(len(provider)) < np.where(route.during() & (provider == "azure"), 0.15, 0.002)
    reasons = np.where(dropped, "abort", np.where(route.cut, "length", "stop"))
    (found,) = route.incidents(provider=provider, finish_reason=reasons)
    assert (found["metric"], found["slice"]["value"], found["severity"]) == ("interrupted", "azure", "alert")
    assert covers(found, ONSET)


BROKEN, FIXED = 5 * DAY + 8 * HOUR, 5 * DAY + 12 * HOUR


def bad_prompt(seed=0):
    route = Route(40_000, days=6, seed=seed)
    route.wanted[route.during(BROKEN, FIXED)] *= 3
    route.release[route.during(BROKEN, FIXED)], route.release[route.during(FIXED, FIXED + 2 * HOUR)] = "bad", "fix"
    return route


@pytest.mark.parametrize("minutes", [30, 150, 600])
def test_a_prompt_fix_is_seen_soon_and_still_told_later(minutes):
    report = changes(bad_prompt().save(), until=FIXED + minutes * MINUTE)
    (found,) = incidents(report)
    assert (found["ongoing"], found["release"]) == (False, "bad")
    assert seconds(found["ended"]) == pytest.approx(FIXED, abs=10 * MINUTE)
    assert "Fixed on " in report["verdict"]


@pytest.mark.parametrize("seed", [2, 5, 7])
def test_two_separate_rises_do_not_come_and_go(seed):
    found = changes(bad_prompt(seed).save(), until=FIXED + 3 * HOUR)["incidents"]
    assert [(row["ongoing"], row["recurring"]) for row in found] == [(False, False)] * 2


def test_too_early_to_call_it_fixed():
    log = bad_prompt().save()
    report = changes(log, until=FIXED + 2 * MINUTE)
    assert pick(incidents(report), "ongoing") == [True]
    assert "more response" in report["verdict"]
    report = changes(log, until=FIXED + MINUTE, at=when(FIXED))
    assert report["answer"] == "too little data"
    assert "more response" in report["at"][0]["detail"]


@pytest.mark.parametrize(
    ("moment", "answer"), [(FIXED, "yes"), (FIXED - HOUR, "no"), (FIXED + HOUR, "no"), (4 * DAY, "no")]
)
def test_only_the_moment_of_the_fix_is_a_yes(moment, answer):
    assert changes(bad_prompt().save(), until=FIXED + 3 * HOUR, at=when(moment))["answer"] == answer


@pytest.mark.parametrize(("onset", "release"), [(ONSET, None), (ONSET + 4 * HOUR, "r10")])
def test_only_a_release_that_came_with_the_onset_is_named(onset, release):
    route = Route()
    route.wanted[route.during(onset)] *= 2
    found = route.incidents()
    assert (told(found), found[0]["release"]) == ([(None, "longer_outputs", "alert")], release)


def test_drift_does_not_lend_its_date_to_an_incident():
    route = Route(60_000)
    route.wanted[route.during(6 * DAY + 3 * HOUR)] *= 1.15
    route.wanted[route.during(ONSET + 3 * DAY)] *= 2
    (alert,) = [row for row in route.incidents() if row["severity"] == "alert"]
    assert seconds(alert["onset"]) == pytest.approx(ONSET + 3 * DAY, abs=HOUR)


def test_one_tenant_among_a_hundred_thousand():
    route = Route(160_000)
    many = route.tenant != "small"
    route.tenant[many] = (np.arange(many.sum()) % 100_000).astype(str)
    route.wanted[route.during() & ~many] *= 3
    assert told(route.incidents()) == [("small", "longer_outputs", "alert")]


def test_by_chooses_the_slices():
    route = Route()
    route.wanted[route.during() & (route.tenant == "mid")] *= 3
    log = route.save()
    assert pick(incidents(changes(log, by="tenant")), "slice") == [{"dimension": "tenant", "value": "mid"}]
    assert pick(incidents(changes(log, by="model")), "slice") == [None]
    assert audit("changes", log, "--by", "weekday").code == 2


def test_failed_calls_alone_cannot_be_judged():
    route = Route(6000)
    log = route.save(finish_reason=None, http_status=np.where(route.draw < 0.003, 500, 200))
    assert audit("changes", log, "--check").code == 3


def test_the_postmortem_and_the_command_that_lists_its_answers():
    route = Route()
    hit = route.during(ONSET, ONSET + DAY) & (route.tenant == "mid")
    route.cap[hit] = 300
    (found,) = route.incidents()
    assert audit("changes", "log.parquet", "--route", "chat", "-o", "postmortem.md").code == 0
    page = Path("postmortem.md").read_text()
    places = [page.index(f"- {part}:") for part in ("Timeline", "Cause", "Impact", "Fix", "Status")]
    assert places == sorted(places)
    command = next(line for line in page.splitlines() if "audit records" in line and "tenant=mid" in line)
    listed = records(*shlex.split(command[command.index("log.parquet") :].split("`")[0]))
    assert [row["rate_now"] < 0.01 for row in changes("log.parquet")["incidents"]] == [True, True]
    assert len(listed) == found["impact"]["answers"] == (route.cut & hit).sum()


def test_with_action_ids_the_command_lists_what_is_still_to_re_run():
    route = Route(8000)
    route.cap[route.during()] = 400
    actions = np.arange(len(route.time))
    retried = np.flatnonzero(route.cut[:-1] & ~route.cut[1:] & (route.draw[:-1] < 0.5))
    actions[retried + 1] = retried
    log = route.save(action_id=actions.astype(str), attempt=np.arange(len(actions)) - actions)
    (found,) = incidents(changes(log))
    page = audit("changes", log, "--format", "markdown").out
    listed = records(*shlex.split(page.split("`audit records ")[1].split("`")[0]))
    assert 0 < len(listed) == found["impact"]["unrecovered"] < found["impact"]["answers"]


def test_a_steps_excess_runs_past_the_next_step():
    route = Route()
    usual = route.cut.sum()
    route.cap[route.during()], route.cap[route.during(ONSET + DAY)] = 600, 400
    steps = [row for row in changes(route.save())["changes"] if covers(row, ONSET)]
    assert pick(steps, "excess") == [pytest.approx(route.cut.sum() - usual, rel=0.05)]


@pytest.mark.parametrize("seed", range(3))
def test_a_quiet_slice_is_dated_from_its_own_answers(seed):
    route = Route(8000, seed=seed)
    small = route.tenant == "small"
    route.wanted[route.during() & small] *= 4
    (found,) = route.incidents()
    assert covers(found, ONSET)
    assert route.during(seconds(found["onset_earliest"]), seconds(found["onset_latest"]))[small].sum() <= 12


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_that_was_lowered_for_a_week_does_not_excuse_a_later_rise(seed):
    route = Route(days=24, seed=seed)
    route.cap[route.during(6 * DAY, 14 * DAY)] = 300
    route.wanted[route.during(20 * DAY) & (route.model == "two")] *= 2.4
    assert told([row for row in route.incidents() if row["ongoing"]]) == [("two", "longer_outputs", "alert")]


@pytest.mark.parametrize("seed", range(3))
def test_a_rise_that_is_spread_over_many_quiet_routes_is_seen_in_their_sum(seed):
    route = Route(size=6000, seed=seed)
    route.wanted = np.minimum(route.wanted, 1000)
    route.wanted[route.during(15 * DAY) & (route.draw < 0.12)] = 2000
    found = route.incidents(route=np.char.add("r", route.rng.integers(20, size=len(route.time)).astype(str)))
    assert max(Counter(pick(found, "id")).values()) >= 8


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_that_many_tenants_got_together_is_one_incident(seed):
    route = Route(seed=seed)
    route.tenant = np.char.add("t", route.rng.integers(30, size=len(route.time)).astype(str))
    route.cap[route.during() & np.isin(route.tenant, ["t1", "t2", "t3", "t4"])] = 300
    assert told(route.incidents()) == [(None, "cap_lowered", "alert")]
