"""Known problems that a team has accepted for a while. A waived finding stays visible, as a note."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from audit.config import PLACEHOLDER_REASON, Waiver
from audit.core import findings
from audit.core.errors import AuditError, not_one_of
from audit.core.fields import short_name
from audit.core.findings import Finding
from audit.detection.counts.groups import measure_groups
from audit.detection.findings.rates import HIGH_RATE, baseline_findings
from audit.detection.findings.rules import rules
from audit.store.filters import parse_conditions
from audit.store.scope import Condition
from audit.store.scoped import ScopedLogs

_ROOM, _NO_LIMIT_FROM, _LASTS = 1.5, 0.6, timedelta(days=30)  # of an offered waiver
_SAME_PROBLEM = {findings.RECENT_RISE.id: findings.RATE_ROSE.id}  # a recent_rise becomes a rate_rose after two hours
_OF_RECORDS = (findings.RATE_ABOVE_MAX.id, findings.HIDDEN_CUTS.id, findings.UNMAPPED_VALUE.id)
_OF_THE_RATE = (findings.RATE_ABOVE_MAX.id, findings.HIGH_RATE.id, findings.CAP_MISSES_TARGET.id)


def in_force(logs: ScopedLogs) -> list[Waiver]:
    names = [*(rule.name for rule in rules()), *findings.DECLARED] if logs.config.waivers else []
    for waiver in logs.config.waivers:
        if waiver.rule not in names:
            raise AuditError(f"{logs.config.path}: waivers.rule: {not_one_of('rule or finding', waiver.rule, names)}")
    return [waiver for waiver in logs.config.waivers if waiver.expires >= logs.now.date()]


def expired(logs: ScopedLogs) -> list[Finding]:
    return [
        findings.WAIVER_EXPIRED.about(item.route, waiver=item)
        for item in logs.config.waivers
        if item.expires < logs.now.date()
    ]


def slice_of(logs: ScopedLogs, waiver: Waiver) -> Condition | None:
    """The slice that a waiver covers. A label that these logs lack matches nothing, and is no error."""
    if not waiver.where:
        return None
    return _condition(logs, waiver.where) or Condition(logs.dimension("where", "route"), ())


def _condition(logs: ScopedLogs, where: Sequence[str]) -> Condition | None:
    try:
        (condition,) = parse_conditions(logs, "where", where)
    except AuditError:
        return None
    return condition


def waived(logs: ScopedLogs, found: Sequence[Finding]) -> list[Finding]:
    """The findings, with those that a waiver covers made into notes."""
    waivers = in_force(logs)
    return [_waived(logs, finding, waivers) for finding in found]


def _waived(logs: ScopedLogs, finding: Finding, waivers: list[Waiver]) -> Finding:
    unmet: str | float | None = None
    for waiver in waivers if finding.severity != "note" else ():
        is_of_its_rule = waiver.rule == finding.rule
        if waiver.route not in (None, finding.route_id) or not (
            is_of_its_rule or _problem(waiver.rule) == _problem(finding.id)
        ):
            continue
        condition = _condition(logs, waiver.where) if waiver.where else None
        if waiver.where and not condition:
            unmet = waiver.where[0].partition("=")[0].rstrip("! ")
            continue
        # The query of violations has applied a rule's waivers, action by action.
        if is_of_its_rule or (condition and not _lies_within(logs, finding, condition)):
            continue
        if waiver.up_to is None or _rate(logs, finding, condition) <= waiver.up_to:
            return under(waiver, finding)
        unmet = waiver.up_to
    return replace(finding, unmet_term=unmet)


def under(waiver: Waiver, finding: Finding) -> Finding:
    return replace(finding, severity="note", waived=f"until {waiver.expires}: {waiver.reason}")


def _problem(name: str) -> str:
    return _SAME_PROBLEM.get(name, name)


def _lies_within(logs: ScopedLogs, finding: Finding, condition: Condition) -> bool:
    """Whether it is about that slice, or would be gone without it."""
    if finding.where:
        value = dict(finding.where).get(condition.dimension.name)
        return value is not None and (value in condition.values) != condition.is_negated
    rest = _only(logs, finding, replace(condition, is_negated=not condition.is_negated))
    if finding.id == findings.HIGH_RATE.id:
        return all((group.rate_low or 0) <= HIGH_RATE for group in measure_groups(rest, in_full=False))
    return finding.id in _OF_RECORDS and not any(
        (other.id, other.severity) == (finding.id, finding.severity)
        for other in baseline_findings(rest, measure_groups(rest))
    )


def _rate(logs: ScopedLogs, finding: Finding, condition: Condition | None) -> float:
    """The finding's own rate; or else the share of the responses, within the condition, that it affects."""
    if finding.rate is not None and (finding.where or not condition):
        return finding.rate
    groups = measure_groups(_only(logs, finding, condition), in_full=False)
    hit = sum(group.traffic.events for group in groups) if finding.id in _OF_THE_RATE else finding.affected
    return hit / max(sum(group.traffic.calls for group in groups), 1)


def _only(logs: ScopedLogs, finding: Finding, condition: Condition | None) -> ScopedLogs:
    routes = (finding.route_id,) if finding.route_id else logs.scope.routes
    return logs.within(routes=routes, conditions=(*logs.scope.conditions, *filter(None, [condition])))


def offered(logs: ScopedLogs, finding: Finding, busiest_rate: float) -> Waiver:
    """It leaves room above the rate at the worst time of its usual day."""
    where = tuple(f"{short_name(name)}={value}" for name, value in finding.where[:1])
    rate = 0 if finding.rule else max(_rate(logs, finding, _condition(logs, where) if where else None), busiest_rate)
    up_to = round(_ROOM * rate, 1 - math.floor(math.log10(_ROOM * rate))) if 0 < rate < _NO_LIMIT_FROM else None
    rule, expires = finding.rule or _problem(finding.id), logs.now.date() + _LASTS
    return Waiver(rule, PLACEHOLDER_REASON, expires, finding.route_id, where, up_to)
