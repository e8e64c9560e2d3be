"""How long answers would be with no cap: the Kaplan-Meier estimate, in which a cut answer is a lower bound."""

import math

import numpy as np
from numpy.typing import NDArray

_Z = 2.326  # one-sided 99%: a cap that proves too small costs more than a few spare tokens


class Survival:
    """Assumes that which cap a request got says nothing about how long its answer would be."""

    def __init__(self, lengths: NDArray[np.int64], ended: NDArray[np.int64], censored: NDArray[np.int64]) -> None:
        """Counts for each length, in rising order."""
        self.lengths = lengths
        self.total = int(ended.sum() + censored.sum())
        at_risk = np.cumsum((ended + censored)[::-1])[::-1]
        self._longer = np.cumprod(1 - ended / at_risk)
        # The number of answers that were free to reach each length: Peto's effective sample size.
        still_free = np.cumprod(1 - censored / np.maximum(at_risk - ended, 1))
        self._sample = self.total * np.concatenate([[1.0], still_free[:-1]])
        self._last_is_cut = bool(censored[-1])

    def cut_rate(self, cap: int) -> float | None:
        """The share of answers longer than ``cap``, or None beyond the longest cut, where nothing is known."""
        if self._last_is_cut and cap > self.lengths[-1] + self.lengths[-1] // 100:
            return None
        index = int(np.searchsorted(self.lengths, cap, side="right")) - 1
        return float(self._longer[index]) if index >= 0 else 1.0

    def smallest_cap(self, target: float, *, surely: bool = True) -> int | None:
        """The least length with at most ``target`` of answers beyond it, by default at 99% confidence."""
        rates = _poisson_upper(self._longer * self._sample) / self._sample if surely else self._longer
        enough = np.flatnonzero(rates <= target)
        return int(self.lengths[enough[0]]) if enough.size else None

    def mean_length(self, cap: int) -> float:
        """The mean output under ``cap``: the area under the curve up to it."""
        edges = np.minimum(np.concatenate([[0], self.lengths, [max(cap, self.lengths[-1])]]), cap)
        return float(np.diff(edges) @ np.concatenate([[1.0], self._longer]))


def sample_needed(target: float) -> int:
    """Answers needed to vouch for ``target`` when none of them is cut."""
    return math.ceil(5 / target - 1e-6)


def _poisson_upper(events: NDArray[np.float64]) -> NDArray[np.float64]:
    """Byar's approximation."""
    return np.asarray((events + 1) * (1 - 1 / (9 * (events + 1)) + _Z / (3 * np.sqrt(events + 1))) ** 3)
