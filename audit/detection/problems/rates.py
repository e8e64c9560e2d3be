"""One period's rates, judged by themselves and against the weeks before."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from audit.core import findings
from audit.core.counts import Count, is_material
from audit.core.findings import Finding
from audit.detection.calls.arrays import Calls, Slice, as_where
from audit.detection.calls.hotspots import high_slices
from audit.detection.calls.metrics import TRUNCATED
from audit.detection.counts.groups import Group
from audit.detection.findings.rates import HIGH_RATE
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.causes import MOSTLY_MIX
from audit.detection.incidents.measures import Incident
from audit.detection.problems.period import PAST, Period
from audit.stats.attribution import split
from audit.stats.intervals import wilson

_FEWEST_FOR_A_SHIFT = 20  # truncations
_NEARLY_ALL_MIX = 0.9
_HIGH_IN_A_SLICE = 0.1  # among many slices, some are always above the route's limit
_BURSTINESS = 2


@dataclass(frozen=True)
class AgainstPast:
    past_rate: Annotated[float | None, "The route's rate in the four weeks before."]
    past_generations: Annotated[int, "Its responses in those weeks."]
    against_past: Annotated[str | None, "`higher`, `lower`, `same` or `new`, with suspected truncations counted."]
    previous_rate: Annotated[float | None, "Its `rate` in the period before."] = None


def high_rate_findings(analysis: Analysis, period: Period, routes: Sequence[Group]) -> Iterator[Finding]:
    """The slices that are far above the rest of their route; and the route, if it has no `max_rate` and is high."""
    has_past = any(times[0] < period.seconds[0] for times in analysis.times)
    current = analysis.current_routes
    for route in (it for it in routes if it.truncated and it.route_id in current and not it.capped_by_design):
        name, max_rate = route.route_id, analysis.logs.config.route(route.route_id).max_rate
        calls = analysis.routes[name]
        calls = calls.take(calls.span((period.since - PAST).timestamp(), period.seconds[1])).counted(
            TRUNCATED, as_logged=True
        )
        is_now = calls.between(*period.seconds)
        # An incident in one slice would draw the search to where it meets another, and so rename that one.
        hit = [it.calls.row_ids[it.affected] for it in analysis.incidents if it.where and it.is_serious]
        searched = calls.take(is_now & ~np.isin(calls.row_ids, np.concatenate([calls.row_ids[:0], *hit])))
        limits: dict[Slice, float] = dict.fromkeys(high_slices(searched), max(max_rate or 0, _HIGH_IN_A_SLICE))
        for slice, limit in (limits | ({(): HIGH_RATE} if max_rate is None else {})).items():
            count = calls.count(is_now & calls.members(slice)) if slice else route.traffic
            # A sample's estimated totals would overstate the evidence.
            evidence = count if slice or count.calls == route.generations else calls.count(is_now)
            if _is_above(calls, slice, evidence, limit) or (not slice and (route.rate_low or 0) > limit):
                is_new = not slice and has_past and bool(is_now.all())
                found = findings.HIGH_RATE.about(
                    name, count.events, count=count, limit=max_rate or HIGH_RATE, variant="new" if is_new else None
                )
                where = tuple(as_where(slice).items())
                yield replace(found, severity="alert" if is_new else "warning", rate=count.rate, where=where)


def _is_above(calls: Calls, slice: Slice, now: Count, limit: float) -> bool:
    """The weeks before may supply the confidence, so that a steady problem does not come and go by chance."""
    counts = (now, calls.count(calls.members(slice)))
    return now.rate > limit and any(wilson(item.events, item.calls, _BURSTINESS)[0] > limit for item in counts)


def with_suspects(group: Group) -> float | None:
    """The rate that people see."""
    return group.rate if not group.suspected else (group.traffic.events + group.suspected_calls) / group.traffic.calls


def against_past(now: Group, past: Group | None, rises: Sequence[Incident] = ()) -> AgainstPast:
    """``rises`` are the incidents that go on, and began within those weeks."""
    if past is None or past.rate is None or now.rate is None:
        return AgainstPast(None, past.generations if past else 0, "new" if past is None else None)
    before, after = (with_suspects(group) or 0 for group in (past, now))
    gap = after - now.rate - (before - past.rate)  # that the suspects add
    has_moved, has_risen = is_material(before, after), any(item.route_id == now.route_id for item in rises)
    is_higher = (has_risen and after > before) or (
        has_moved and (now.rate_low or 0) + min(gap, 0) > (past.rate_high or 1)
    )
    is_lower = has_moved and (now.rate_high or 1) + max(gap, 0) < (past.rate_low or 0)
    return AgainstPast(past.rate, past.generations, "higher" if is_higher else "lower" if is_lower else "same")


def traffic_findings(analysis: Analysis, routes: Sequence[Group], earlier: Sequence[Group]) -> Iterator[Finding]:
    """Whether the overall rate moved because traffic moved between routes. A new name is no move."""
    latest = {old: name for name in analysis.current_routes for old in analysis.names_of(name)}
    sides = [[row for row in side if row.rate is not None and not row.capped_by_design] for side in (earlier, routes)]
    if not all(sides):
        return
    named = [[(latest.get(row.route_id, row.route_id), row) for row in side] for side in sides]
    names, past = sorted({name for side in named for name, _ in side}), dict(named[0])
    calls, hits = [Counter[str](), Counter[str]()], [Counter[str](), Counter[str]()]
    for side, rows in enumerate(named):
        for name, row in rows:
            calls[side][name] += row.traffic.calls
            hits[side][name] += row.traffic.events
    totals, events = ([[side[name] for name in names] for side in counts] for counts in (calls, hits))
    before, after = (sum(k) / sum(n) for k, n in zip(events, totals, strict=True))
    parts, way = split(names, totals, events), "higher" if after > before else "lower"
    no_route_moved = not any(against_past(row, past.get(row.route_id)).against_past == way for row in routes)
    is_by_mix = parts.mix_share >= (MOSTLY_MIX if no_route_moved else _NEARLY_ALL_MIX)
    if is_material(before, after) and is_by_mix and sum(map(sum, events)) >= _FEWEST_FOR_A_SHIFT:
        variant = None if no_route_moved else "mostly"
        yield findings.TRAFFIC_MOVED.about(
            None, sum(events[1]), before=before, after=after, moved=parts.by_mix, variant=variant
        )
