"""Logs that keep only some calls, each row with the number that it stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]
_NEARLY_ALL = 0.95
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
    copies = np.zeros(len(weights), np.int64)
    for part in (events, ~events):  # each keeps its total
        copies[part] = np.diff(np.round(np.cumsum(weights[part] / units[part])), prepend=0)
    places = np.repeat(np.arange(len(weights)), copies)
    return places, units[places]


def effective_size(weights: Numbers, counts: Numbers, is_event: Numbers) -> float:
    """The size of a plain sample whose rate is as sure as that of these rows, of which ``counts`` have each weight."""
    total, rate = (weights * counts).sum(), np.average(is_event, weights=weights * counts)
    if rate in (0, 1):
        return float(total**2 / (weights**2 * counts).sum())
    return float(rate * (1 - rate) * total**2 / (weights**2 * counts * (is_event - rate) ** 2).sum())
