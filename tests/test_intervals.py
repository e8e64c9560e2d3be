"""Rate intervals: they widen for bursts and drift, and stay narrow for a clean twin."""

import math

import numpy as np
import pytest

from audit.stats.intervals import burstiness, wilson

pytestmark = pytest.mark.filterwarnings("error")

HOURS = 672
RATE = 0.02


def route(kind, seed):
    """Hourly totals and events whose long-run rate is RATE."""
    rng = np.random.default_rng(seed)
    n = rng.poisson(300, HOURS)
    multipliers = {
        "clean": 1,
        "bursty": rng.gamma(1.5, 1 / 1.5, HOURS),
        "wandering": np.exp(np.convolve(rng.normal(0, 0.2, HOURS + 19), 0.7 ** np.arange(20), "valid") - 0.04),
        "nightly job": np.where(np.arange(HOURS) % 24 < 4, 3.5, 0.5),
    }
    return n, rng.binomial(n, RATE * multipliers[kind])


def coverage(kind, *, widen):
    routes = [route(kind, seed) for seed in range(200)]
    intervals = [wilson(k.sum(), n.sum(), burstiness(n, k) if widen else 1) for n, k in routes]
    return np.mean([low <= RATE <= high for low, high in intervals])


def test_wilson_matches_known_values():
    assert wilson(10, 100) == pytest.approx((0.0552, 0.1744), abs=1e-4)
    assert wilson(0, 100) == (0, pytest.approx(0.0370, abs=1e-4))
    assert wilson(100, 100) == (pytest.approx(0.9630, abs=1e-4), 1)
    assert wilson(0, 0) == (0, 1)


def test_burstiness_shrinks_the_sample_and_never_enlarges_it():
    assert wilson(40, 400, 4) == pytest.approx(wilson(10, 100))
    assert wilson(10, 100, 0.2) == wilson(10, 100)


@pytest.mark.parametrize("kind", ["bursty", "wandering"])
def test_widening_restores_coverage(kind):
    assert coverage(kind, widen=False) < 0.8
    assert coverage(kind, widen=True) >= 0.9


@pytest.mark.parametrize("kind", ["clean", "nightly job"])
def test_a_steady_or_repeating_rate_is_hardly_widened(kind):
    assert np.median([burstiness(*route(kind, seed)) for seed in range(30)]) < 1.15
    assert coverage(kind, widen=True) >= 0.9


@pytest.mark.parametrize(
    ("n", "k"),
    [
        pytest.param([], [], id="empty"),
        pytest.param([10], [3], id="one bucket"),
        pytest.param([0] * 100, [0] * 100, id="no traffic"),
        pytest.param([50] * 100, [0] * 100, id="no events"),
        pytest.param([50] * 100, [50] * 100, id="only events"),
        pytest.param([50] * 9 + [0] * 5000 + [50] * 9, [2] * 9 + [0] * 5000 + [2] * 9, id="long gap"),
        pytest.param([10**15] * 700, [10**13] * 700, id="huge counts"),
        pytest.param([50] * 100, [2] * 50 + [math.nan] + [2] * 49, id="unknown count"),
    ],
)
def test_odd_input_is_not_widened(n, k):
    assert burstiness(n, k) == 1
