"""Logs that keep only some calls, each row with the number that it stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
_NEARLY_ALL = 0.95
_EVENTS_PER_ROW = 0.15  # repeating a row adds about this share to the variance of a rate
_MOST_ROWS = 5_000_000  # that repeating may make


def evened(weights: Numbers, events: Numbers, days: Numbers) -> tuple[Numbers, Numbers]:
    """An even sample: the places of the rows that it takes, and what each then stands for. ``days`` are in order.

    Tests draw their power from events, so none is repeated: a row stands for as much as an event does. Heavier rows are
    repeated, and lighter ones thinned. Where all truncations were kept, that is the whole traffic again.
    """
    heavy = np.sort(weights[events])
    usual = heavy[np.searchsorted(np.cumsum(heavy), _NEARLY_ALL * heavy.sum())] if len(heavy) else weights.max()
    _, starts, sizes = np.unique(days, return_index=True, return_counts=True)
    of_rows, of_events = (np.maximum.reduceat(own, starts) for own in (weights, weights * events))
    units = np.repeat(np.clip(of_events, np.minimum(usual, of_rows), of_rows), sizes).astype(np.float64)
    units *= max((weights / units).sum() / max(len(weights), _MOST_ROWS), 1)
    places = _drawn(weights / units, events)
    return places, units[places]


def thinned(is_repeat: Numbers, events: Numbers, days: Numbers) -> Numbers:
    """The places of so few rows of an even sample that its repeats cannot pass for bursts."""
    rows, own, hit = (
        np.bincount(np.unique(days, return_inverse=True)[1], it) for it in (~events, ~events & ~is_repeat, events)
    )
    one_in = np.minimum(hit / _EVENTS_PER_ROW, rows) / np.maximum(own, 1)
    return _drawn(np.full(len(events), 1 / max(one_in.max(), 1)), events)


def _drawn(copies: Numbers, events: Numbers) -> Numbers:
    """Each place about so many times. Events keep their total, and so do the others."""
    whole = np.zeros(len(copies), np.int64)
    for part in (events, ~events):
        whole[part] = np.diff(np.floor(np.cumsum(copies[part]) + 0.5), prepend=0)
    return np.repeat(np.arange(len(copies)), whole)


def effective_size(weights: Numbers, counts: Numbers, is_event: Numbers) -> float:
    """The size of a plain sample whose rate is as sure as that of these rows, of which ``counts`` have each weight."""
    total, rate = (weights * counts).sum(), np.average(is_event, weights=weights * counts)
    if rate in (0, 1):
        return float(total**2 / (weights**2 * counts).sum())
    return float(rate * (1 - rate) * total**2 / (weights**2 * counts * (is_event - rate) ** 2).sum())
