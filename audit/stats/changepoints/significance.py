"""What a set of p-values shows, and what a negative answer leaves open."""

import math
from collections.abc import Sequence

import numpy as np

# The mean normal score at which `detect` finds a mid-series step 80% of the time, by simulation.
_VISIBLE_Z = 4.4


def discoveries(p_values: Sequence[float], rate: float = 0.02) -> list[bool]:
    """Which tests pass Benjamini-Hochberg. Assumes independent or positively related tests."""
    ordered = np.sort(np.asarray(p_values, dtype=np.float64))
    passing = ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)]
    return [bool(passing.size and p <= passing[-1]) for p in p_values]


def smallest_visible_ratio(events: float, dispersion: float) -> float:
    """Roughly the smallest mid-series rise that `detect` finds 80% of the time, given all events.

    Solves for the split of the events between two equal halves whose Poisson deviance is large
    enough. Infinite when even a rise from zero would not be.
    """
    if not events > 0:
        return math.inf
    needed = _VISIBLE_Z**2 * max(dispersion, 1.0) / (2 * events)
    if needed >= math.log(2):
        return math.inf
    low, high = 0.5, 1.0
    for _ in range(40):
        share = (low + high) / 2
        divergence = share * math.log(2 * share) + (1 - share) * math.log(2 * (1 - share))
        low, high = (share, high) if divergence < needed else (low, share)
    return low / (1 - low)
