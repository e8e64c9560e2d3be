"""The review as a Report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from audit.core.errors import AuditError, not_one_of
from audit.core.phrases import counted
from audit.core.rows import LazyRows, as_row
from audit.core.times import Event
from audit.detection.analysis import analyse
from audit.detection.cap_advice import advise
from audit.detection.cap_sizes import DEFAULT_TARGET
from audit.detection.gaps import gaps_in
from audit.detection.groups import measure_groups
from audit.detection.metrics import metrics_named
from audit.detection.periods import against_past
from audit.render.content import Column, Finding, Section
from audit.render.report import Report
from audit.reports import baseline, caps, changes, findings, incidents, violations
from audit.reports.charts import route_charts
from audit.reports.quality import time_findings
from audit.reports.review import period as past_weeks
from audit.reports.review.attention import ENDED, Item, attention, incident_finding
from audit.reports.review.opening import opening
from audit.reports.review.period import PAST, RawValue
from audit.reports.rules import rules
from audit.reports.unmapped import Unmapped, measure_unmapped
from audit.reports.waivers import in_force, under, waived
from audit.store.scoped import ScopedLogs

_KEYS = ("routes", "changes", "values", "caps", "rules", "violations", "incidents", "attention", "raw_values")
_FEWEST_MISSED = 10  # a stop reason is gone when its old share predicts this many, and there is none
_ROUTE_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("generations", "Responses", "count"),
    Column("truncated", "Truncated", "count"),
    Column("suspected", "Suspected", "count"),
    Column("rate", "Rate", "judged_rate"),
    Column("past_rate", "Before", "rate"),
    Column("against_past", "", "word"),
)
_VALUE_COLUMNS = (
    Column("native_reason", "Stop reason", "name"),
    Column("provider_family", "Provider", "name"),
    Column("change", "Change", "word"),
    Column("cause", "Counts as", "word"),
    Column("count", "Now", "count"),
    Column("past_count", "Before", "count"),
)


def review(
    logs: ScopedLogs, of_input: Sequence[Finding], events: Sequence[Event], owner: str | None, *, waivers: bool
) -> Report:
    """``of_input`` are the findings about what was read, which may keep the period from being judged."""
    if (period := past_weeks.period_asked(logs)) is None:
        message = "no call in scope has a timestamp, so there is nothing to review; map one with --field timestamp=PATH"
        found = [findings.NOTHING_TO_REVIEW(message, command=logs.command("inspect"))]
        sections, details = (
            [Section(key, "", []) for key in _KEYS],
            dict.fromkeys(("since", "until", "past_since", "newest")),
        )
        return Report(
            "review", f"Cannot judge: {message}.", sections, found, logs.coverage(), judged=False, details=details
        )
    # Every owner's routes are analysed, so that an incident across teams has one id and one onset.
    analysis = analyse(logs.within(since=None), metrics_named(), events=events)
    gaps = gaps_in(analysis.times, period.since, period.until)
    if owner is not None:
        logs = logs.within(routes=_routes_of(logs, owner))
        analysis = analysis.of_routes(logs.scope.routes)
    week, with_past = period.of(logs), logs.within(since=period.since - PAST, until=period.until)
    routes, ruled = measure_groups(week), violations.measure_violations(week)
    past = {group.route_id: group for group in measure_groups(with_past.within(until=period.since), in_full=False)}
    past |= {new: past[old] for new, old in analysis.predecessors.items() if old in past and new not in past}
    raw_values = with_past.typed(RawValue, "raw_values", since=period.since, fewest_missed=_FEWEST_MISSED)
    others = [
        *past_weeks.stale_findings(logs, [*analysis.predecessors.values()]),
        *time_findings(week),
        *changes.change_findings(analysis, period.since.timestamp()),
        *baseline.baseline_findings(week, routes),
        *past_weeks.high_rate_findings(analysis, period, routes, past),
        *ruled.findings,
        *_waived_rules(week, ruled),
        findings.RULES_SUMMARY(f"The gateway's retries and fallbacks: {violations.summary(ruled.outcomes)}"),
        *past_weeks.value_findings(raw_values),
        *past_weeks.mix_findings(routes, past),
        *past_weeks.silence_findings(with_past, period.since, [*analysis.predecessors.values()]),
        *(changes.gap_finding(logs, gap) for gap in gaps),
        *caps.growth_findings(analysis, DEFAULT_TARGET),
    ]
    items, told = attention(analysis, period, others)
    of_incidents = waived(week, [incident_finding(analysis, item, period.since) for item in analysis.incidents])
    found = [*of_incidents, *waived(week, [replace(item, is_in_a_section=item in told) for item in others])]
    rises = [
        item
        for item in analysis.incidents
        if item.metric == "truncated"
        and (item.ended or period.until) > period.since
        and item.onset_latest > period.since - PAST
    ]
    rows = [route.row() | as_row(against_past(route, past.get(route.route_id), rises)) for route in routes]
    rows.sort(
        key=lambda row: (not any(row["route_id"] in item.routes for item in items), row["against_past"] != "higher")
    )
    checked = ["rises and high rates" if analysis.is_judged else "high rates", "unrecognized stop reasons"]
    if any(route.suspected is not None for route in routes):
        checked.append("suspected truncations")
    if checkable := sum(item.status != "not_checkable" for item in ruled.outcomes):
        checked.append(counted(checkable, "gateway rule"))
    can_waive = not waivers and any(item.waiver for item in items)
    return Report(
        "review",
        opening(week, period, routes, items, [*found, *of_input], ", ".join(checked)),
        [
            *_cards(items, waivers),
            Section("routes", "Each route against its own past, of up to four weeks", rows, _ROUTE_COLUMNS),
            Section.of("attention", "", Item, items),
            incidents.incident_rows(
                [
                    replace(item, severity=own.severity)
                    for item, own in zip(analysis.incidents, of_incidents, strict=True)
                ]
            ),
            incidents.drift_section(
                [
                    item
                    for item in analysis.incidents
                    if item.onset_latest >= period.since and item.id not in [own.id for own in items]
                ]
            ),
            incidents.step_rows(analysis.steps),
            Section.of("raw_values", "Stop reasons that came or went", RawValue, raw_values, _VALUE_COLUMNS),
            Section.of("values", "", Unmapped, measure_unmapped(week)),
            Section("caps", "", LazyRows(lambda: caps.cap_rows(advise(analysis), DEFAULT_TARGET))),
            Section.of("rules", "", violations.Outcome, ruled.outcomes),
            violations.violation_list(week, ruled),
        ],
        found,
        week.coverage(),
        judged=baseline.can_judge(week, routes) and not findings.doubts(week, [*found, *of_input]),
        details={
            "since": period.since,
            "until": period.until,
            "past_since": period.since - PAST,
            "newest": period.newest,
        },
        is_digest=True,
        footnote="To accept a problem for a while, add --waivers: it shows the lines to paste into audit.toml."
        if can_waive
        else None,
        draw_charts=lambda: route_charts(analysis, found, (period.since, period.until)),
    )


def _routes_of(logs: ScopedLogs, owner: str) -> tuple[str, ...]:
    owners = {kind.route_id: logs.config.route(kind.route_id).owner or "" for kind in logs.kinds}
    if routes := tuple(
        route for route, own in owners.items() if own.lstrip("@#").casefold() == owner.lstrip("@#").casefold()
    ):
        return routes
    if known := sorted(filter(None, {*owners.values()})):
        raise AuditError(f"--owner: {not_one_of('owner', owner, known)}")
    raise AuditError("--owner: no route in these logs has an owner; set one under [routes.NAME] in audit.toml")


def _cards(items: list[Item], with_waivers: bool) -> Iterator[Section]:
    for title, own in (
        ("Needs attention", [item for item in items if item.status != ENDED and not item.waived]),
        ("Ended", [item for item in items if item.status == ENDED and not item.waived]),
        ("Waived", [item for item in items if item.waived]),
    ):
        rows = [
            item.card
            | {"waived": item.waived, "_waiver": item.waiver and item.waiver.split("\n") if with_waivers else None}
            for item in own
        ]
        yield Section(None, title, rows, incidents.PROBLEM_COLUMNS, "cards")


def _waived_rules(week: ScopedLogs, ruled: violations.Violations) -> Iterator[Finding]:
    """A note for each rule and route with waived violations. They raise no alert, so the review would not list them."""
    for tally in (tally for tally in ruled.tallies if tally.verdict == "waived"):
        waiver = next(
            item for item in in_force(week) if item.rule == tally.rule and item.route in (None, tally.route_id)
        )
        meaning = next(rule.meaning for rule in rules() if rule.name == tally.rule)
        message = f"the gateway mishandled {counted(tally.actions, 'request')}: {meaning}"
        yield under(waiver, findings.RULE_VIOLATED(message, tally.route_id, affected=tally.actions, rule=tally.rule))
