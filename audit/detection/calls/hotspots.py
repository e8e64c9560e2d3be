"""What do a route's truncated calls share, whenever they came?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from audit.core.times import DAY
from audit.detection.calls.arrays import HOUR_OF_DAY, USER, Calls, Slice, as_where
from audit.detection.calls.fetch import dimensions_named, fetch_calls
from audit.detection.calls.metrics import TRUNCATED
from audit.detection.calls.slices import is_version, slice_that_stands_out
from audit.detection.counts.groups import Group
from audit.stats.stretches import odds_ratio
from audit.store.database import as_json
from audit.store.scoped import ScopedLogs

_FEWEST_TRUNCATED = 10
_SAMPLE = 40_000  # of the truncated calls, and of the others
_LEAST_ODDS = 3
_MOST_HIGH = 3
_FEWEST_DAYS = 3  # on which an hour must stand out, since one bad afternoon says nothing of the hour


@dataclass(frozen=True)
class Hotspot:
    route_id: Annotated[str, "The route."]
    where: Annotated[dict[str, str], "What its truncated calls share, as `{dimension: value}`."]
    truncated: Annotated[int, "The truncated responses there."]
    share_of_truncated: Annotated[float, "Their share of the route's truncated responses."]
    share_of_calls: Annotated[float, "The share of all the route's responses that are there."]
    rate: Annotated[float, "The truncation rate there."]
    rate_elsewhere: Annotated[float, "The rate on the rest of the route."]


def hotspot_in(calls: Calls, least_share: float = 0.25) -> Slice:
    """Empty if the events are spread evenly. A release is no hotspot: it would stand for a stretch of time."""
    if calls.events.sum() < _FEWEST_TRUNCATED:
        return ()
    calls = replace(
        calls, dimensions={name: item for name, item in calls.dimensions.items() if not is_version(calls, name)}
    )
    slice = slice_that_stands_out(calls)
    members = calls.members(slice)
    if any(condition.dimension == HOUR_OF_DAY for condition in slice):
        days = np.unique(calls.seconds[members & calls.events] // DAY, return_counts=True)[1]
        if days.sum() < _FEWEST_DAYS * 0.7 * days.max():
            del calls.dimensions[HOUR_OF_DAY]
            return hotspot_in(calls, least_share)
    inside, outside = calls.count(members), calls.count(~members)
    is_hot = odds_ratio(outside.rate, inside.rate) >= _LEAST_ODDS and inside.events >= least_share * calls.events.sum()
    return slice if is_hot else ()


def high_slices(calls: Calls) -> list[Slice]:
    """The slices that are far above the rest, each judged without the calls of those before it."""
    calls, found = calls.take(calls.caps != 1), list[Slice]()
    while len(found) < _MOST_HIGH and (slice := hotspot_in(calls, least_share=0)):
        found.append(slice)
        calls = calls.take(~calls.members(slice))
    return found


def measure_hotspots(logs: ScopedLogs, routes: Sequence[Group]) -> list[Hotspot]:
    """A slice is looked for in a sample, and then counted in all records."""
    wanted = {
        route.route_id: route
        for route in routes
        if _FEWEST_TRUNCATED <= route.truncated < route.generations and not route.capped_by_design
    }
    if not wanted:
        return []
    truncated, responses = (
        sum(getattr(route, key) for route in wanted.values()) for key in ("truncated", "generations")
    )
    one_in = 1 + truncated // _SAMPLE, 1 + (responses - truncated) // _SAMPLE
    sample = fetch_calls(logs, [*dimensions_named(logs), USER, HOUR_OF_DAY], list(wanted), one_in)
    found = {
        name: as_where(slice)
        for name, calls in sample.items()
        if (slice := hotspot_in(calls.counted(TRUNCATED, as_logged=True)))
    }
    slices = [{"route_id": name, "names": list(where), "texts": list(where.values())} for name, where in found.items()]
    hotspots = []
    for row in logs.rows("slice_counts", slices=as_json(slices)) if found else ():
        route, k, n = wanted[row["route_id"]], row["truncated"], row["responses"]
        hit, total = route.traffic.events, route.traffic.calls
        elsewhere = (hit - k) / max(total - n, 1)
        hotspots.append(Hotspot(route.route_id, found[route.route_id], round(k), k / hit, n / total, k / n, elsewhere))
    return sorted(hotspots, key=lambda item: (-item.truncated, item.route_id))
