"""A problem: a set of calls and a stretch of time. All its figures come from that set."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.config import Waiver
from audit.core import findings
from audit.core.findings import Finding
from audit.core.rows import SEVERITIES, Severity
from audit.core.times import DAY, HOUR, from_epoch
from audit.detection.calls.arrays import Calls, Condition, Numbers, Rate, Slice, as_where, joined
from audit.detection.calls.fetch import Impact, impacts
from audit.detection.calls.hotspots import hotspot_in
from audit.detection.calls.metrics import TRUNCATED, Metric
from audit.detection.caps.remedies import sizing_of
from audit.detection.caps.sizing import NOTHING_TO_DO
from audit.detection.findings.changes import incident_finding
from audit.detection.findings.waivers import offered, waived
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.causes import Remedy
from audit.detection.incidents.change_points import present_start
from audit.detection.incidents.measures import Incident, by_id, row_ids_of, tidied
from audit.detection.problems.claims import Claim, successor
from audit.detection.problems.period import Period

NEW, OPEN, ENDED = "new", "open", "ended"
_TREND = 2  # times as many a day, or as few
_LONG_ABSENCE = 5  # events that were due before the first one, for that to be an onset
_FEWEST_IN_A_QUARTER = 50  # calls


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    id: Annotated[str, "It stays the same from one review to the next. An incident's is that in `incidents`."]
    route_id: Annotated[str | None, "The route most harmed."]
    routes: Annotated[list[str], "All its routes."]
    slice: Annotated[Condition | None, "The `dimension` and `value` of its most telling condition."]
    where: Annotated[dict[str, str], "As in `incidents`."]
    onset: Annotated[datetime | None, "When it began; null for a broken rule, or if it is as old as the logs."] = None
    status: Annotated[str, "`new` (it began in the period), `open` (earlier, and still there) or `ended`."]
    trend: Annotated[str | None, "`worse` (twice as many a day as in the period before), `better`, `same` or null."] = (
        None
    )
    severity: Annotated[Severity, "That of its most serious finding; `note` once all are waived."]
    impact: Annotated[Impact, "As in `incidents`, but within the period. A response counts in one problem only."]
    previous: Annotated[int | None, "Its responses in the review of the period before; null if it was not there."] = (
        None
    )
    suggested_cap: Annotated[int | None, "The cap in the remedy."] = None
    owner: Annotated[str | None, "The route's configured owner."] = None
    findings: Annotated[list[str], "The ids of its findings."]
    waived: Annotated[str | None, "Until when and why, if all of them are waived."] = None
    evidence: list[Finding]  # those findings; an incident's come first
    metric: str | None
    incidents: list[Incident]
    row_ids: Numbers = field(repr=False)  # its responses
    period: Period | None = None
    shown: Rate | None = None
    route_rate: float | None = None  # that of the whole route over the same window, if it is about a slice
    elsewhere: int = 0  # further events among its calls, which belong to other problems
    is_estimate: bool = False
    is_plain: bool = True  # filters on its routes, slice, time and ending select exactly its responses
    is_from_the_start: bool = False
    remedy: Remedy | None = None  # an incident has its own
    hotspot: tuple[Slice, float] | None = None  # with its share of the events
    has_lapsed: bool = False  # the last review listed it, and nothing in this one is the same problem
    is_absorbed: bool = False  # its responses now belong to another
    offers: Sequence[Waiver] = ()


def incident_problems(analysis: Analysis, incidents: Sequence[Incident]) -> list[Problem]:
    """The serious ones, each over its whole life and with all the responses that it hit."""
    groups = by_id([item for item in incidents if item.is_serious])
    claims = [
        Claim(it[0].id, [*map(incident_finding, it)], it[0].metric, incidents=it, owned=row_ids_of(it)) for it in groups
    ]
    hit = [sum(item.impact.answers for item in group) for group in groups]
    sizes = impacts(analysis.logs, [claim.owned for claim in claims], hit)
    return [_problem(analysis, claim, claim.findings, size) for claim, size in zip(claims, sizes, strict=True)]


def period_problems(analysis: Analysis, period: Period, claims: list[Claim], earlier: list[Claim]) -> list[Problem]:
    """``earlier`` are those of the period before. Each of them goes on under its id, or is listed as ended."""
    logs, last = period.of(analysis.logs), {claim.id: claim for claim in earlier if not claim.has_ended}
    sizes, problems = impacts(logs, [claim.owned for claim in claims], [*map(_size, claims)]), []
    for claim, size in zip(claims, sizes, strict=True):
        problem = _problem(analysis, claim, waived(logs, claim.findings), size if claim.calls else Impact(_size(claim)))
        problem = _as_it_stands(analysis, period, claim, problem) if not claim.incidents else problem
        problems.append(_in_period(analysis, period, claim, last.pop(claim.id, None), earlier, problem))
    problems += [_lapsed(analysis, period, claim, claims) for claim in last.values()]
    return sorted(problems, key=lambda it: (it.status == ENDED, it.waived is not None, -it.impact.answers))


def _size(claim: Claim) -> int:
    return claim.calls.stand_for(claim.owned) if claim.calls else round(claim.findings[0].affected)


def _problem(analysis: Analysis, claim: Claim, evidence: list[Finding], size: Impact) -> Problem:
    lead, incident = evidence[0], next(iter(claim.incidents), None)
    decisive = _decisive(evidence, incident)
    return Problem(
        id=claim.id,
        route_id=lead.route_id,
        routes=claim.routes,
        slice=next(iter(claim.slice), None),
        where=as_where(claim.slice),
        onset=incident.onset if incident else None,
        status=ENDED if claim.has_ended else OPEN,
        severity=min((item.severity for item in decisive), key=SEVERITIES.index),
        impact=size,
        suggested_cap=incident.suggested_cap if incident else None,
        owner=lead.owner or analysis.logs.config.route(lead.route_id).owner,
        findings=list(dict.fromkeys(item.id for item in evidence)),
        waived=decisive[0].waived if all(item.waived for item in decisive) else None,
        evidence=evidence,
        metric=claim.metric,
        incidents=claim.incidents,
        row_ids=claim.owned,
        shown=incident.shown if incident else None,
        route_rate=_whole_rate(incident.calls, incident.shown) if incident and claim.slice else None,
        is_plain=not any(item.has_suspects for item in claim.incidents),
    )


def _whole_rate(route: Calls, shown: Rate) -> float:
    return route.count(route.between(shown.since, shown.until)).rate


def _decisive(evidence: list[Finding], incident: Incident | None) -> list[Finding]:
    """A high rate that only repeats a serious incident or another high rate needs no waiver of its own."""
    if incident and not incident.is_serious:
        return evidence
    return [evidence[0], *(it for it in evidence[1:] if it.id != findings.HIGH_RATE.id or it.severity == "alert")]


def _as_it_stands(analysis: Analysis, period: Period, claim: Claim, problem: Problem) -> Problem:
    """A problem that is no incident. Another problem's start or end is no onset of it."""
    calls, route = claim.calls, problem.route_id
    if not calls or not route or route not in analysis.routes or not calls.events.any():
        return problem
    edges = [time for item in analysis.incidents if item.route_id == route for time in item.episode.edges]
    since = present_start(calls, calls.members(()), period.seconds[0], edges)
    first = int(np.argmax(calls.events))
    is_late = calls.seconds[0] > min(times[0] for times in analysis.times) + DAY and _came_late(calls)
    began = calls.seconds[0] if is_late else None
    if claim.metric != "truncated" and first * calls.events[first:].mean() >= _LONG_ABSENCE:
        began = calls.seconds[first]
    remedy = None if claim.metric == "unmapped" else sizing_of(analysis, route, claim.slice, may_undo=False).remedy
    remedy = None if remedy and remedy.action in NOTHING_TO_DO else remedy
    shown = Rate(calls.count(calls.between(since := tidied(calls, since), math.inf)), since, math.inf)
    own = calls.take(calls.span(*period.seconds))
    hot = () if claim.slice else hotspot_in(own := replace(own, events=np.isin(own.row_ids, claim.owned)))
    return replace(
        problem,
        onset=None if began is None else from_epoch(began),
        is_from_the_start=began is None,
        shown=shown,
        route_rate=_whole_rate(analysis.routes[route].counted(TRUNCATED, as_logged=True), shown)
        if claim.slice
        else None,
        remedy=remedy,
        suggested_cap=remedy.cap if remedy else None,
        hotspot=(hot, own.count(own.members(hot)).events / own.events.sum()) if hot else None,
    )


def _came_late(calls: Calls) -> bool:
    """Whether they come too often to have been absent from the start of the logs by chance."""
    return bool(len(calls) >= _LONG_ABSENCE * max((calls.seconds[-1] - calls.seconds[0]) / DAY, 1))


def _in_period(
    analysis: Analysis, period: Period, claim: Claim, last: Claim | None, earlier: list[Claim], problem: Problem
) -> Problem:
    logs, lead, before = period.of(analysis.logs), claim.findings[0], period.before(analysis.logs)
    if problem.onset:
        is_new = problem.onset >= period.since and not last
    elif lead.rule:
        is_new = not last and not any(
            (it.rule, it.route_id) == (lead.rule, lead.route_id) for own in earlier for it in own.findings
        )
    else:
        is_new = not last and not len(claim.events_in(before))
    status = NEW if is_new and problem.status == OPEN else problem.status
    has_cached = any(kind.logged.cache_hit and kind.route_id in claim.routes for kind in logs.kinds)
    is_one_window = len({(item.onset, item.ended) for item in claim.incidents}) <= 1
    is_whole = all(
        np.array_equal(it.affected, it.calls.members(it.episode.slice) & _lasting(it)) for it in claim.incidents
    )
    elsewhere = claim.calls.stand_for(claim.claimed) - _size(claim) if claim.calls else 0
    return replace(
        problem,
        status=status,
        trend=_trend(_a_day(claim, period), _a_day(last, before)) if last and status == OPEN else None,
        previous=_size(last) if last else None,
        period=period,
        elsewhere=elsewhere,
        is_estimate=claim.is_estimate,
        is_plain=problem.is_plain and is_one_window and is_whole and not (elsewhere or has_cached),
        offers=[*dict.fromkeys(_offers(analysis, period, claim, problem))],
    )


def _trend(now: float | None, then: float | None) -> str | None:
    if not now or not then:
        return None
    return "worse" if now >= _TREND * then else "better" if _TREND * now <= then else "same"


def _lasting(item: Incident) -> Numbers:
    return item.calls.between(item.episode.onset.best, item.episode.stop)


def _a_day(claim: Claim, period: Period) -> float | None:
    """Its responses a day, over the part of a period in which it had begun, if that is long enough to tell."""
    since, until = max(period.seconds[0], claim.calls.seconds[0] if claim.calls else math.inf), period.seconds[1]
    return _size(claim) * DAY / (until - since) if until - since >= min(DAY, np.ptp(period.seconds) / 2) else None


def _offers(analysis: Analysis, period: Period, claim: Claim, problem: Problem) -> Iterator[Waiver]:
    busiest = 0.0
    if claim.calls and (calls := claim.calls.take(claim.calls.span(*period.seconds))):
        quarter = (calls.seconds % DAY // (6 * HOUR)).astype(int)
        busiest = float(
            (np.bincount(quarter, calls.events) / np.maximum(np.bincount(quarter), _FEWEST_IN_A_QUARTER)).max()
        )
    for finding in _decisive(problem.evidence, next(iter(claim.incidents), None)):
        if not finding.waived and (problem.status != ENDED or finding.severity == "alert"):
            for route in finding.all_routes if finding.rule else [finding.route_id]:
                yield offered(period.of(analysis.logs), replace(finding, route_id=route), busiest)


def _lapsed(analysis: Analysis, period: Period, last: Claim, claims: list[Claim]) -> Problem:
    """What its calls show now, though that is no longer a problem of its own."""
    routes, shown, heir = [analysis.routes[name] for name in last.routes if name in analysis.routes], None, None
    if last.metric and routes:
        calls = joined(routes).counted(Metric(last.metric))
        is_now = calls.members(last.slice) & calls.between(*period.seconds)
        shown, heir = (
            Rate(calls.count(is_now), *period.seconds),
            successor(calls.row_ids[is_now & calls.events], claims),
        )
    rule = last.findings[0].rule
    return replace(
        _problem(analysis, last, last.findings, Impact(0)),
        status=ENDED,
        severity="note",
        waived=None,
        previous=_size(last),
        row_ids=last.owned[:0],
        period=period,
        shown=shown,
        has_lapsed=True,
        is_absorbed=bool(heir or (rule and any(it.rule == rule for claim in claims for it in claim.findings))),
    )
