"""One item for each problem, however many findings it gave."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated

from audit.model import Finding, Severity
from audit.reports import findings
from audit.reports.baseline import measure_baseline
from audit.reports.changes.series import Metric
from audit.reports.incidents import telling
from audit.reports.incidents.impact import Impact, Reach, impacts
from audit.reports.incidents.measure import Confined, Incident
from audit.reports.review.measure import Review, period_before
from audit.reports.rules import rules
from audit.reports.violations import measure_violations
from audit.reports.waivers import waiver_text
from audit.store.scoped import ScopedLogs

NEW, OPEN, ENDED = STATUSES = "new", "open", "ended"
_SEVERITIES: tuple[Severity, ...] = ("alert", "warning", "note")
_OF_THE_RATE = (findings.RATE_ABOVE_MAX.id, findings.HIGH_RATE.id)
_METRICS = {
    **dict.fromkeys(_OF_THE_RATE, "truncated"),
    findings.HIDDEN_CUTS.id: "suspected",
    findings.UNMAPPED_VALUE.id: "unmapped",
}
_FOLLOWS_FROM_CUTS = "accepted_incomplete"
_NEEDS_A_LARGER_CAP = ("cap_lowered", "longer_outputs", "longer_inputs", "reasoning")
_REMEDIES = {
    findings.UNMAPPED_VALUE.id: "Say in audit.toml what this stop reason means; `audit unmapped` offers the lines.",
    findings.HIDDEN_CUTS.id: "Find what reports these cuts as finished answers.",
}


@dataclass(frozen=True)
class Item:
    route_id: Annotated[str | None, "The route."]
    slice: Annotated[Confined | None, "The `dimension` and `value` to which it is confined."]
    status: Annotated[str, "`new` (it began in the period), `open` (earlier, and still there) or `ended`."]
    severity: Annotated[Severity, "That of its gravest finding; `note` once all are waived."]
    title: Annotated[str, "The problem, in one sentence."]
    impact: Annotated[Impact, "As in `incidents`, but within the period."]
    remedy: Annotated[str | None, "What to do."]
    owner: Annotated[str | None, "The route's configured owner."]
    findings: Annotated[list[str], "The ids of its findings."]
    waived: Annotated[str | None, "Until when and why, if all of them are waived."]
    waiver: Annotated[str | None, "The TOML that would waive it."]
    command: str | None  # it lists the answers of `impact`
    incident: Incident | None
    messages: list[str]  # of its findings; the first is the one that the title tells


@dataclass
class _Problem:
    findings: list[Finding]
    incident: Incident | None = None

    @property
    def slice(self) -> Confined | None:
        within = self.findings[0].within
        return Confined(*within) if within else None

    @property
    def metric(self) -> str | None:
        return self.incident.metric if self.incident else _METRICS.get(self.findings[0].id)


def status_of(incident: Incident, since: datetime) -> str | None:
    """None if it was over before the period."""
    if incident.ended:
        return ENDED if incident.ended >= since else None
    worsened = any(edge.moment >= since.timestamp() for edge in incident.later_rises)
    return NEW if incident.onset_latest >= since or worsened else OPEN


def attention(
    week: ScopedLogs, review: Review, of_incidents: Sequence[tuple[Incident, Finding]], others: Sequence[Finding]
) -> list[Item]:
    """The gravest first. The findings have been through the waivers."""
    problems = _problems(review, of_incidents, others)
    sizes: dict[int, Impact] = {}
    for metric in dict.fromkeys(filter(None, (problem.metric for problem in problems))):
        own = [i for i, problem in enumerate(problems) if problem.metric == metric]
        sizes |= zip(own, impacts(week, Metric.named(metric), [_reach(review, problems[i]) for i in own]), strict=True)
    past = _Past(period_before(week), review)
    items = [_item(week, review, problem, sizes.get(i), past) for i, problem in enumerate(problems)]
    return sorted(
        items, key=lambda item: (_SEVERITIES.index(item.severity), STATUSES.index(item.status), -item.impact.answers)
    )


def _problems(
    review: Review, of_incidents: Sequence[tuple[Incident, Finding]], others: Sequence[Finding]
) -> list[_Problem]:
    problems = [
        _Problem([finding], incident) for incident, finding in of_incidents if status_of(incident, review.since)
    ]
    worth_an_item = [
        finding for finding in others if finding.id in _METRICS or findings.DECLARED[finding.id].severity == "alert"
    ]
    for finding in sorted(worth_an_item, key=lambda finding: finding.rule is not None):
        if host := next(_hosts(problems, finding), None):
            host.findings.append(finding)
        else:
            problems.append(_Problem([finding]))
    # Drift is an item only where it has led to something else.
    return [
        problem for problem in problems if not problem.incident or problem.incident.is_serious or problem.findings[1:]
    ]


def _hosts(problems: list[_Problem], finding: Finding) -> Iterator[_Problem]:
    """The problems of which a finding is only another symptom."""
    for problem in problems:
        incident = problem.incident
        if problem.findings[0].route_id != finding.route_id or problem.metric != "truncated":
            continue
        is_most_of_it = incident is not None and incident.impact.answers >= finding.affected / 2
        if (finding.id in _OF_THE_RATE and is_most_of_it) or (
            finding.rule == _FOLLOWS_FROM_CUTS and (incident is None or incident.is_serious)
        ):
            yield problem


class _Past:
    """Which findings the period before had too. Each report is run again only if it is needed."""

    def __init__(self, logs: ScopedLogs, review: Review) -> None:
        self.logs, self.review = logs, review

    def had(self, finding: Finding) -> bool:
        if finding.id in _OF_THE_RATE and not finding.within:
            past = self.review.past.get(finding.route_id or "")
            now = next(route for route in self.review.week.routes if route.route_id == finding.route_id)
            return past is not None and (past.rate_high or 1) >= (now.rate_low or 0) / 2
        if finding.within:
            reach = Reach(finding.route_id or "", *finding.within, 0, None)
            return impacts(self.logs, Metric.named("truncated"), [reach])[0].answers >= finding.affected / 4
        if finding.rule:
            return (finding.rule, finding.route_id) in self._broken
        return (finding.id, finding.route_id) in self._of_baseline

    @cached_property
    def _broken(self) -> set[tuple[str, str]]:
        return {
            (outcome.rule, route) for outcome in measure_violations(self.logs).outcomes for route in outcome.by_route
        }

    @cached_property
    def _of_baseline(self) -> set[tuple[str, str | None]]:
        return {(finding.id, finding.route_id) for finding in measure_baseline(self.logs).findings}


def _reach(review: Review, problem: _Problem) -> Reach:
    since, until = _period(review, problem)
    dimension, value = problem.findings[0].within or (None, None)
    return Reach(problem.findings[0].route_id or "", dimension, value, since.timestamp(), until.timestamp())


def _period(review: Review, problem: _Problem) -> tuple[datetime, datetime]:
    incident = problem.incident
    return max(review.since, incident.onset) if incident else review.since, (
        incident and incident.ended
    ) or review.until


def _item(week: ScopedLogs, review: Review, problem: _Problem, size: Impact | None, past: _Past) -> Item:
    lead, incident = problem.findings[0], problem.incident
    live = [finding for finding in problem.findings if not finding.waived and finding.severity != "note"]
    status = (incident and status_of(incident, review.since)) or (OPEN if past.had(lead) else NEW)
    answers = sum(route.generations for route in review.week.routes if route.route_id == lead.route_id)
    where = telling.where_words(problem.slice)[1:]
    waivers = [
        waiver_text(week, finding, where[0], lead.rate)
        if where and not finding.rule
        else waiver_text(week, finding, None, finding.rate or finding.affected / max(answers, 1))
        for finding in (live if status != ENDED else ())
    ]
    command = lead.next_command
    if problem.metric and lead.route_id:
        command = telling.records_command(week, lead.route_id, problem.slice, problem.metric, *_period(review, problem))
    return Item(
        route_id=lead.route_id,
        slice=problem.slice,
        status=status,
        severity=min((finding.severity for finding in problem.findings), key=_SEVERITIES.index),
        title=f"{telling.what_rose(incident)} {telling.began(week, incident)}" if incident else lead.message,
        impact=size or Impact(round(lead.affected)),
        remedy=None if status == ENDED else _remedy(review, problem),
        owner=lead.owner or week.config.route(lead.route_id).owner,
        findings=[finding.id for finding in problem.findings],
        waived=None if live else next((finding.waived for finding in problem.findings if finding.waived), None),
        waiver="\n\n".join("\n".join(lines) for lines in waivers) or None,
        command=command,
        incident=incident,
        messages=[finding.message for finding in problem.findings],
    )


def _remedy(review: Review, problem: _Problem) -> str | None:
    lead, incident = problem.findings[0], problem.incident
    if lead.rule:
        return next(rule.fix for rule in rules() if rule.name == lead.rule)
    advice = next((row for row in review.caps if row.route_id == lead.route_id and not row.has_room), None)
    step = advice.step if advice and not problem.slice else None
    if incident:
        return step if step and incident.explanation in _NEEDS_A_LARGER_CAP else incident.remedy
    if lead.id in _OF_THE_RATE:
        return step or "Size a cap for these answers with `audit caps`."
    return (
        " ".join(filter(None, (step if lead.id == findings.HIDDEN_CUTS.id else None, _REMEDIES.get(lead.id)))) or None
    )
