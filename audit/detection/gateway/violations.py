"""Which rules did the gateway break, and which cannot be checked?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from audit.core import findings
from audit.core.findings import Finding
from audit.core.rows import Row, StreamedRows
from audit.detection.findings import waivers
from audit.detection.findings.quality import action_findings
from audit.detection.findings.rules import Rule, rules
from audit.store.database import as_json
from audit.store.scope import Scope
from audit.store.scoped import ScopedLogs
from audit.store.sql import sql


@dataclass(frozen=True)
class RuleTally:
    """The actions of one route on which one rule gave one verdict: a row of `violation_counts`."""

    rule: str
    verdict: str
    route_id: str
    actions: int
    wasted_units: int | None
    examples: list[str]
    option: str


@dataclass(frozen=True)
class Outcome:
    rule: Annotated[str, "The rule's name."]
    status: Annotated[str, "`pass`, `fail` or `not_checkable`."]
    checked: Annotated[int, "The actions on which it could tell."]
    violations: Annotated[int, "Those that broke it."]
    waived: Annotated[int, "Those that broke it under a waiver."]
    undecided: Annotated[int, "Those on which it could not tell."]
    missing: Annotated[list[str], "The fields or settings that it lacks."]
    by_route: Annotated[dict[str, int], "The violations on each route."]
    examples: Annotated[list[str], "Up to three actions that broke it."]
    wasted_units: Annotated[int | None, "The tokens that the violations cost."]
    meaning: Annotated[str, "When it fires."]
    fix: Annotated[str, "What to do."]


@dataclass(frozen=True)
class Violations:
    outcomes: list[Outcome]
    findings: list[Finding]
    listed: StreamedRows
    records: int
    tallies: list[RuleTally]

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "fail"]


def measure_violations(logs: ScopedLogs) -> Violations:
    needs = sorted({name for rule in rules() for need in rule.needs for name in need})
    held = logs.rows("action_fields", sequences=logs.kept("sequences"), needs=needs)
    examined = {rule: sum(row["actions"] for row in held if _can_check(rule, row)) for rule in rules()}
    verdicts = _verdicts(logs, [rule for rule in rules() if examined[rule]], "broken is not false")
    in_force = [
        vars(waiver) | logs.dataset.bound(Scope(conditions=tuple(filter(None, [waivers.slice_of(logs, waiver)]))))
        for waiver in waivers.in_force(logs)
    ]
    table = logs.kept("violations", verdicts=verdicts, waived=as_json(in_force))
    tallies = logs.typed(RuleTally, "violation_counts", violations=table)
    outcomes = [
        _outcome(logs, rule, examined[rule], held, [tally for tally in tallies if tally.rule == rule.name])
        for rule in rules()
    ]
    outcomes.sort(key=lambda item: (("fail", "pass", "not_checkable").index(item.status), -item.violations))
    found = [*action_findings(logs), *_alerts(logs, [tally for tally in tallies if tally.verdict == "broken"])]
    listed = logs.streamed("list_violations", sum(item.violations + item.waived for item in outcomes), violations=table)
    return Violations(outcomes, found, listed, sum(row["records"] for row in held), tallies)


def _verdicts(logs: ScopedLogs, checked: list[Rule], condition: str) -> str:
    """A stored table of what the rules say of each record, where that meets a condition."""
    selects = ["select '' as rule, 0::bigint as row_id, true as broken, 0::bigint as wasted_units where false"]
    selects += [
        f"select $rule_{i}, row_id, broken, wasted_units from (\n{rule.select}\n) where {condition}"
        for i, rule in enumerate(checked)
    ]
    sequences = logs.kept("sequences")
    return logs.dataset.library.keep(
        sql("store/rule") + "\nunion all\n".join(selects),
        scope=logs.dataset.bound(logs.scope),
        sequences=sequences,
        steps=logs.kept("steps", sequences=sequences),
        **{f"rule_{i}": rule.name for i, rule in enumerate(checked)},
    )


def _can_check(rule: Rule, held: Row) -> bool:
    return all(any(held[name] for name in need) for need in rule.needs)


def _outcome(logs: ScopedLogs, rule: Rule, examined: int, held: list[Row], tallies: list[RuleTally]) -> Outcome:
    broken = [tally for tally in tallies if tally.verdict == "broken"]
    count, waived, undecided = (
        sum(tally.actions for tally in tallies if tally.verdict == verdict)
        for verdict in ("broken", "waived", "undecided")
    )
    missing = [" or ".join(need) for need in rule.needs if not any(row[name] for row in held for name in need)]
    if not examined:
        missing = missing or [" with ".join(need[0] for need in rule.needs)]
    elif undecided and not count + waived:
        # Having the fields somewhere is not enough if every case that mattered lacked them.
        decided = logs.dataset.database.fetch(f"from {_verdicts(logs, [rule], 'not broken limit 1')}")
        missing = [] if decided else [rule.undecided]
    return Outcome(
        rule=rule.name,
        status="fail" if count else "not_checkable" if missing else "pass",
        checked=0 if missing else max(examined - undecided, count + waived),
        violations=count,
        waived=waived,
        undecided=undecided,
        missing=missing,
        by_route={tally.route_id: tally.actions for tally in broken},
        examples=[example for tally in broken for example in tally.examples][:3],
        wasted_units=sum(tally.wasted_units or 0 for tally in broken) or None,
        meaning=rule.meaning,
        fix=rule.fix,
    )


def _alerts(logs: ScopedLogs, tallies: list[RuleTally]) -> Iterator[Finding]:
    """One per rule and owner: a fault in the gateway shows on many routes, and would bury everything else."""
    meanings = {rule.name: rule.meaning for rule in rules()}
    owned: dict[tuple[str, str | None], list[RuleTally]] = {}
    for tally in tallies:
        owned.setdefault((tally.rule, logs.config.route(tally.route_id).owner), []).append(tally)
    for (rule, _), (worst, *others) in owned.items():
        found = findings.RULE_VIOLATED.about(
            worst.route_id,
            sum(tally.actions for tally in (worst, *others)),
            tallies=[worst, *others],
            meaning=meanings[rule],
        )
        yield replace(found, rule=rule, routes=tuple(tally.route_id for tally in (worst, *others)))


def waived_rules(logs: ScopedLogs, measured: Violations) -> Iterator[Finding]:
    """A note for each rule and route with waived violations, which raise no alert."""
    meanings = {rule.name: rule.meaning for rule in rules()}
    for tally in (tally for tally in measured.tallies if tally.verdict == "waived"):
        waiver = next(
            it for it in waivers.in_force(logs) if it.rule == tally.rule and it.route in (None, tally.route_id)
        )
        found = findings.RULE_VIOLATED.about(
            tally.route_id, tally.actions, tallies=[tally], meaning=meanings[tally.rule]
        )
        yield waivers.under(waiver, replace(found, rule=tally.rule))
