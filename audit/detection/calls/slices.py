"""Which slice do the events belong to? A search over up to two conditions, each of which must pay for itself."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from audit.detection.calls.arrays import BACKENDS, RELEASE, TENANT, Calls, Condition, Numbers, Slice
from audit.stats.stretches import SURE, Flags, rise

_MOST_VALUES = 40  # of one dimension in one route: those with the most events
_PAIRS_TRIED = 5  # the best single conditions, to which a second is added
_CONDITION_COST = 3  # in log likelihood, on top of the log of the dimension's number of values
_FEWEST_TO_SHOW = 5  # the events that the other calls would have had at the slice's rate
_BLOCKS = 100

# A slice's deviance, from its counts and those of all calls: other calls before, events before, other calls, events.
Score = Callable[[Numbers, Numbers], Any]


def likely_slices(calls: Calls, events: Flags, fewest: float) -> Iterator[Slice]:
    """The single conditions that hold the most events, in the dimensions that split these calls at any one time."""
    for dimension in calls.dimensions if np.count_nonzero(events) >= fewest else ():
        codes, counts = np.unique(calls.codes(dimension)[events], return_counts=True)
        best = [i for i in np.argsort(-counts, kind="stable")[:_MOST_VALUES] if codes[i] and counts[i] >= fewest]
        if best and np.ptp(calls.codes(dimension)) and not is_version(calls, dimension):
            yield from ((calls.condition(dimension, int(codes[i])),) for i in best)


def slice_that_rose(calls: Calls, events: Flags, before: Flags, during: Flags, dispersion: float = 1) -> Slice:
    """The slice whose events during a stretch stand out most against the rest. It is empty for the whole route."""
    return _best(calls, before | during, 2 * during + events, _rise_score, dispersion)


def slice_that_stands_out(calls: Calls) -> Slice:
    """The slice whose rate is the most clearly above that of the other calls, at any time."""
    return _best(calls, np.ones(len(calls), np.bool_), 2 + calls.events, _level_score, 1, least=2 * SURE)


def is_version(calls: Calls, dimension: str) -> bool:
    """True for a label such as `release`, whose values replace each other over time."""
    if dimension in (RELEASE, TENANT, *BACKENDS):
        return dimension == RELEASE
    codes = calls.codes(dimension)
    size = len(codes) // min(_BLOCKS, len(codes) // 20 + 1)
    blocks = codes[len(codes) % size :].reshape(-1, size)
    usual = np.sort(blocks, axis=1)[:, size // 2]
    turns = np.count_nonzero(np.diff(usual)) + 1
    return bool(np.mean(blocks == usual[:, None]) >= 0.8 and 1 < turns <= len(set(usual.tolist())) + 1)


def _best(calls: Calls, used: Flags, cells: Numbers, score: Score, dispersion: float, least: float = 0) -> Slice:
    cells = cells[used]
    whole = np.bincount(cells, minlength=4)
    codes = {dimension: calls.codes(dimension)[used] for dimension in calls.dimensions}

    def extended(slice: Slice, within: Any, spent: float) -> Iterator[tuple[float, float, Slice]]:
        """For each other dimension: the net score, the cost and the conditions of its best value."""
        for dimension in (name for name in codes if name not in [condition.dimension for condition in slice]):
            values, places = np.unique(codes[dimension][within], return_inverse=True)
            if len(values) > 1:
                counts = np.bincount(4 * places + cells[within], minlength=4 * len(values)).reshape(-1, 4)
                cost = spent + 2 * dispersion * (math.log(len(values)) + _CONDITION_COST)
                scores = np.where(values > 0, score(counts.T, whole), 0)
                best = int(scores.argmax())
                if scores[best] > 0:
                    yield float(scores[best]) - cost, cost, (*slice, calls.condition(dimension, int(values[best])))

    singles = sorted(extended((), Ellipsis, 0), key=lambda found: -round(found[0], 6))[:_PAIRS_TRIED]
    pairs = [found for _, cost, slice in singles for found in extended(slice, calls.members(slice)[used], cost)]
    route = max(float(rise(whole[1], whole[:2].sum(), whole[3], whole[2:].sum())), least * dispersion)
    return max([(route, 0.0, tuple[Condition, ...]()), *singles, *pairs], key=lambda found: round(found[0], 6))[2]


def _level_score(own: Numbers, whole: Numbers) -> Any:
    return rise(whole[1] + whole[3] - own[3], whole.sum() - own[2] - own[3], own[3], own[2] + own[3])


def _rise_score(own: Numbers, whole: Numbers) -> Any:
    """Against all the rest of the route; or, for a slice that was always worse, against its own past."""
    before, during = own[0] + own[1], own[2] + own[3]
    was_worse = rise(whole[1] - own[1], whole[0] + whole[1] - before, own[1], before) > SURE
    score = np.where(was_worse, rise(own[1], before, own[3], during), _level_score(own, whole))
    return np.where((whole[2] + whole[3] - during) * own[3] >= _FEWEST_TO_SHOW * during, score, 0)
