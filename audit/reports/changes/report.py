"""Did it start on Tuesday, and what changed with it?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.model import Column, Finding, Report, Section, as_row
from audit.phrases import counted, listed, percent
from audit.reports import findings
from audit.reports.changes.series import Metric
from audit.reports.changes.shifts import History, histories
from audit.reports.changes.steps import Step, measure_steps
from audit.reports.charts import route_charts
from audit.reports.hidden_cuts import hidden_cut_findings
from audit.stats.changepoints import smallest_visible_ratio
from audit.store.scoped import ScopedLogs
from audit.times import DAY, brief, from_epoch, spoken

_FEWEST_BUCKETS = 6
_FEWEST_LOST = 20
_COLUMNS = (
    Column("_headline", "Change"),
    Column("onset", "Onset", "onset"),
    Column("cap_changed_at", "New cap from", "time"),
    Column("rate_before", "Rate", "before_after"),
    Column("_status", "Status"),
    Column("_trend", "Chart", "spark"),
    Column("explanation", "Goes with", "explanation"),
    Column("_carried_by", "Slice"),
    Column("remedy", "Remedy"),
)
_UNCHANGED_COLUMNS = (Column("route_id", "Route", "name"), Column("metric", "Metric"), Column("answer", "Answer"))


@dataclass(frozen=True)
class Unchanged:
    route_id: Annotated[str, "The route."]
    metric: Annotated[str | None, "What was counted."]
    answer: Annotated[str, "What the lack of a change is worth, in words."]
    rate: Annotated[float | None, "The rate over all its records."] = None
    events: Annotated[int | None, "The events behind it."] = None
    is_telling: bool = True


@dataclass(frozen=True)
class Changes:
    metrics: list[Metric]
    histories: list[History]
    steps: list[Step]
    unchanged: list[Unchanged]
    untimed: list[str]  # routes
    judged: bool


def measure_changes(logs: ScopedLogs, metrics: list[Metric]) -> Changes:
    found = histories(logs, metrics)
    steps = sorted(measure_steps(logs, found), key=lambda step: (step.direction != "up", -abs(step.excess)))
    timed = {history.series.route_id for history in found}
    untimed = [] if logs.scope.is_timed else sorted({kind.route_id for kind in logs.kinds} - timed)
    unchanged = _unchanged(logs, found, {(step.route_id, step.metric) for step in steps})
    unchanged += [Unchanged(route, None, "no timestamps: map one with --field") for route in untimed]
    judged = any(np.count_nonzero(history.series.n) >= _FEWEST_BUCKETS for history in found)
    return Changes(metrics, found, steps, unchanged, untimed, judged)


def present_changes(logs: ScopedLogs, measured: Changes) -> Report:
    found, names = change_findings(logs, measured), [metric.name for metric in measured.metrics]
    if measured.untimed:
        message = f"no timestamps on {listed(measured.untimed)}: map one with --field timestamp=PATH"
        found.append(findings.NO_TIMESTAMPS(message, command=logs.command("inspect")))
    if "truncated" in names and "suspected" not in names:
        found += [
            replace(finding, severity="warning", message=f"{finding.message}; date them with --metric suspected")
            for finding in hidden_cut_findings(logs)
            if finding.severity == "alert"
        ]
    rises = [step for step in measured.steps if _finding(logs, step, None).severity == "alert"]
    telling = [row for row in measured.unchanged if row.is_telling]
    sections = [
        *step_sections(logs, measured.steps),
        Section.of("unchanged", "", Unchanged, measured.unchanged),
        Section.of(None, "No change found", Unchanged, telling, _UNCHANGED_COLUMNS),
    ]
    routes = [row.route_id for row in measured.steps] + [row.route_id for row in measured.unchanged]
    return Report(
        "changes",
        _verdict(logs, measured.steps, rises, measured.histories, measured.judged),
        sections,
        found,
        logs.coverage(),
        _next_command(logs, rises[0]) if rises else logs.command("caps" if measured.judged else "inspect"),
        measured.judged,
        draw_charts=lambda: route_charts(logs, found, routes, steps=measured.steps),
    )


def change_findings(logs: ScopedLogs, measured: Changes, news_since: datetime | None = None) -> list[Finding]:
    """A rise that had settled before ``news_since`` is history, and no alert."""
    # The end of an incident is told with its start.
    found = [_finding(logs, step, news_since) for step in measured.steps if not step.restores]
    found += [finding for history in measured.histories for finding in _asides(logs, history)]
    if measured.judged and max(len(item.series.n) * item.series.width for item in measured.histories) < 14 * DAY:
        found.append(
            findings.SHORT_HISTORY("with under two weeks of logs, a weekly or daily cycle can pass for a change")
        )
    return found


def step_sections(logs: ScopedLogs, steps: list[Step], news_since: datetime | None = None) -> list[Section]:
    cards = [
        as_row(step) | {"_headline": f"{step.route_id}: {step.metric} {_verb(step)}", "_status": _status(logs, step)}
        for step in steps
        if not step.restores and not _is_history(step, news_since)
    ]
    return [Section.of("changes", "", Step, steps), Section(None, "Changes", cards, _COLUMNS, "cards")]


def _is_history(step: Step, news_since: datetime | None) -> bool:
    return news_since is not None and max(step.onset_latest, step.settled) < news_since


def _verb(step: Step) -> str:
    return "rose" if step.direction == "up" else "fell"


def _status(logs: ScopedLogs, step: Step) -> str:
    extra = f"{abs(step.excess):,} {'more' if step.direction == 'up' else 'fewer'} than the old rate predicts"
    if step.ended:
        return f"ended {brief(step.ended, logs.zone)}; {extra}"
    return f"still going on{' in the last two hours' if step.recent else ''}; {extra}"


def _finding(logs: ScopedLogs, step: Step, news_since: datetime | None) -> Finding:
    when = f"{'gradually from about' if step.gradual else 'on'} {spoken(step.onset, logs.zone)}"
    message = f"{step.metric} {_verb(step)} from {percent(step.rate_before)} to {percent(step.rate_after)} {when}"
    if step.direction == "down" or step.restores:
        kind = findings.RATE_FELL
    elif step.reasons_lost:
        kind, message = findings.REASONS_LOST, f"{message}, but only because other answers stopped logging a reason"
    elif not step.material:
        kind, message = findings.TRIVIAL_CHANGE, f"{message}: real, but too small to matter"
    elif _is_history(step, news_since):
        kind, message = findings.OLD_CHANGE, f"{message} ({_status(logs, step)})"
    else:
        kind = findings.RECENT_RISE if step.recent else findings.RATE_ROSE
        message += f" ({_status(logs, step)}). Associated with {step.explanation}: {step.evidence}"
        message = message.replace("Associated with unexplained", "Unexplained")
    command = _next_command(logs, step) if kind.severity == "alert" else None
    return kind(message, step.route_id, command=command, affected=abs(step.excess))


def _next_command(logs: ScopedLogs, row: Step) -> str:
    if row.explanation in ("cap_lowered", "reasoning", "longer_inputs"):
        return logs.command("caps", "--route", row.route_id)
    since = f"{row.onset_earliest:%Y-%m-%dT%H:%MZ}"
    return logs.command("records", "--route", row.route_id, "--since", since, "--unrecovered")


def _asides(logs: ScopedLogs, history: History) -> Iterator[Finding]:
    series, name, zone = history.series, history.metric.name, logs.zone

    def at(index: int) -> str:
        return brief(from_epoch(series.time(index)), zone)

    if series.logging_began and name != "interrupted":
        message = (
            f"stop reasons are logged from {spoken(from_epoch(series.logging_began), zone)}; "
            "earlier records are left out"
        )
        yield findings.LOGGING_BEGAN(message, series.route_id)
    last = int(np.flatnonzero(series.n).max(initial=-1))
    if last >= 0 and name != "interrupted" and (lost := int(series.unlogged[last + 1 :].sum())) >= _FEWEST_LOST:
        message = f"no stop reason is logged from {at(last + 1)} on, so {counted(lost, 'answer')} cannot be judged"
        yield findings.REASONS_LOST(message, series.route_id, affected=lost)
    recent = min((shift.earliest for shift in history.shifts if shift.recent), default=math.inf)
    if spikes := [i for i in history.detection.spikes if series.time(i + 1) <= recent]:
        shown = listed([f"{at(i)} ({series.k[i]:,} of {series.n[i]:,})" for i in spikes], 6)
        message = f"{counted(len(spikes), 'spike')} in {name}, too short to be a change: {shown}"
        yield findings.SPIKE(message, series.route_id, affected=float(series.k[spikes].sum()))
    for start, stop in history.detection.possible_cycles:
        message = (
            f"{name} differs from {at(start)} to {at(stop)}, which may be a weekly cycle; a second week would tell"
        )
        yield findings.POSSIBLE_CYCLE(message, series.route_id)


def _unchanged(logs: ScopedLogs, found: list[History], changed: set[tuple[str, str]]) -> list[Unchanged]:
    rows = []
    for history in found:
        series, name = history.series, history.metric.name
        if (series.route_id, name) in changed:
            continue
        total, events = int(series.n.sum()), int(series.k.sum())
        visible = smallest_visible_ratio(events, history.detection.dispersion)
        if not total:
            answer = "cannot judge: no stop reason is logged"
        elif np.count_nonzero(series.n) < _FEWEST_BUCKETS:
            answer = "too short a log to see a change"
        elif not events:
            rest = "at this rate since the first record" if total >= 1000 else "too few events to see a change"
            answer = f"0 of {total:,}; {rest}"
        elif visible >= 2.5:
            least = f"less than a {visible:.0f}x" if visible < 50 else "a"
            answer = f"{percent(events / total)}; too few events to see {least} change"
        else:
            first = brief(from_epoch(series.time(int(np.argmax(series.n > 0)))), logs.zone)
            answer = f"{percent(events / total)}; at this rate since the first record, {first}"
        rate = events / total if total else None
        rows.append(
            Unchanged(series.route_id, name, answer, rate, events, events > 0 or history.metric == found[0].metric)
        )
    return sorted(rows, key=lambda row: (-(row.rate or 0), row.route_id))


def _verdict(logs: ScopedLogs, rows: list[Step], rises: list[Step], found: list[History], judged: bool) -> str:
    if not found:
        return (
            "Cannot judge: no records in scope."
            if logs.scope.is_timed
            else "Cannot judge: no timestamps. Map one with --field timestamp=PATH."
        )
    if not judged:
        return "Cannot judge: too few timed records with a stop reason."
    if not rises:
        routes = counted(len({history.series.route_id for history in found}), "route")
        others = f" {counted(len(rows), 'other change')} below." if rows else ""
        return f"No rise that matters on {routes}.{others}"
    top = rises[0]
    rates = f"from {percent(top.rate_before)} to {percent(top.rate_after)}"
    others = f" {counted(len(rises) - 1, 'other rise')} below." if len(rises) > 1 else ""
    return f"On {top.route_id}, {top.metric} rose {rates} on {spoken(top.onset, logs.zone)}.{others}"
