"""Change detection on generated series: each planted fault is found, and its clean twin is quiet."""

import math

import numpy as np
import pytest

from audit.stats.changepoints import detect, discoveries, refine_onset, smallest_visible_ratio, step_at

pytestmark = pytest.mark.filterwarnings("error")

WEEK = 168
HOURS = 4 * WEEK
CLOCK = np.arange(HOURS)  # hour 0 is Monday 00:00
WEEKEND = CLOCK % WEEK >= 120


def route(rate, seed=0, *, traffic=300):
    """Totals and events for a rate per bucket, with an afternoon peak and quiet weekends in traffic."""
    rng = np.random.default_rng(seed)
    clock = np.arange(len(rate))
    volume = (1 + 0.6 * np.cos(2 * np.pi * (clock - 14) / 24)) * np.where(clock % WEEK >= 120, 0.5, 1)
    n = rng.poisson(traffic * volume)
    return n, rng.binomial(n, rate)


def flat(rate=0.01, size=HOURS):
    return np.full(size, rate)


def scaled(rate, factor, start, stop=None):
    rate = rate.copy()
    rate[start:stop] *= factor
    return rate


def background(kind, seed):
    """A rate that varies without changing."""
    rng = np.random.default_rng(1000 + seed)
    drift = np.convolve(rng.normal(0, 0.18, HOURS + 19), 0.7 ** np.arange(20), "valid")
    multipliers = {
        "flat": 1,
        "overdispersed": rng.gamma(2, 1 / 2, HOURS),
        "nightly job": np.where(CLOCK % 24 < 4, 5, 1),
        "weekend": np.where(WEEKEND, 2.5, 1),
        "wandering": np.exp(drift),
    }
    return flat() * multipliers[kind]


BACKGROUNDS = ["flat", "overdispersed", "nightly job", "weekend", "wandering"]


def assert_changes(detection, *expected, within=3):
    assert [change.direction for change in detection.changes] == [direction for _, direction in expected]
    for change, (index, _) in zip(detection.changes, expected, strict=True):
        assert abs(change.index - index) <= within


@pytest.mark.parametrize("kind", BACKGROUNDS)
def test_a_step_is_found_and_its_twin_is_quiet(kind):
    found = alarms = 0
    for seed in range(20):
        rate = background(kind, seed)
        alarms += bool(detect(*route(rate, seed)).changes)
        changes = detect(*route(scaled(rate, 2.5, 400), seed)).changes
        found += any(change.direction == 1 and abs(change.index - 400) <= 24 for change in changes)
    assert found >= 19
    assert alarms <= 1


def test_onset_ranges_cover_the_truth_and_stay_narrow():
    steps = [detect(*route(scaled(flat(), 2, 300), seed)).changes[0] for seed in range(40)]
    assert sum(step.earliest <= 300 <= step.latest for step in steps) >= 36
    assert np.median([step.latest - step.earliest for step in steps]) <= 24


def test_a_fall_has_a_negative_direction():
    assert_changes(detect(*route(scaled(flat(0.03), 0.25, 350))), (350, -1))


def test_two_steps_are_both_found():
    assert_changes(detect(*route(scaled(scaled(flat(), 3, 200), 3, 450))), (200, 1), (450, 1))


@pytest.mark.parametrize("factor", [6, 50])
def test_an_incident_has_a_start_and_an_end(factor):
    assert_changes(detect(*route(scaled(flat(), factor, 250, 256))), (250, 1), (256, -1), within=1)


def test_repeated_incidents_do_not_hide_each_other():
    rate, expected = flat(), []
    for start in (30, 85, 201, 260, 377, 420, 541, 610):
        rate = scaled(rate, 20, start, start + 6)
        expected += [(start, 1), (start + 6, -1)]
    assert_changes(detect(*route(rate)), *expected, within=1)


def test_a_rise_from_no_events_at_all():
    assert_changes(detect(*route(scaled(flat(0.02), 0, 0, 400))), (400, 1))


def test_directions_hold_when_most_records_are_events():
    assert_changes(detect(*route(scaled(flat(0.7), 1.3, 300))), (300, 1))
    assert not detect(*route(flat(0.7))).changes


def test_a_ramp_is_one_gradual_change_and_a_step_is_not_gradual():
    (ramp,) = detect(*route(np.interp(CLOCK, [200, 500], [0.01, 0.04]), traffic=1000)).changes
    assert ramp.gradual and ramp.direction == 1
    assert abs(ramp.index - 200) <= 48 and abs(ramp.end - 500) <= 48
    (step,) = detect(*route(scaled(flat(), 4, 350), traffic=1000)).changes
    assert not step.gradual and step.end == step.index


def test_a_step_inside_a_gap_may_lie_anywhere_in_it():
    n, k = route(scaled(flat(), 5, 320))
    n[300:350] = k[300:350] = 0
    (change,) = detect(n, k).changes
    assert change.earliest <= 300 and change.latest >= 350


@pytest.mark.parametrize(("bucket_hours", "size"), [(1 / 12, 60), (1, 8760), (24, 365)])
def test_an_afternoon_or_a_year(bucket_hours, size):
    rate = flat(size=size)
    changed = detect(*route(scaled(rate, 6, size // 2)), bucket_hours=bucket_hours)
    assert_changes(changed, (size // 2, 1))
    assert not detect(*route(rate), bucket_hours=bucket_hours).changes


def test_one_weekend_is_a_possible_cycle_and_not_a_change():
    detection = detect(*route(background("weekend", 0)[48 : 48 + WEEK], traffic=1000))
    assert not detection.changes
    ((start, stop),) = detection.possible_cycles
    assert abs(start - 72) <= 3 and abs(stop - 120) <= 3
    assert not detect(*route(flat(size=WEEK), traffic=1000)).possible_cycles


def test_a_severe_incident_of_two_days_is_not_excused_as_a_weekend():
    assert_changes(detect(*route(scaled(flat(size=WEEK), 20, 72, 120))), (72, 1), (120, -1))


@pytest.mark.parametrize("hours", [1, 2])
def test_a_short_storm_is_a_spike_and_not_a_change(hours):
    detection = detect(*route(scaled(flat(), 20, 350, 350 + hours)))
    assert not detection.changes
    assert detection.spikes == tuple(range(350, 350 + hours))
    assert not detect(*route(flat())).spikes


@pytest.mark.parametrize("hours", [1, 2])
def test_a_rise_in_the_last_hours_is_tested_apart(hours):
    detection = detect(*route(scaled(flat(), 30, HOURS - hours)))
    assert detection.recent_p_value < 1e-6
    assert detection.recent_start == HOURS - hours
    assert detect(*route(flat())).recent_p_value > 0.01


def test_a_fall_in_the_last_hours_is_no_recent_rise():
    assert detect(*route(scaled(flat(0.2), 0, HOURS - 2))).recent_p_value > 0.5


def test_lists_give_the_same_answer_and_the_input_is_left_alone():
    n, k = (counts.astype(float) for counts in route(scaled(scaled(flat(), 3, 400), 30, 100, 101)))
    lists = n.tolist(), k.tolist()
    assert detect(n, k) == detect(*lists)
    assert (n.tolist(), k.tolist()) == lists


@pytest.mark.parametrize(
    ("n", "k"),
    [
        pytest.param([], [], id="empty"),
        pytest.param([10], [3], id="one bucket"),
        pytest.param([0] * 100, [0] * 100, id="no traffic"),
        pytest.param([50] * 100, [0] * 100, id="no events"),
        pytest.param([50] * 100, [50] * 100, id="only events"),
        pytest.param([50] * 100, [0] * 99 + [1], id="one event"),
        pytest.param([50] * 9 + [0] * 5000 + [50] * 9, [2] * 9 + [0] * 5000 + [2] * 9, id="long gap"),
        pytest.param([10**15] * 700, [10**13] * 700, id="huge counts"),
        pytest.param([50] * 100, [2] * 50 + [math.nan] + [2] * 49, id="unknown count"),
    ],
)
def test_odd_input_is_quiet(n, k):
    detection = detect(n, k)
    assert not detection.changes and not detection.spikes
    assert detection.p_value > 0.01 and detection.recent_p_value > 0.01
    assert step_at(n, k, len(n) // 2).p_value > 0.05


@pytest.mark.parametrize("total", [100, 10**9, 10**17])
def test_a_jump_from_none_to_all(total):
    assert_changes(detect([total] * 200, [0] * 120 + [total] * 80), (120, 1), within=0)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="same length"):
        detect([1, 2], [1])
    with pytest.raises(ValueError, match="positive"):
        detect([1], [1], bucket_hours=0)


@pytest.mark.parametrize(("rate", "factor"), [(0.01, 1.5), (0.02, 0.5), (0.7, 1.2)])
def test_a_named_moment_gets_a_ratio_and_a_range(rate, factor):
    planted = step_at(*route(scaled(flat(rate), factor, 300)), 300)
    assert planted.p_value < 1e-4
    assert planted.ratio_low < planted.ratio < planted.ratio_high
    assert planted.ratio == pytest.approx(factor, rel=0.1)
    clean = step_at(*route(flat(rate)), 300)
    assert clean.p_value > 0.05 and clean.ratio_low < 1 < clean.ratio_high


@pytest.mark.parametrize("index", [0, HOURS])
def test_a_named_moment_with_an_empty_side_shows_nothing(index):
    result = step_at(*route(flat()), index)
    assert (result.p_value, result.ratio_low, result.ratio_high) == (1, 0, math.inf)


def test_records_date_a_jump_to_within_forty_of_them():
    for seed in range(20):
        events = np.random.default_rng(seed).random(1000) < scaled(flat(0.001, 1000), 140, 600)
        best, earliest, latest = refine_onset(events)
        assert abs(best - 600) <= 40
        assert earliest <= best <= latest < earliest + 150


def test_records_without_a_jump_give_a_wide_range():
    _, earliest, latest = refine_onset(np.random.default_rng(0).random(1000) < 0.05)
    assert latest - earliest > 500
    assert refine_onset([]) == refine_onset([True]) == (0, 0, 0)


def test_discoveries_step_up_and_keep_the_order():
    # 0.008 misses the first threshold (0.005) and passes because 0.009 meets the second (0.01).
    assert discoveries([0.5, 0.009, 0.9, 0.008]) == [False, True, False, True]
    assert not any(discoveries([0.008] + [0.5] * 299))
    assert discoveries([]) == []


def test_more_events_and_less_noise_show_smaller_changes():
    assert 1 < smallest_visible_ratio(3000, 1) < smallest_visible_ratio(3000, 4)
    assert smallest_visible_ratio(3000, 4) < smallest_visible_ratio(30, 1) < math.inf
    assert smallest_visible_ratio(5, 1) == smallest_visible_ratio(0, 1) == math.inf
