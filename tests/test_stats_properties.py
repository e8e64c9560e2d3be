"""Any lengths, counts and times get a sensible answer from the statistics."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audit.stats import attribution, ceilings, changepoints, intervals, survival

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=[HealthCheck.too_slow]
)

LONGEST = 2**31 - 1
lengths = st.integers(1, 40) | st.integers(600, 620) | st.integers(1, 10_000) | st.integers(1, LONGEST)
counts = st.integers(0, 3) | st.integers(0, 300) | st.integers(0, 10**9)
shares = st.sampled_from([0, 1, 0.001, 0.5]) | st.floats(0, 1)
dispersions = st.floats(0, 1e6)
bucket_hours = st.sampled_from([1 / 60, 0.25, 1, 6, 24, 168])
quartiles = st.none() | st.lists(st.floats(0, 1e12), min_size=3, max_size=3).map(sorted)


def tallies(pair):
    """Rising lengths, and two counts for each."""
    tables = st.dictionaries(lengths, pair, min_size=1, max_size=50)
    return tables.map(lambda table: np.array([(length, *table[length]) for length in sorted(table)]).T)


@st.composite
def series(draw):
    """Totals and events per bucket, in stretches that are even, noisy, empty or a single burst."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    stretch = st.tuples(st.integers(1, 4) | st.integers(1, 200), counts, shares, st.booleans())
    totals, events = [], []
    for size, total, rate, is_noisy in draw(st.lists(stretch, max_size=8)):
        n = rng.poisson(total, size) if is_noisy else np.full(size, total)
        totals += n.tolist()
        events += (rng.binomial(n, rate) if is_noisy else (n * rate).astype(int)).tolist()
    return totals, events


def is_ordered(*values):
    """False if any is NaN."""
    return all(low <= high + 1e-9 * max(abs(high), 1) for low, high in pairwise(values))


@seeded
@given(tallies(st.tuples(counts, st.just(0) | counts)), st.integers(1, 10**6))
def test_spikes_are_apart_and_hold_what_they_claim(tally, searches):
    length, finished, cut = tally
    spikes = sorted(ceilings.find_spikes(length, finished, cut, searches), key=lambda spike: spike.lowest)
    assert all(one.highest < other.lowest for one, other in pairwise(spikes))
    for spike in spikes:
        inside = (length >= spike.lowest) & (length <= spike.highest)
        assert (spike.finished, spike.truncated) == (finished[inside].sum(), cut[inside].sum()) != (0, 0)
        assert is_ordered(spike.highest - 2, spike.cap, min(1.01 * spike.highest + 2, LONGEST))
        assert 0 < spike.expected < math.inf
        assert not spike.has_excess or spike.finished > spike.expected


@seeded
@given(st.sampled_from([2, 4, 8, 10, 16, 50, 64]), st.integers(0, 3), st.sampled_from([3000, 100_000]), st.booleans())
def test_lengths_that_are_counted_in_blocks_show_a_cap_only_where_one_acts(step, seed, calls, is_even):
    rng = np.random.default_rng(seed)
    needs = rng.integers(1, 2000, calls) if is_even else rng.lognormal(6.5, 0.7, calls).astype(int)
    logged = -(-needs // step) * step

    def caps_in(lengths, share_truncated=0.0):
        length, count = np.unique(lengths, return_counts=True)
        cut = rng.binomial(count, share_truncated)
        return [spike.cap for spike in ceilings.find_spikes(length, count - cut, cut, 20)]

    assert caps_in(logged) == []
    assert caps_in(np.minimum(logged, 1024)) == [1024]
    assert calls < 100_000 or not is_even or caps_in(logged, 0.04) in ([], [2000], [2048])


@seeded
@given(counts, st.floats(0, 1e9))
def test_a_higher_count_is_no_likelier(count, expected):
    assert is_ordered(0, ceilings.chance_of(2 * count, expected), ceilings.chance_of(count, expected), 1)


@seeded
@given(lengths)
def test_doubling_a_cap_leaves_it_as_round(cap):
    assert 0 <= ceilings.roundness(cap) <= 3
    assert ceilings.roundness(cap) < 2 or ceilings.roundness(2 * cap) == ceilings.roundness(cap)


@seeded
@given(counts.filter(bool), counts.filter(bool))
def test_a_significant_run_is_unlikely(in_pile, longer):
    run = ceilings.shortest_significant_run(in_pile, longer)
    assert run >= 3
    assert longer * (in_pile / (in_pile + longer)) ** run < 1e-3


def answers(weight, tally):
    """One group of a `Survival`, from each length's count of finished answers and of cut ones."""
    repeats = tally[1:].ravel()
    return weight, np.tile(tally[0], 2).repeat(repeats), np.repeat([False, True], tally.shape[1]).repeat(repeats)


few = st.integers(0, 3) | st.integers(0, 3000)
groups = st.builds(answers, st.floats(0.001, 1), tallies(st.tuples(few, few).filter(any)))


@seeded
@given(st.lists(groups, min_size=1, max_size=3), lengths, lengths, st.floats(1e-9, 1, exclude_max=True))
def test_a_larger_cap_cuts_less_and_costs_more(parts, one, other, target):
    curve, (small, large) = survival.Survival(parts), sorted((one, other))
    assert 1 <= curve.need(target) <= curve.need(target / 2)
    assert is_ordered(*(curve.need(target, guess) for guess in (survival.LOW, survival.LIKELY, survival.HIGH)))
    rates = [rate for cap in (large, small) if (rate := curve.truncation_rate(cap)) is not None]
    assert is_ordered(0, *rates, 1)
    assert is_ordered(1, curve.mean_length(small), curve.mean_length(large), large)
    likely, sure = curve.smallest_cap(target, with_confidence=False), curve.smallest_cap(target)
    assert likely is None or (curve.truncation_rate(likely) or 0) <= target
    assert sure is None or likely <= sure


@seeded
@given(st.floats(1e-4, 1, exclude_max=True), lengths)
def test_the_sample_said_to_be_needed_is_enough(target, length):
    curve = survival.Survival([answers(1, np.array([[length], [survival.sample_needed(target)], [0]]))])
    assert curve.smallest_cap(target) == length


@seeded
@given(counts, shares, dispersions)
def test_an_interval_holds_its_rate_and_bursts_widen_it(total, share, burstiness):
    events = int(total * share)
    (low, high), (lower, higher) = intervals.wilson(events, total), intervals.wilson(events, total, burstiness)
    assert is_ordered(0, lower, low, events / max(total, 1), high, higher, 1)


@seeded
@given(series())
def test_burstiness_is_finite(counted):
    assert 1 <= intervals.burstiness(*counted) < math.inf


@seeded
@given(st.lists(st.tuples(counts, counts, shares, shares), min_size=1, max_size=8))
def test_the_parts_of_a_change_add_up(slices):
    totals = np.array([row[:2] for row in slices]).T
    events = (totals * np.array([row[2:] for row in slices]).T).astype(int)
    parts = attribution.split([str(number) for number in range(len(slices))], totals, events)
    before, after = events.sum(axis=1) / np.maximum(totals.sum(axis=1), 1)
    assert parts.mix + parts.rate == pytest.approx(after - before if totals.any(axis=1).all() else 0, abs=1e-9)
    assert math.isfinite(parts.mix_share + parts.concentration)
    for part in (parts.by_mix, parts.by_rate):
        values = (part.share_before, part.share_after, part.rate_before or 0, part.rate_after or 0)
        assert all(0 <= value <= 1 for value in values)


@seeded
@given(series(), bucket_hours)
def test_changes_lie_in_order_inside_the_series(counted, hours):
    found, last = changepoints.detect(*counted, bucket_hours=hours), max(len(counted[0]) - 1, 0)
    assert 0 <= found.p_value <= 1
    assert 0 <= found.recent_p_value <= 1
    assert 0 <= found.recent_start <= last
    assert 1 <= found.dispersion < math.inf
    assert is_ordered(1, *(change.index for change in found.changes), max(last, 1))
    for change in found.changes:
        assert is_ordered(1, change.earliest, change.index, change.latest, last)
        assert change.index <= change.end <= last
    assert all(counted[0][spike] for spike in found.spikes)
    assert all(0 <= start < stop <= last + 1 for start, stop in found.possible_cycles)


@seeded
@given(series(), st.floats(-0.1, 1.1), bucket_hours)
def test_a_step_lies_inside_its_range(counted, place, hours):
    step = changepoints.step_at(*counted, round(place * len(counted[0])), bucket_hours=hours)
    assert 0 <= step.p_value <= 1
    assert is_ordered(0, step.ratio_low, step.ratio, step.ratio_high)


@seeded
@given(series(), dispersions, st.integers(0, 100))
def test_an_onset_lies_inside_its_range(counted, dispersion, tolerance):
    events = [bool(count) for count in counted[1]]
    best, earliest, latest = changepoints.refine_onset(events, dispersion, tolerance=tolerance)
    assert is_ordered(0, earliest, best, latest, max(len(events) - 1, 0))


@seeded
@given(st.lists(shares, max_size=30))
def test_the_discoveries_are_the_smallest_p_values(p_values):
    passed = changepoints.discoveries(p_values)
    worst = max((p for p, is_real in zip(p_values, passed, strict=True) if is_real), default=-1)
    assert worst <= 0.02
    assert passed == [p <= worst for p in p_values]


@seeded
@given(counts, dispersions)
def test_more_events_show_a_smaller_change(events, dispersion):
    more, fewer = (changepoints.smallest_visible_ratio(count, dispersion) for count in (2 * events, events))
    assert is_ordered(1, more, fewer)
