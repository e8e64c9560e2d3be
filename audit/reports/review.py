"""What needs attention this week? The other reports' measurements, set against the weeks before."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from audit.model import Column, Finding, Report, Section, as_row
from audit.phrases import counted, percent
from audit.reports import baseline, findings, violations
from audit.reports.caps.advice import CapAdvice, measure_caps
from audit.reports.caps.report import caps_by_route
from audit.reports.changes.report import Changes, change_findings, measure_changes
from audit.reports.changes.series import metrics_named
from audit.reports.changes.steps import Step, is_material
from audit.reports.charts import route_charts
from audit.reports.groups import Group, measure_groups
from audit.reports.incidents.measure import Incident
from audit.reports.incidents.telling import incident_finding, incident_sections
from audit.reports.quality import time_findings
from audit.reports.silences import silence_findings
from audit.reports.unmapped import unmapped_sections
from audit.stats.attribution import split
from audit.store.scoped import ScopedLogs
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


@dataclass(frozen=True)
class AgainstPast:
    past_rate: Annotated[float | None, "The route's rate in the four weeks before."]
    past_generations: Annotated[int, "Its answers in those weeks."]
    against_past: Annotated[str | None, "`higher`, `lower`, `same` or `new`."]


@dataclass(frozen=True)
class RawValue:
    provider_family: Annotated[str | None, "Who sent it."]
    native_reason: Annotated[str, "The value, as logged."]
    cause: Annotated[str, "What it counts as."]
    count: Annotated[int, "Its records in the period."]
    past_count: Annotated[int, "Its records in the four weeks before."]
    change: Annotated[str, "`new` or `vanished`."]
    expected: Annotated[float, "The records that its old share predicts."]
    routes: Annotated[list[str], "Its routes."]


@dataclass(frozen=True)
class Review:
    since: datetime
    until: datetime
    newest: datetime
    week: baseline.Baseline
    past: dict[str, Group]
    changes: Changes
    caps: list[CapAdvice]
    raw_values: list[RawValue]
    violations: violations.Violations
    silences: list[Finding]


def measure_review(logs: ScopedLogs) -> Review | None:
    """None if no timed record is in scope."""
    asked = logs.scope
    newest = logs.rows("newest_before", moment=asked.until)[0]["newest"] if asked.until else logs.end.newest
    if newest is None:
        return None
    until = asked.until or newest + timedelta(microseconds=1)
    since = asked.since or until - WEEK
    week, with_past = logs.within(since=since, until=until), logs.within(since=since - PAST, until=until)
    return Review(
        since,
        until,
        newest,
        baseline.measure_baseline(week),
        {group.route_id: group for group in measure_groups(with_past.within(until=since), in_full=False)},
        measure_changes(logs.within(since=None), metrics_named()),
        measure_caps(with_past),
        with_past.typed(RawValue, "raw_values", since=since, surely_missed=_SURELY_MISSED),
        violations.measure_violations(week),
        silence_findings(with_past, since, until),
    )


def present_review(logs: ScopedLogs, review: Review | None) -> Report:
    if review is None:
        message = "no timed record is in scope, so there is nothing to review; map a time with --field timestamp=PATH"
        found = [findings.NOTHING_TO_REVIEW(message, command=logs.command("inspect"))]
        sections = [Section(key, "", []) for key in ("routes", "changes", "values", "caps", "rules", "violations")]
        return Report("review", f"Cannot judge: {message}.", sections, found, logs.coverage(), judged=False)
    week, routes = logs.within(since=review.since, until=review.until), review.week.routes
    stale = _staleness(logs, review.newest, logs.scope.until)
    found = [
        *time_findings(week),
        *stale,
        *(_incident_finding(logs, incident, review.since) for incident in review.changes.incidents),
        *change_findings(logs, review.changes),
        *review.week.findings,
        *review.violations.findings,
        findings.RULES_SUMMARY(violations.summary(review.violations.outcomes)),
        *_value_findings(review.raw_values),
        *_mix_finding(routes, review.past),
        *review.silences,
    ]
    alerts = [finding for finding in found if finding.severity == "alert"]
    is_blind = any(finding.id == "reasons_lost" and finding.affected > 0.05 * week.size for finding in found)
    judged = review.week.judged and not stale and not is_blind
    opening = "Nothing needs attention" if judged else "Cannot judge"
    if alerts:
        opening = f"{counted(len(alerts), 'thing needs', 'things need')} attention"
    zone = logs.zone
    window = f"{brief(review.since, zone)} to {brief(review.until, zone)} {review.until.astimezone(zone):%Z}"
    verdict = f"{opening}. From {window}: {baseline.summary(routes)}"
    verdict += "".join(f" The logs are stale: {finding.message}." for finding in stale)
    return Report(
        "review",
        verdict,
        _sections(week, review),
        found,
        week.coverage(),
        judged=judged,
        details={"since": review.since, "until": review.until, "past_since": review.since - PAST},
        is_digest=True,
        draw_charts=lambda: route_charts(
            week,
            found,
            [route.route_id for route in routes],
            incidents=review.changes.incidents,
            caps=caps_by_route(review.caps),
            history=week.within(since=review.since - PAST),
        ),
    )


def _incident_finding(logs: ScopedLogs, incident: Incident, since: datetime) -> Finding:
    finding = incident_finding(logs, incident)
    return finding if incident.onset_latest >= since else findings.OLD_CHANGE(finding.message, incident.route_id)


def _sections(week: ScopedLogs, review: Review) -> list[Section]:
    routes = [route.row() | as_row(_against(route, review.past.get(route.route_id))) for route in review.week.routes]
    ruled = review.violations
    return [
        Section("routes", "Each route against its own past", routes, _ROUTE_COLUMNS),
        Section.of("changes", "", Step, review.changes.steps),
        *incident_sections(week, review.changes.incidents),
        Section.of("raw_values", "Raw values that came or went", RawValue, review.raw_values, _VALUE_COLUMNS),
        *unmapped_sections(review.week.unmapped),
        Section.of("caps", "", CapAdvice, review.caps),
        Section.of("rules", "", violations.Outcome, ruled.outcomes),
        violations.violation_list(week, ruled),
        Section.of(None, "Rules that failed", violations.Outcome, ruled.failed, violations.FAILURE_COLUMNS).as_cards(),
    ]


def _against(now: Group, past: Group | None) -> AgainstPast:
    if past is None or past.rate is None or now.rate is None:
        return AgainstPast(None, past.generations if past else 0, "new" if past is None else None)
    verdict = "same"
    if is_material(past.rate, now.rate):
        if (now.rate_low or 0) > (past.rate_high or 1):
            verdict = "higher"
        elif (now.rate_high or 1) < (past.rate_low or 0):
            verdict = "lower"
    return AgainstPast(past.rate, past.generations, verdict)


def _value_findings(raw_values: list[RawValue]) -> Iterator[Finding]:
    for row in raw_values:
        value = f'"{row.native_reason}"' + (f" from {row.provider_family}" if row.provider_family else "")
        if row.change == "vanished":
            message = (
                f"the raw value {value} is gone, where about {row.expected:,.0f} were due; "
                "something may be rewriting it"
            )
            yield findings.VALUE_VANISHED(message, affected=row.expected)
        elif row.cause != "unmapped":
            message = f"the raw value {value} is new ({counted(row.count, 'record')}); it counts as {row.cause}"
            yield findings.VALUE_NEW(message, affected=row.count)


def _mix_finding(routes: list[Group], past: dict[str, Group]) -> Iterator[Finding]:
    sides = [
        {name: row for name, row in side.items() if row.rate is not None}
        for side in (past, {row.route_id: row for row in routes})
    ]
    names = sorted({*sides[0], *sides[1]})
    if not all(sides):
        return
    totals, events = (
        [[getattr(side[name], key) if name in side else 0 for name in names] for side in sides]
        for key in ("generations", "truncated")
    )
    before, after = (sum(k) / sum(n) for k, n in zip(events, totals, strict=True))
    parts = split(names, totals, events)
    way = "higher" if after > before else "lower"
    no_route_moved = not any(_against(row, past.get(row.route_id)).against_past == way for row in routes)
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
        yield findings.TRAFFIC_MOVED(message, affected=sum(events[1]))


def _staleness(logs: ScopedLogs, newest: datetime, until: datetime | None) -> list[Finding]:
    age, limit = (until or logs.now) - newest, logs.config.stale_after_days
    if age.total_seconds() <= limit * 86_400:
        return []
    message = (
        f"the newest record is from {spoken(newest, logs.zone)}, "
        f"{counted(age.days, 'day')} before {'--until' if until else 'now'}"
    )
    return [findings.STALE_LOGS(message, affected=float("inf"))]
