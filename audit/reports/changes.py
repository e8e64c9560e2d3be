"""Did it start on Tuesday, and what changed with it?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from audit.core.phrases import counted, listed, percent, sentences
from audit.core.times import DAY, spoken
from audit.detection.analysis import Analysis, Series
from audit.detection.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.gaps import Gap, gaps_in
from audit.detection.incidents import by_id
from audit.detection.steps import RELABELLED
from audit.render.content import Column, Finding, Section
from audit.render.report import Report
from audit.reports import findings, incidents
from audit.reports.charts import route_charts
from audit.reports.incidents import event_word, when
from audit.reports.quality import suspect_findings, time_findings
from audit.stats.changepoints import smallest_visible_ratio
from audit.store.scoped import ScopedLogs

_UNCHANGED_COLUMNS = (Column("route_id", "Route", "name"), Column("metric", "Measure"), Column("answer", "Rate"))


@dataclass(frozen=True)
class Unchanged:
    route_id: Annotated[str, "The route."]
    metric: Annotated[str | None, "What was counted: `truncated`, `interrupted`, or another `--metric`."]
    answer: Annotated[str, "In words: the rate is steady, or why a change could not be seen."]
    rate: Annotated[float | None, "The rate over all its responses."] = None
    events: Annotated[int | None, "The events behind it."] = None


def changes(analysis: Analysis) -> Report:
    logs, names = analysis.logs, [series.metric.name for series in analysis.series]
    found = [
        *(incidents.incident_finding(logs, item) for item in analysis.incidents),
        *change_findings(analysis),
        *time_findings(logs),
    ]
    found += [gap_finding(logs, gap) for gap in gaps_in(analysis.times)]
    changed = {(step.route_id, step.metric) for step in analysis.steps}
    unchanged = [
        _unchanged(logs, series)
        for series in analysis.series
        if (series.calls.route_id, series.metric.name) not in changed
    ]
    unchanged.sort(key=lambda row: (-(row.rate or 0), row.route_id))
    if untimed := sorted(name for name, calls in analysis.routes.items() if not calls.seconds[-1]):
        unchanged += [Unchanged(route, None, "no timestamps: map one with --field") for route in untimed]
        message = f"the calls on {listed(untimed)} have no timestamps; map one with --field timestamp=PATH"
        found.append(findings.NO_TIMESTAMPS(message, command=logs.command("inspect")))
    if "truncated" in names:
        found += [replace(item, severity="warning") for item in suspect_findings(logs) if item.severity == "alert"]
    sections = [
        incidents.step_rows(analysis.steps),
        incidents.incident_rows(analysis.incidents),
        incidents.incident_cards(logs, analysis.incidents),
        incidents.drift_section(analysis.incidents),
        Section.of("unchanged", "", Unchanged, unchanged),
        Section.of(
            None,
            "No change found",
            Unchanged,
            [row for row in unchanged if row.events or row.metric in (None, *names[:1])],
            _UNCHANGED_COLUMNS,
        ),
    ]
    serious = [item for item in analysis.incidents if item.is_serious]
    command = (
        incidents.next_command(logs, serious[0])
        if serious
        else logs.command("caps" if analysis.is_judged else "inspect")
    )
    return Report(
        "changes",
        _verdict(analysis),
        sections,
        found,
        logs.coverage(),
        command,
        analysis.is_judged,
        draw_charts=lambda: route_charts(analysis, found),
    )


def gap_finding(logs: ScopedLogs, gap: Gap) -> Finding:
    start = spoken(gap.start, logs.zone)
    message = (
        f"the logs have no calls for {counted(gap.hours, 'hour')} from {start}, "
        f"where about {gap.expected:,.0f} were expected"
    )
    return findings.GAP_IN_LOGS(message, affected=gap.expected)


def change_findings(analysis: Analysis, since: float = 0) -> Iterator[Finding]:
    """The findings other than incidents, which report every rise that matters and its end."""
    logs = analysis.logs
    for step in (
        step
        for step in analysis.steps
        if step.change.onset.latest >= since or (step.ongoing and step.explanation == RELABELLED)
    ):
        words = incidents.step_words(logs, step)
        if step.explanation == RELABELLED:
            yield findings.LOGGING_CHANGED(words, step.route_id, affected=abs(step.excess))
        elif not step.incident and step.direction == "down":
            yield findings.RATE_FELL(words, step.route_id, affected=-step.excess)
        elif not step.incident:
            yield findings.TRIVIAL_CHANGE(
                f"{words}, which is too little to matter", step.route_id, affected=step.excess
            )
    for new, old in analysis.predecessors.items():
        yield findings.ROUTE_RENAMED(
            f"it began as {old} ended, with the same traffic, so it is judged against {old}", new
        )
    for series in analysis.series:
        yield from _series_notes(analysis, series, since)
    if analysis.is_judged and max(times[-1] - times[0] for times in analysis.times) < 13.9 * DAY:
        yield findings.SHORT_HISTORY("with under two weeks of logs, a weekly or daily cycle can pass for a change")


def _series_notes(analysis: Analysis, series: Series, since: float) -> Iterator[Finding]:
    logs, calls, name = analysis.logs, series.calls, series.metric.name
    if name != "interrupted" and series.logging_began:
        message = f"stop reasons are logged only from {when(logs, series.logging_began)}, so earlier calls are left out"
        yield findings.LOGGING_BEGAN(message, calls.route_id)
    if name != "interrupted" and (lost := series.lost_reasons):
        message = (
            f"the logging changed on {when(logs, calls.seconds[-lost])}: "
            f"the {lost:,} responses since then have no recognized stop reason"
        )
        yield findings.REASONS_LOST(message, calls.route_id, affected=lost)
    own = [item.episode for item in analysis.incidents if item.calls is calls]
    spikes = [
        span
        for span in series.scan.spikes
        if span[1] > since and not any(item.onset.earliest < span[1] and span[0] < item.stop for item in own)
    ]
    if counts := [calls.count(calls.between(*span)) for span in spikes]:
        shown = listed(
            [
                f"{when(logs, start)} ({count.events:,} of {count.calls:,})"
                for (start, _), count in zip(spikes, counts, strict=True)
            ],
            4,
        )
        message = f"many responses were {event_word(name)} in {counted(len(spikes), 'short spike')}: {shown}"
        yield findings.SPIKE(message, calls.route_id, affected=sum(count.events for count in counts))
    for start, stop in series.scan.possible_cycles:
        message = (
            f"the share {event_word(name)} differs from {when(logs, start)} to {when(logs, stop)}. "
            "That may be a weekly cycle, which a second week would show"
        )
        yield findings.POSSIBLE_CYCLE(message, calls.route_id)


def _unchanged(logs: ScopedLogs, series: Series) -> Unchanged:
    calls, is_known = series.calls, series.calls.is_known
    count = calls.count(calls.members(()) if calls.events.any() else is_known)
    rate = f"{'at least ' if 1 - is_known.mean() > LOWER_BOUND_ABOVE else ''}{percent(count.rate)}"
    visible = smallest_visible_ratio(count.events, series.scan.dispersion)
    if not series.has_reasons:
        answer = "cannot judge: no recognized stop reason is logged"
    elif not series.is_long_enough:
        answer = "the log is too short to show a change"
    elif not count.events:
        answer = f"0 of {count.calls:,}"
    elif visible >= 2.5:
        answer = f"{rate}; too few events to show {f'less than a {visible:.0f}x' if visible < 50 else 'a'} change"
    else:
        answer = f"{rate}; steady since the first call, on {when(logs, calls.seconds[0])}"
    if series.has_reasons and (calls.events & calls.is_unreported).any():
        answer += "; this counts suspected truncations"
    return Unchanged(calls.route_id, series.metric.name, answer, count.rate if count.calls else None, count.events)


def _verdict(analysis: Analysis) -> str:
    logs, serious = analysis.logs, by_id([item for item in analysis.incidents if item.is_serious])
    if not analysis.series:
        hint = not logs.scope.is_timed and "Map one with --field timestamp=PATH."
        return sentences("Cannot judge: no call in scope has a timestamp.", hint)
    if not analysis.is_judged:
        return "Cannot judge: too few calls have both a timestamp and a stop reason."
    logging = next((step for step in analysis.steps if step.explanation == RELABELLED), None)
    aside = logging and f"On {logging.route_id}, the logging changed on {spoken(logging.onset, logs.zone)}."
    if ongoing := sum(group[0].ongoing for group in serious):
        lead, routes = serious[0][0], listed([item.route_id for item in serious[0]], 3)
        opening = (
            f"{ongoing} incidents are going on. The most serious" if ongoing > 1 else "One incident is going on. It"
        )
        began = f"{opening} began on {spoken(lead.onset, logs.zone)}, on {routes}."
        return sentences(began, incidents.evidence(lead), lead.recovery and incidents.status(logs, lead), aside)
    judged = {series.calls.route_id for series in analysis.series if series.can_judge}
    last = max(serious, key=lambda group: group[0].episode.stop, default=None)
    drifts = sum(not item.is_serious for item in analysis.incidents)
    return sentences(
        f"No incident is going on ({counted(len(judged), 'route')} checked).",
        last and f"The latest was on {incidents.title(last)}. {incidents.status(logs, last[0])}",
        aside,
        drifts and f"{counted(drifts, 'smaller rise is', 'smaller rises are')} listed below.",
    )
