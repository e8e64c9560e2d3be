"""Did it start on Tuesday, and what changed with it?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np

from audit.model import Column, Finding, Report, Row, Section, Severity
from audit.phrases import counted, listed, percent
from audit.reports.change_rows import change_rows
from audit.reports.hidden_cuts import hidden_cut_findings
from audit.reports.series import Metric
from audit.reports.shifts import History, histories
from audit.stats.changepoints import smallest_visible_ratio
from audit.store.logs import Logs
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
_HEADER = (
    *("route_id", "metric", "direction", "onset", "onset_earliest", "onset_latest"),
    *("rate_before", "rate_after", "explanation"),
)


def changes(logs: Logs, metrics: list[Metric]) -> Report:
    report = changes_report(logs, histories(logs, metrics))
    if "truncated" in (names := [metric.name for metric in metrics]) and "suspected" not in names:
        report.findings += [
            replace(finding, severity="warning", message=f"{finding.message}; date them with --metric suspected")
            for finding in hidden_cut_findings(logs)
            if finding.severity == "alert"
        ]
    return report


def changes_report(logs: Logs, found: list[History], *, news_since: datetime | None = None) -> Report:
    """A rise that had settled before ``news_since`` is history, and no alert."""
    rows = sorted(change_rows(logs, found), key=lambda row: (row["direction"] != "up", -abs(row["excess"])))
    findings = [_finding(logs, row, news_since) for row in rows]
    rises = [row for row, finding in zip(rows, findings, strict=True) if finding.severity == "alert"]
    # The end of an incident is told with its start.
    findings = [finding for row, finding in zip(rows, findings, strict=True) if not row["_restores"]]
    findings += [finding for history in found for finding in _asides(logs, history)]
    unchanged = _unchanged(logs, found, {(row["route_id"], row["metric"]) for row in rows})
    judged = any(np.count_nonzero(history.series.n) >= _FEWEST_BUCKETS for history in found)
    untimed = sorted({kind.route_id for kind in logs.selected_kinds} - {history.series.route_id for history in found})
    if logs.scope.is_timed:
        untimed = []
    if untimed:
        message = f"no timestamps on {listed(untimed)}: map one with --field timestamp=PATH"
        findings.append(Finding("no_timestamps", "warning", message, next_command=logs.context.command("inspect")))
        unchanged += [
            {"route_id": route, "metric": None, "answer": "no timestamps: map one with --field"} for route in untimed
        ]
    if judged and max(len(history.series.n) * history.series.width for history in found) < 14 * DAY:
        message = "with under two weeks of logs, a weekly or daily cycle can pass for a change"
        findings.append(Finding("short_history", "note", message))
    news = [row for row in rows if not row["_restores"] and not _is_history(row, news_since)]
    sections = [
        Section("changes", "", rows, header=_HEADER),
        Section("unchanged", "", unchanged),
        Section(None, "Changes", news, _COLUMNS, "cards"),
        Section(None, "No change found", [row for row in unchanged if row.get("_telling", True)], _UNCHANGED_COLUMNS),
    ]
    command = _next_command(logs, rises[0]) if rises else logs.context.command("caps" if judged else "inspect")
    return Report(
        "changes", _verdict(logs, rows, rises, found, judged), sections, findings, logs.coverage(), command, judged
    )


def _is_history(row: Row, news_since: datetime | None) -> bool:
    return news_since is not None and max(row["onset_latest"], row["_settled"]) < news_since


def _finding(logs: Logs, row: Row, news_since: datetime | None) -> Finding:
    verb = "rose" if row["direction"] == "up" else "fell"
    when = f"{'gradually from about' if row['gradual'] else 'on'} {spoken(row['onset'], logs.context.zone)}"
    message = f"{row['metric']} {verb} from {percent(row['rate_before'])} to {percent(row['rate_after'])} {when}"
    severity: Severity = "note"
    if row["direction"] == "down" or row["_restores"]:
        name = "rate_fell"
    elif row["_reasons_lost"]:
        name, severity = "reasons_lost", "warning"
        message += ", but only because other answers stopped logging a reason"
    elif not row["material"]:
        name = "trivial_change"
        message += ": real, but too small to matter"
    elif _is_history(row, news_since):
        name = "old_change"
        message += f" ({row['_status']})"
    else:
        name, severity = "recent_rise" if row["recent"] else "rate_rose", "alert"
        message += f" ({row['_status']}). Associated with {row['explanation']}: {row['evidence']}"
        message = message.replace("Associated with unexplained", "Unexplained")
    command = _next_command(logs, row) if severity == "alert" else None
    return Finding(name, severity, message, row["route_id"], next_command=command, affected=abs(row["excess"]))


def _next_command(logs: Logs, row: Row) -> str:
    if row["explanation"] in ("cap_lowered", "reasoning", "longer_inputs"):
        return logs.context.command("caps", "--route", row["route_id"])
    since = f"{row['onset_earliest']:%Y-%m-%dT%H:%MZ}"
    return logs.context.command("records", "--route", row["route_id"], "--since", since, "--unrecovered")


def _asides(logs: Logs, history: History) -> Iterator[Finding]:
    series, name, zone = history.series, history.metric.name, logs.context.zone

    def at(index: int) -> str:
        return brief(from_epoch(series.time(index)), zone)

    if series.logging_began and name != "interrupted":
        message = (
            f"stop reasons are logged from {spoken(from_epoch(series.logging_began), zone)}; "
            "earlier records are left out"
        )
        yield Finding("logging_began", "note", message, series.route_id)
    last = int(np.flatnonzero(series.n).max(initial=-1))
    if last >= 0 and name != "interrupted" and (lost := int(series.unlogged[last + 1 :].sum())) >= _FEWEST_LOST:
        message = f"no stop reason is logged from {at(last + 1)} on, so {counted(lost, 'answer')} cannot be judged"
        yield Finding("reasons_lost", "warning", message, series.route_id, affected=lost)
    recent = min((shift.earliest for shift in history.shifts if shift.recent), default=math.inf)
    if spikes := [i for i in history.detection.spikes if series.time(i + 1) <= recent]:
        shown = listed([f"{at(i)} ({series.k[i]:,} of {series.n[i]:,})" for i in spikes], 6)
        message = f"{counted(len(spikes), 'spike')} in {name}, too short to be a change: {shown}"
        yield Finding("spike", "note", message, series.route_id, affected=float(series.k[spikes].sum()))
    for start, stop in history.detection.possible_cycles:
        message = (
            f"{name} differs from {at(start)} to {at(stop)}, which may be a weekly cycle; a second week would tell"
        )
        yield Finding("possible_cycle", "note", message, series.route_id)


def _unchanged(logs: Logs, found: list[History], changed: set[tuple[str, str]]) -> list[Row]:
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
            first = brief(from_epoch(series.time(int(np.argmax(series.n > 0)))), logs.context.zone)
            answer = f"{percent(events / total)}; at this rate since the first record, {first}"
        rate = events / total if total else None
        rows.append(
            {
                "route_id": series.route_id,
                "metric": name,
                "answer": answer,
                "rate": rate,
                "events": events,
                "_telling": events > 0 or history.metric == found[0].metric,
            }
        )
    return sorted(rows, key=lambda row: (-(row["rate"] or 0), row["route_id"]))


def _verdict(logs: Logs, rows: list[Row], rises: list[Row], found: list[History], judged: bool) -> str:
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
    rates = f"from {percent(top['rate_before'])} to {percent(top['rate_after'])}"
    others = f" {counted(len(rises) - 1, 'other rise')} below." if len(rises) > 1 else ""
    return f"On {top['route_id']}, {top['metric']} rose {rates} on {spoken(top['onset'], logs.context.zone)}.{others}"
