"""Did it start on Tuesday, and what changed with it?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from audit.core import findings
from audit.core.phrases import counted, listed, percent, sentences
from audit.core.times import spoken
from audit.detection.charts import route_charts
from audit.detection.findings.changes import Steady, change_findings, gap_findings, incident_finding, steady_series
from audit.detection.findings.quality import time_findings
from audit.detection.findings.rates import suspect_findings
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.measures import Incident, by_id
from audit.detection.incidents.timeline import RELABELLED
from audit.detection.problems.problem import incident_problems
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports import incidents
from audit.reports.cards import card
from audit.store.scoped import ScopedLogs

_STEADY = {
    "no_reasons": "cannot judge: no recognized stop reason is logged",
    "too_short": "the log is too short to show a change",
    "no_events": "0 of {calls:,}",
    "hardly_any_events": "{rate}; too few events to show a change",
    "few_events": "{rate}; too few events to show less than a {visible:.0f}x change",
    "steady": "{rate}; steady since the first call, on {since}",
}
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
    found = [*map(incident_finding, analysis.incidents), *change_findings(analysis), *time_findings(logs)]
    found += gap_findings(analysis)
    unchanged = [_unchanged(logs, steady) for steady in steady_series(analysis)]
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
        incident_cards(analysis, analysis.incidents),
        incidents.drift_section(analysis.incidents, logs.zone),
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


def incident_cards(analysis: Analysis, own: Sequence[Incident]) -> Section:
    return Section.of_cards("Incidents", [card(analysis.logs, problem) for problem in incident_problems(analysis, own)])


def _unchanged(logs: ScopedLogs, steady: Steady) -> Unchanged:
    calls, count = steady.series.calls, steady.count
    rate, since = (
        f"{'at least ' if steady.is_lower_bound else ''}{percent(count.rate)}",
        incidents.when(logs, calls.seconds[0]),
    )
    answer = _STEADY[steady.verdict].format(rate=rate, calls=count.calls, visible=steady.smallest_visible, since=since)
    answer += "; this counts suspected truncations" if steady.has_suspects else ""
    return Unchanged(
        calls.route_id, steady.series.metric.name, answer, count.rate if count.calls else None, count.events
    )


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
        last and f"The latest was on {incidents.title(last, logs.zone)}. {incidents.status(logs, last[0])}",
        aside,
        drifts and f"{counted(drifts, 'smaller rise is', 'smaller rises are')} listed below.",
    )
