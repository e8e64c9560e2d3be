"""What needs attention this week? The other reports, set against the weeks before."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from audit.model import Column, Finding, Report, Row, Section
from audit.phrases import counted, percent
from audit.reports.baseline import baseline
from audit.reports.caps import ADVICE_COLUMNS, SUMMARY_COLUMNS, caps
from audit.reports.change_rows import is_material
from audit.reports.changes import changes_report
from audit.reports.groups import Grouping, group_rows
from audit.reports.series import metrics_named
from audit.reports.shifts import histories
from audit.reports.silences import silence_findings
from audit.reports.unmapped import unmapped
from audit.reports.violations import FAILURE_COLUMNS, violations
from audit.stats.attribution import split
from audit.store.logs import Logs
from audit.times import brief, spoken

WEEK, PAST = timedelta(days=7), timedelta(weeks=4)
_SURELY_MISSED = 10  # a value is gone when its old share predicts this many sightings, and there is none
_ROUTE_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("generations", "Answers", "count"),
    Column("suspected", "Suspected", "count"),
    Column("rate", "Rate", "judged_rate"),
    Column("rate_low", "95% range", "interval"),
    Column("past_rate", "Before", "rate"),
    Column("against_past", "", "word"),
)
_VALUE_COLUMNS = (
    Column("native_reason", "Value", "name"),
    Column("provider_family", "Provider", "name"),
    Column("change", "Change", "word"),
    Column("cause", "Cause", "word"),
    Column("count", "Now", "count"),
    Column("past_count", "Before", "count"),
)


def review(logs: Logs) -> Report:
    asked, context = logs.scope, logs.context
    newest = logs.database.row("reports/newest_in_scope", until=asked.until)["newest"] if asked.until else logs.newest()
    if newest is None:
        message = "no timed record is in scope, so there is nothing to review; map a time with --field timestamp=PATH"
        findings = [Finding("nothing_to_review", "warning", message, next_command=context.command("inspect"))]
        sections = [Section(key, "", []) for key in ("routes", "changes", "values", "caps", "rules", "violations")]
        return Report("review", f"Cannot judge: {message}.", sections, findings, logs.coverage(), judged=False)
    until = asked.until or newest + timedelta(microseconds=1)
    since = asked.since or until - WEEK

    logs.narrow(replace(asked, since=None))
    changed = changes_report(logs, histories(logs, metrics_named()), news_since=since)
    logs.narrow(replace(asked, since=since - PAST, until=until))
    sized = caps(logs)
    raw_values = logs.database.rows("reports/raw_values", since=since, surely_missed=_SURELY_MISSED)
    silences = silence_findings(logs, since, until)
    logs.narrow(replace(asked, since=since - PAST, until=since))
    past = {row["route_id"]: row for row in group_rows(logs, Grouping(), in_full=False)}
    logs.narrow(replace(asked, since=since, until=until))
    week, unknown, ruled = baseline(logs), unmapped(logs), violations(logs)

    routes = [row | _against(row, past.get(row["route_id"])) for row in week.rows("routes")]
    stale = _staleness(logs, newest, asked.until)
    findings = [
        *stale,
        *(finding for finding in changed.findings if finding.id != "no_timestamps"),
        *week.findings,
        *ruled.findings,
        Finding("rules_summary", "note", ruled.verdict),
        *_value_findings(raw_values),
        *_mix_finding(routes, past),
        *silences,
    ]
    short = [row for row in sized.rows("caps") if row["misses_target"]]
    sections = [
        Section("routes", "Each route against its own past", routes, _ROUTE_COLUMNS),
        *(section for section in changed.sections if section.key == "changes" or section.title == "Changes"),
        Section("raw_values", "Raw values that came or went", raw_values, _VALUE_COLUMNS),
        *unknown.sections,
        Section("caps", sized.sections[0].title, sized.rows("caps"), SUMMARY_COLUMNS),
        Section(None, "Cap advice", short, ADVICE_COLUMNS[:2], "cards"),
        *(replace(section, columns=()) for section in ruled.sections if section.key),
        Section(
            None,
            "Rules that failed",
            [row for row in ruled.rows("rules") if row["violations"]],
            FAILURE_COLUMNS,
            "cards",
        ),
    ]
    alerts = [finding for finding in findings if finding.severity == "alert"]
    window = f"{brief(since, context.zone)} to {brief(until, context.zone)} {until.astimezone(context.zone):%Z}"
    opening = f"{counted(len(alerts), 'thing needs', 'things need')} attention" if alerts else "Nothing needs attention"
    judged = (
        week.judged
        and not stale
        and not any(
            finding.id == "reasons_lost" and finding.affected > 0.05 * week.coverage.records for finding in findings
        )
    )
    if not alerts and not judged:
        opening = "Cannot judge"
    verdict = f"{opening}. From {window}: {week.verdict}" + "".join(
        f" The logs are stale: {finding.message}." for finding in stale
    )
    details = {"since": since, "until": until, "past_since": since - PAST}
    return Report("review", verdict, sections, findings, week.coverage, None, judged, details, is_digest=True)


def _against(row: Row, past: Row | None) -> Row:
    if past is None or past["rate"] is None or row["rate"] is None:
        verdict = "new" if past is None else None
        return {"past_rate": None, "past_generations": past["generations"] if past else 0, "against_past": verdict}
    verdict = "same"
    if is_material(past["rate"], row["rate"]):
        if row["rate_low"] > (past["rate_high"] or 1):
            verdict = "higher"
        elif (row["rate_high"] or 1) < past["rate_low"]:
            verdict = "lower"
    return {"past_rate": past["rate"], "past_generations": past["generations"], "against_past": verdict}


def _value_findings(raw_values: list[Row]) -> Iterator[Finding]:
    for row in raw_values:
        value = f'"{row["native_reason"]}"' + (f" from {row['provider_family']}" if row["provider_family"] else "")
        if row["change"] == "vanished":
            message = (
                f"the raw value {value} is gone, where about {row['expected']:,.0f} were due; "
                "something may be rewriting it"
            )
            yield Finding("value_vanished", "warning", message, affected=row["expected"])
        elif row["cause"] != "unmapped":
            message = f"the raw value {value} is new ({counted(row['count'], 'record')}); it counts as {row['cause']}"
            yield Finding("value_new", "note", message, affected=row["count"])


def _mix_finding(routes: list[Row], past: dict[str, Row]) -> Iterator[Finding]:
    sides = [
        {name: row for name, row in side.items() if row["rate"] is not None}
        for side in (past, {row["route_id"]: row for row in routes})
    ]
    names = sorted({*sides[0], *sides[1]})
    if not all(sides):
        return
    totals, events = (
        [[side[name][key] if name in side else 0 for name in names] for side in sides]
        for key in ("generations", "truncated")
    )
    before, after = (sum(k) / sum(n) for k, n in zip(events, totals, strict=True))
    parts = split(names, totals, events)
    no_route_moved = not any(row["against_past"] == ("higher" if after > before else "lower") for row in routes)
    if (
        is_material(before, after)
        and parts.mix_share >= (0.6 if no_route_moved else 0.9)
        and sum(map(sum, events)) >= 20
    ):
        moved = parts.by_mix
        message = (
            f"the overall rate went from {percent(before)} to {percent(after)} "
            "only because traffic moved between routes: "
            f"{moved.value} went from {percent(moved.share_before)} to {percent(moved.share_after)} of it"
        )
        yield Finding("traffic_moved", "note", message, affected=sum(events[1]))


def _staleness(logs: Logs, newest: datetime, until: datetime | None) -> list[Finding]:
    age, limit = (until or logs.context.now) - newest, logs.config.stale_after_days
    if age.total_seconds() <= limit * 86_400:
        return []
    message = (
        f"the newest record is from {spoken(newest, logs.context.zone)}, "
        f"{counted(age.days, 'day')} before {'--until' if until else 'now'}"
    )
    return [Finding("stale_logs", "warning", message, affected=float("inf"))]
