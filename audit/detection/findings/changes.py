"""Findings about what changed: incidents, and the steps, spikes and gaps that are none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from audit.core import findings
from audit.core.counts import Count
from audit.core.findings import Finding
from audit.detection.counts.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.incidents.analysis import Analysis, Series
from audit.detection.incidents.gaps import gaps_in
from audit.detection.incidents.measures import Incident
from audit.detection.incidents.timeline import RELABELLED
from audit.stats.changepoints import smallest_visible_ratio

_BLIND_TO, _BLIND_TO_ANY = 2.5, 50  # the smallest ratio that a series could show


@dataclass(frozen=True)
class Steady:
    """A series with no step, and how much that says."""

    series: Series
    count: Count
    verdict: str  # no_reasons, too_short, no_events, few_events, hardly_any_events or steady
    smallest_visible: float
    is_lower_bound: bool
    has_suspects: bool


def incident_finding(item: Incident, since: datetime | None = None) -> Finding:
    """In a review, one that ended before its period, or is small drift from before it, is only a note."""
    kind = findings.RECENT_RISE if item.ongoing and item.is_recent else findings.RATE_ROSE
    is_old = since and (item.ended < since if item.ended else item.onset_latest < since and not item.is_large)
    found = (findings.OLD_CHANGE if is_old else kind).about(item.route_id, item.excess, incident=item)
    severity = "note" if is_old else item.severity
    return replace(found, severity=severity, rate=item.rate, where=tuple(item.where.items()), is_in_a_section=True)


def gap_findings(analysis: Analysis, since: datetime | None = None, until: datetime | None = None) -> list[Finding]:
    return [findings.GAP_IN_LOGS.about(None, gap.expected, gap=gap) for gap in gaps_in(analysis.times, since, until)]


def change_findings(analysis: Analysis, since: float = 0) -> Iterator[Finding]:
    """The findings other than incidents, which report every rise that matters and its end."""
    for step in analysis.steps:
        if step.explanation == RELABELLED and (step.ongoing or step.change.onset.latest >= since):
            yield findings.LOGGING_CHANGED.about(step.route_id, abs(step.excess), step=step)
        elif not step.incident and step.change.onset.latest >= since:
            kind, way = (findings.RATE_FELL, -1) if step.direction == "down" else (findings.TRIVIAL_CHANGE, 1)
            yield kind.about(step.route_id, way * step.excess, step=step)
    yield from (findings.ROUTE_RENAMED.about(new, old=old) for new, old in analysis.predecessors.items())
    for series in analysis.series:
        yield from _of_series(analysis, series, since)
    if analysis.has_short_history:
        yield findings.SHORT_HISTORY.about()


def steady_series(analysis: Analysis) -> Iterator[Steady]:
    changed = {(step.route_id, step.metric) for step in analysis.steps}
    for series in (item for item in analysis.series if (item.calls.route_id, item.metric.name) not in changed):
        calls, is_known = series.calls, series.calls.is_known
        count = calls.count(calls.members(()) if calls.events.any() else is_known)
        visible = smallest_visible_ratio(count.events, series.scan.dispersion)
        verdicts = {
            "no_reasons": not series.has_reasons,
            "too_short": not series.is_long_enough,
            "no_events": not count.events,
            "hardly_any_events": visible >= _BLIND_TO_ANY,
            "few_events": visible >= _BLIND_TO,
            "steady": True,
        }
        yield Steady(
            series,
            count,
            next(name for name, holds in verdicts.items() if holds),
            visible,
            bool(1 - is_known.mean() > LOWER_BOUND_ABOVE),
            series.has_reasons and bool((calls.events & calls.is_unreported).any()),
        )


def _of_series(analysis: Analysis, series: Series, since: float) -> Iterator[Finding]:
    calls, route, metric = series.calls, series.calls.route_id, series.metric.name
    if metric != "interrupted" and series.logging_began:
        yield findings.LOGGING_BEGAN.about(route, since=series.logging_began)
    if metric != "interrupted" and (lost := series.lost_reasons):
        yield findings.REASONS_LOST.about(route, lost, since=calls.seconds[-lost])
    own = [item.episode for item in analysis.incidents if item.calls is calls]
    spikes = {
        start: calls.count(calls.between(start, stop))
        for start, stop in series.scan.spikes
        if stop > since and not any(item.onset.earliest < stop and start < item.stop for item in own)
    }
    if spikes:
        yield findings.SPIKE.about(route, sum(count.events for count in spikes.values()), metric=metric, spikes=spikes)
    for start, stop in series.scan.possible_cycles:
        yield findings.POSSIBLE_CYCLE.about(route, metric=metric, since=start, until=stop)
