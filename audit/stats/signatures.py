"""The marks that different faults leave on lengths and latencies. Each takes quartiles, or None if unlogged."""

from collections.abc import Sequence

Quartiles = Sequence[float] | None
FEWEST_EVENTS = 5


def bunch(quartiles: Quartiles, within: float = 0.02) -> bool:
    """Whether the middle half of the values lie together."""
    return quartiles is not None and quartiles[1] > 0 and quartiles[2] - quartiles[0] <= within * quartiles[1]


def is_timer(events: int, latencies: Quartiles, lengths: Quartiles, finished_latencies: Quartiles) -> bool:
    """Endings share a latency but not a length, and finished answers are quicker."""
    if events < FEWEST_EVENTS or latencies is None or not bunch(latencies, 0.04) or bunch(lengths):
        return False
    return finished_latencies is None or finished_latencies[1] < 0.95 * latencies[1]


def is_runaway(events: int, lengths: Quartiles, finished: int, longest_finished: float | None) -> bool:
    """Cuts lie far above every finished length, so those answers were not about to end."""
    if events < FEWEST_EVENTS or finished < 30 or lengths is None or not longest_finished:
        return False
    return lengths[1] >= 1.8 * longest_finished
