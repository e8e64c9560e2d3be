"""Where the present level of an hourly rate began: a cheap screen for a headline, and no incident detector."""

import numpy as np
from numpy.typing import NDArray

from audit.stats.arrays import dense
from audit.stats.intervals import burstiness
from audit.stats.stretches import SURE, odds_ratio, rise

Counts = NDArray[np.int64]
_SURE_SPLIT = 2.5 * SURE  # a deviance that the best of thousands of splits does not reach by chance
_FEWEST_EVENTS = 5
_CYCLE_HOURS = (24, 168)


def present_start(hours: Counts, totals: Counts, events: Counts) -> int:
    """The place at which the present level began, or 0. The hours rise, and none of their totals is 0.

    Binary segmentation that follows only the newer part. A split must be sure at the burstiness of its longer
    side, and no daily or weekly cycle. It starts a new level if it doubles or halves the odds.
    """
    start = searched = 0
    while split := _sure_split(hours[searched:], totals[searched:], events[searched:]):
        parts = slice(searched, searched + split), slice(searched + split, None)
        searched += split
        if not 0.5 < odds_ratio(*(events[part].sum() / totals[part].sum() for part in parts)) < 2:
            start = searched
    return start


def _sure_split(hours: Counts, totals: Counts, events: Counts) -> int:
    if len(hours) < 2 or events.sum() < _FEWEST_EVENTS:
        return 0
    n, k = np.cumsum(totals), np.cumsum(events)
    scores = np.abs(rise(k[:-1], n[:-1], k[-1] - k[:-1], n[-1] - n[:-1]))
    split, best = int(scores.argmax()) + 1, scores.max()
    if best < _SURE_SPLIT or any(_is_cycle(hours % period, totals, events, split) for period in _CYCLE_HOURS):
        return 0
    longer = slice(split) if 2 * split >= len(hours) else slice(split, None)
    offsets = hours[longer] - hours[longer][0]
    spread = burstiness(dense(offsets, totals[longer]), dense(offsets, events[longer]))
    return split if best >= _SURE_SPLIT * spread else 0


def _is_cycle(slots: Counts, totals: Counts, events: Counts, split: int) -> bool:
    """Whether the same hours of earlier days or weeks explain most of the change."""
    n, k = (dense(slots[:split], counts[:split], int(slots.max()) + 1) for counts in (totals, events))
    before, now = k.sum() / n.sum(), events[split:].sum() / totals[split:].sum()
    usual = np.average(np.where(n, k / np.maximum(n, 1), before)[slots[split:]], weights=totals[split:])
    return bool((usual - before) / (now - before) > 0.5)
