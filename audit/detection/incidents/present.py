"""The routes whose rate now is not that of the whole period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from audit.core.counts import Count, is_material
from audit.core.times import DAY
from audit.detection.counts.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.counts.groups import Group
from audit.store.scoped import ScopedLogs


@dataclass(frozen=True)
class Present:
    route_id: str
    since: float
    count: Count
    excess: float  # over the whole period's rate
    is_lower_bound: bool


def present_rates(logs: ScopedLogs, routes: Sequence[Group]) -> list[Present]:
    """Rises come first, by the responses that they cost. The hourly counts spare steady routes the analysis."""
    if not (uneven := [route.route_id for route in routes if route.may_have_changed]) or not logs.end.newest:
        return []
    from audit.detection.incidents.analysis import analyse  # slow to import

    analysis, found = analyse(logs, only=uneven), []
    for calls in (series.calls for series in analysis.series):
        since = analysis.present_since(calls.route_id)
        is_now, usual = calls.between(since, math.inf), float(calls.events.mean())
        count, is_lower_bound = (
            calls.count(is_now),
            (~calls.is_known)[is_now].mean() > LOWER_BOUND_ABOVE,
        )
        is_telling = count.rate > usual or (is_material(usual, count.rate) and not is_lower_bound)
        if since and is_telling and calls.seconds[-1] > logs.end.newest.timestamp() - 7 * DAY:
            found.append(
                Present(calls.route_id, since, count, count.events - count.calls * usual, bool(is_lower_bound))
            )
    return sorted(found, key=lambda now: (now.excess < 0, -abs(now.excess)))
