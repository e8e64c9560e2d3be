"""Hours that should have had calls, and have none."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import numpy as np

from audit.core.times import HOUR, from_epoch
from audit.detection.calls.arrays import Numbers

_WEEK_HOURS = 168
_FEWEST_EXPECTED = 30
_SHORTEST_HOURS = 2


@dataclass(frozen=True)
class Gap:
    start: datetime
    hours: int
    expected: float  # calls


def gaps_in(routes: list[Numbers], since: datetime | None = None, until: datetime | None = None) -> list[Gap]:
    """``routes`` are the times of each route's calls, from well before ``since``."""
    if not routes:
        return []
    first, last = (int(edge(seconds[end] for seconds in routes)) // HOUR for edge, end in ((min, 0), (max, -1)))
    # Past a few weeks of silence, no hour is expected to have calls.
    size = min(int(until.timestamp()) // HOUR if until else last, last + 5 * _WEEK_HOURS) - first
    counts = np.bincount(
        np.concatenate([(seconds // HOUR).astype(np.int32) for seconds in routes]) - first, minlength=size
    )
    gaps = []
    start = max(int(since.timestamp()) // HOUR - first, 0) if since else 0
    for is_empty, run in groupby(range(start, len(counts)), key=lambda hour: counts[hour] == 0):
        if is_empty and len(hours := list(run)) >= _SHORTEST_HOURS:
            # The same hours of the other weeks show what to expect, so that nights and weekends are no gaps.
            step = _WEEK_HOURS if len(counts) > _WEEK_HOURS else 24
            alike = [np.delete(counts[hour % step :: step], hour // step) for hour in hours]
            if (expected := sum(float(np.median(others)) for others in alike if len(others))) >= _FEWEST_EXPECTED:
                gaps.append(Gap(from_epoch((first + hours[0]) * HOUR), len(hours), expected))
    return gaps
