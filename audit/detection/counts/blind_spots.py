"""Is so much unread or undated, in the period and on the routes asked about, that a problem could hide in it?"""

import math
from collections import Counter
from datetime import datetime, timedelta

from audit.core.accounts import Source
from audit.core.fields import FIELDS
from audit.core.rows import Row
from audit.core.times import DAY, HOUR
from audit.store.scope import Scope
from audit.store.scoped import ScopedLogs

_MOST_UNREAD = 0.01  # of a route's rows. Lines are clipped because they are long, so they may all be truncations
FEWEST_UNJUDGED = 20
LOWER_BOUND_ABOVE = 0.05  # with more of its endings unknown, a rate is only a lower bound
_RETIRED_AFTER = timedelta(weeks=5)  # by then, four weekly reviews have said that the route stopped


def unread_shares(logs: ScopedLogs) -> dict[str | None, float]:
    """The share of each route's rows that were lost, if a file's losses fall evenly on its routes.

    Many lost rows may all be of the routes asked about. Under None is the share that they would then be.
    """
    lost = {source.source_id: count for source in logs.dataset.sources if (count := _lost_in(source, logs.scope))}
    rows, by_source = logs.rows("calls_by_source", source_ids=list(lost)) if lost else [], Counter[int]()
    for row in rows:
        by_source[row["source_id"]] += row["calls"]
    calls, own = Counter[str](), dict[str, float]()
    sources = {source.source_id for source in logs.dataset.sources if source.losses} - set(by_source)
    for row in (row for row in rows if row["is_asked"]):
        route, source = row["route_id"], row["source_id"]
        calls[route] += row["calls"]
        own[route] = own.get(route, 0) + lost.get(source, 0) * row["calls"] / by_source[source]
        sources.add(source)
    in_all = sum(lost.get(source, 0) for source in sources)
    shares: dict[str | None, float] = {route: count / (count + calls[route]) for route, count in own.items()}
    return shares | {None: in_all / (in_all + calls.total()) if in_all >= FEWEST_UNJUDGED else 0}


def has_too_many_unread_rows(logs: ScopedLogs) -> bool:
    return max(unread_shares(logs).values()) > _MOST_UNREAD


def _lost_in(source: Source, scope: Scope) -> float:
    if source.losses is None:
        return max(source.unreadable, source.unread_reasons)
    since = scope.since.timestamp() / HOUR if scope.since else -math.inf
    until = scope.until.timestamp() / HOUR if scope.until else math.inf
    return sum(
        (rows or 0)
        * (1 if start is None or stop is None else max(min(stop, until) - max(start, since), 0) / (stop - start))
        for start, stop, rows in source.losses
    )


def has_too_many_untimed(logs: ScopedLogs) -> bool:
    """Calls with no time may belong to any period."""
    return any(
        row["untimed"] >= FEWEST_UNJUDGED and row["untimed"] > LOWER_BOUND_ABOVE * (row["timed"] + row["untimed"])
        for row in logs.rows("untimed_by_route")
    )


def stale_routes(logs: ScopedLogs, renamed: list[str]) -> dict[str | None, datetime]:
    """The newest call of each route that was asked about by name, or under None that of the logs, if it is too old."""
    end, named = logs.scope.until or logs.now, [name for name in logs.scope.routes if name not in renamed]
    routes: list[str | None] = [*named] or [None]
    stale = {}
    for route in routes:
        own = logs.within(routes=(route,)) if route else logs
        newest = own.rows("newest_before", moment=end)[0]["newest"] if logs.scope.until else own.end.newest
        if newest and (end - newest).total_seconds() > logs.config.stale_after_days * DAY:
            stale[route] = newest
    is_any_fresh = len(stale) < len(named)
    return {route: newest for route, newest in stale.items() if not is_any_fresh or end - newest < _RETIRED_AFTER}


def filled_fields(logs: ScopedLogs) -> dict[int, Row]:
    """For each source, how many of its records have each field."""
    return {row["source_id"]: row for row in logs.rows("source_fields", fields=list(FIELDS))}
