"""Counts per bucket, in the form that the other modules work on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

DAY_HOURS = 24
WEEK_HOURS = 168
# Keeps ratios and logarithms finite where there are no events.
TINY = 1e-9


@dataclass(frozen=True)
class Series:
    """The buckets that hold traffic. Gaps and unknown counts are dropped, and `position` keeps the clock."""

    n: Floats
    k: Floats
    position: Ints
    bucket_hours: float
    # The tests assume rare events, so above 50% `k` counts the other records and this is -1.
    sign: int

    @classmethod
    def from_counts(cls, n: ArrayLike, k: ArrayLike, bucket_hours: float) -> Self:
        totals, events = np.asarray(n, dtype=np.float64), np.asarray(k, dtype=np.float64)
        if totals.ndim != 1 or totals.shape != events.shape:
            raise ValueError("n and k must be flat sequences of the same length")
        if not bucket_hours > 0:
            raise ValueError("bucket_hours must be positive")
        position = np.flatnonzero((totals > 0) & np.isfinite(totals) & np.isfinite(events))
        totals = totals[position]
        events = np.clip(events[position], 0, totals)
        if 2 * events.sum() > totals.sum():
            return cls(totals, totals - events, position, bucket_hours, -1)
        return cls(totals, events, position, bucket_hours, 1)

    def __len__(self) -> int:
        return len(self.n)

    @property
    def span_hours(self) -> float:
        return float(self.position[-1] - self.position[0] + 1) * self.bucket_hours

    def slots(self, slot_hours: float) -> Ints:
        """Each bucket's time since the first, in whole slots of the given length."""
        elapsed = self.position - self.position[0]
        return np.asarray(elapsed * (self.bucket_hours / slot_hours) + 1e-6, dtype=np.int64)


def running_total(values: Floats) -> Floats:
    """Cumulative sums from zero on the last axis, so that `total[b] - total[a]` sums `a:b`."""
    total = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=total[..., 1:])
    return total
