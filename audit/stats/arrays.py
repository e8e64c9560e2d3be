"""Query results as numpy arrays, one run of rows per key."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def runs(arrays: Arrays, key: str) -> Iterator[tuple[int, Arrays]]:
    """Split a result that is ordered by an integer ``key``."""
    keys = arrays[key]
    edges = [0, *(np.flatnonzero(np.diff(keys)) + 1), len(keys)] if len(keys) else []
    for start, stop in pairwise(edges):
        yield int(keys[start]), {name: column[start:stop] for name, column in arrays.items()}


def dense(index: NDArray[Any], counts: NDArray[Any], size: int = 0) -> NDArray[np.int64]:
    """Counts summed into consecutive places, with gaps as zeros."""
    return np.bincount(index, counts, size).astype(np.int64)


def weighted_quantiles(values: NDArray[Any], counts: NDArray[Any], shares: list[float]) -> list[int]:
    """For values in rising order, the first at which each share of the counts is reached."""
    running = np.cumsum(counts)
    return [int(value) for value in values[np.searchsorted(running, np.multiply(shares, running[-1]) - 1e-9)]]


def usual_span(times: NDArray[Any], counts: NDArray[Any]) -> tuple[int, int]:
    """The first and last of rising times, less a stray few that lie far from all the rest."""
    early, late = weighted_quantiles(times, counts, [0.01, 0.99])
    margin = 2 * (late - early) + 48
    near = times[(times >= early - margin) & (times <= late + margin)]
    return int(near[0]), int(near[-1])
