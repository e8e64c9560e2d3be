"""All that a review says of one period, as values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from audit.core import findings
from audit.core.errors import AuditError, not_one_of
from audit.core.findings import Finding
from audit.core.times import Event
from audit.detection.calls.fetch import dimensions_named, fetch_calls
from audit.detection.calls.metrics import metrics_named
from audit.detection.caps.advice import growing_routes
from audit.detection.caps.remedies import with_remedies
from audit.detection.counts.groups import Group, measure_groups
from audit.detection.counts.unmapped import Unmapped, measure_unmapped
from audit.detection.findings.changes import change_findings, gap_findings, incident_finding
from audit.detection.findings.quality import time_findings
from audit.detection.findings.ranking import doubts
from audit.detection.findings.rates import baseline_findings, can_judge
from audit.detection.findings.waivers import waived
from audit.detection.gateway.violations import Violations, measure_violations, waived_rules
from audit.detection.incidents.analysis import Analysis, analyse_calls
from audit.detection.incidents.measures import Incident
from audit.detection.problems.claims import claims_in
from audit.detection.problems.period import (
    PAST,
    Period,
    RawValue,
    Totals,
    period_asked,
    raw_values_in,
    silence_findings,
    value_findings,
)
from audit.detection.problems.problem import Problem, period_problems
from audit.detection.problems.rates import (
    AgainstPast,
    against_past,
    high_rate_findings,
    traffic_findings,
    with_suspects,
)
from audit.store.scoped import ScopedLogs


@dataclass(frozen=True)
class ReviewedRoute:
    now: Group
    against_past: AgainstPast
    rate: float | None  # these two count suspected truncations
    previous_rate: float | None


@dataclass(frozen=True)
class Review:
    analysis: Analysis  # its incidents have the severity that their age and the waivers leave them
    period: Period
    problems: list[Problem]
    small_rises: list[Incident]
    routes: list[ReviewedRoute]
    totals: tuple[Totals, Totals]  # of the period before, and of this one
    raw_values: list[RawValue]
    unmapped: list[Unmapped]
    violations: Violations
    findings: list[Finding]
    doubts: list[Finding]
    can_judge: bool

    @property
    def logs(self) -> ScopedLogs:
        return self.period.of(self.analysis.logs)


def review(logs: ScopedLogs, of_input: Sequence[Finding], events: Sequence[Event], owner: str | None) -> Review | None:
    """None if no call has a time. ``of_input`` are the findings about what was read."""
    if (period := period_asked(logs)) is None:
        return None
    # Every owner's routes are analysed, so that an incident across teams has one id and one onset.
    before, whole = period.before(logs), logs.within(since=None)
    calls = fetch_calls(whole, dimensions_named(whole))
    earlier = {name: part for name, own in calls.items() if len(part := own.take(own.span(1, period.seconds[0])))}
    analysis = with_remedies(analyse_calls(whole, calls, metrics_named(), events))
    # The last review is made again from the calls that it had, so that this one can account for each of its problems.
    last = analyse_calls(whole.within(until=period.since), earlier, metrics_named(), events)
    gaps = gap_findings(analysis, period.since, period.until)
    if owner is not None:
        logs = logs.within(routes=_routes_of(logs, owner))
        analysis, last = (item.of_routes(logs.scope.routes) for item in (analysis, last))
    week, last_week = period.of(logs), before.of(logs)
    routes, last_routes, ruled = (
        measure_groups(week),
        measure_groups(last_week, in_full=False),
        measure_violations(week),
    )
    has_rules = bool(logs.dataset.actions or ruled.failed)
    last_ruled = measure_violations(last_week) if has_rules and last_routes else None
    last_claims = claims_in(last, before, _of_period(last, before, last_routes, last_ruled))
    own = _of_period(analysis, period, routes, ruled)
    claims = claims_in(analysis, period, own, [claim.id for claim in last_claims if not claim.has_ended])
    problems = period_problems(analysis, period, claims, last_claims)

    past = measure_groups(period.with_past(logs).within(until=period.since), in_full=False)
    raw_values, told = raw_values_in(logs, period), {id(finding) for claim in claims for finding in claim.findings}
    others = [
        *silence_findings(logs, period, [*analysis.predecessors.values()]),
        *time_findings(week),
        *change_findings(analysis, period.seconds[0]),
        *(replace(finding, is_in_a_section=id(finding) in told) for finding in own),
        *([findings.RULES_SUMMARY.about(outcomes=ruled.outcomes)] if has_rules else []),
        *value_findings(raw_values),
        *traffic_findings(analysis, routes, past),
        *gaps,
        *(findings.NEARING_CAP.about(growth.route_id, growth=growth) for growth in growing_routes(analysis)),
    ]
    of_incidents = waived(week, [incident_finding(item, period.since) for item in analysis.incidents])
    found = [*of_incidents, *waived(week, others)]
    judged = [replace(item, severity=it.severity) for item, it in zip(analysis.incidents, of_incidents, strict=True)]
    listed = {problem.id for problem in problems}
    return Review(
        replace(analysis, incidents=judged),
        period,
        problems,
        [item for item in analysis.incidents if item.onset_latest >= period.since and item.id not in listed],
        _reviewed(analysis, period, problems, routes, _by_route(analysis, last_routes), _by_route(analysis, past)),
        (last_week.typed(Totals, "period_totals")[0], week.typed(Totals, "period_totals")[0]),
        raw_values,
        measure_unmapped(week),
        ruled,
        found,
        doubts(week, [*found, *of_input]),
        can_judge(week, routes),
    )


def responses_of(logs: ScopedLogs, id: str, events: Sequence[Event]) -> list[int]:
    """The row ids of one problem of the review."""
    found = review(logs, [], events, None)
    problems = {problem.id: problem for problem in found.problems} if found else {}
    if id not in problems:
        raise AuditError(f"--problem: the review of this period has no problem {id!r}; give the same logs and filters")
    return [int(row) for row in problems[id].row_ids]


def _of_period(analysis: Analysis, period: Period, routes: list[Group], ruled: Violations | None) -> list[Finding]:
    """The findings that may be problems, other than incidents."""
    logs = period.of(analysis.logs)
    broken = [*ruled.findings, *waived_rules(logs, ruled)] if ruled else []
    return [*baseline_findings(logs, routes), *high_rate_findings(analysis, period, routes), *broken]


def _by_route(analysis: Analysis, groups: Sequence[Group]) -> dict[str, Group]:
    found = {group.route_id: group for group in groups}
    return {new: found[old] for new, old in analysis.predecessors.items() if old in found} | found


def _reviewed(
    analysis: Analysis,
    period: Period,
    problems: Sequence[Problem],
    routes: Sequence[Group],
    previous: dict[str, Group],
    past: dict[str, Group],
) -> list[ReviewedRoute]:
    """The routes with a problem come first, and then those that rose."""
    rises = [
        item
        for item in analysis.incidents
        if item.metric == "truncated"
        and (item.ended or period.until) > period.since
        and item.onset_latest > period.since - PAST
    ]
    rows, troubled = [], {route for problem in problems for route in problem.routes}
    for route in routes:
        last = previous.get(route.route_id)
        against = replace(
            against_past(route, past.get(route.route_id), rises), previous_rate=last.rate if last else None
        )
        rows.append(ReviewedRoute(route, against, with_suspects(route), with_suspects(last) if last else None))
    return sorted(rows, key=lambda row: (row.now.route_id not in troubled, row.against_past.against_past != "higher"))


def _routes_of(logs: ScopedLogs, owner: str) -> tuple[str, ...]:
    owners = {kind.route_id: logs.config.route(kind.route_id).owner or "" for kind in logs.kinds}
    wanted = owner.lstrip("@#").casefold()
    if routes := tuple(route for route, own in owners.items() if own.lstrip("@#").casefold() == wanted):
        return routes
    if known := sorted(filter(None, {*owners.values()})):
        raise AuditError(f"--owner: {not_one_of('owner', owner, known)}")
    raise AuditError("--owner: no route in these logs has an owner; set one under [routes.NAME] in audit.toml")
