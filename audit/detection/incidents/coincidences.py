"""The releases, versions and events that came with a change, where chance would seldom put one there."""

from collections.abc import Sequence

import numpy as np

from audit.core.phrases import squashed
from audit.core.times import HOUR, Event
from audit.detection.calls.arrays import RELEASE, Calls, Condition
from audit.detection.calls.slices import is_version
from audit.detection.incidents.change_points import Moment

_SELDOM = 0.1  # the most that may be expected by chance in an onset's range
_LEAD = 600  # seconds by which a deploy may come before its first effect
_REAL_TRAFFIC = 0.03
_NEAR = 200  # calls


def versions_arriving(calls: Calls, moment: Moment, *, has_ended: bool = False) -> list[Condition]:
    """For each label such as `release`, the value that began in that range. The most seldom changed comes first.

    Where an incident ``has_ended``, one change was probably its fix, which says nothing of how often they come.
    """
    found = []
    for dimension in (name for name in calls.dimensions if not _spans_a_gap(calls, moment) and is_version(calls, name)):
        codes, span = calls.codes(dimension), calls.span(moment.earliest, moment.latest + 1)
        earlier = codes[max(span.start - _NEAR, 0) : span.start]
        # A value must take real traffic, and not be one stray call.
        new = [
            (first, int(code))
            for code in (np.setdiff1d(codes[span], [0, *earlier]) if len(earlier) else ())
            if np.mean(codes[(first := span.start + int(np.argmax(codes[span] == code))) :][:_NEAR] == code)
            >= _REAL_TRAFFIC
        ]
        changes = len(np.unique(codes)) - 1
        if len(new) == 1 and _is_seldom(calls, moment.width, max(changes - has_ended, 1)):
            found.append((changes, new[0][0], calls.condition(dimension, new[0][1])))
    found.sort(key=lambda item: item[0])
    # A routine release that came at another time than a rarer change is most likely innocent.
    return [item for _, first, item in found if item.dimension != RELEASE or abs(first - found[0][1]) <= 1]


def events_at(calls: Calls, moment: Moment, events: Sequence[Event]) -> list[str]:
    own = [event for event in events if not event.route or squashed(event.route) == squashed(calls.route_id)]
    times = {event.seconds for event in own if calls.seconds[0] <= event.seconds <= calls.seconds[-1]}
    if _spans_a_gap(calls, moment) or not _is_seldom(calls, moment.width + _LEAD, len(times)):
        return []
    return [event.name for event in own if moment.earliest - _LEAD <= event.seconds <= moment.latest]


def _is_seldom(calls: Calls, width: float, count: int) -> bool:
    return bool(width * count <= _SELDOM * (calls.seconds[-1] - calls.seconds[0]))


def _spans_a_gap(calls: Calls, moment: Moment) -> bool:
    """Whether the logs are silent within that range for far longer than anywhere else."""
    span, waits = calls.span(moment.earliest, moment.latest), np.diff(calls.seconds)
    inside = waits[span].max(initial=0)
    return bool(inside > 2 * HOUR and np.count_nonzero(waits > inside / 3) <= 2)
