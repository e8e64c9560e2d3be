"""Did the gateway act safely? Each rule is one file in ``queries/rules``."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from audit.config import Waiver
from audit.errors import AuditError, not_one_of
from audit.model import Column, Finding, Report, Row, Section
from audit.phrases import counted, listed
from audit.reports.actions import define_actions
from audit.reports.streamed import streamed
from audit.store.database import as_json
from audit.store.logs import Logs
from audit.store.sql import declarations, names_in, sql

_RULE_COLUMNS = (
    Column("rule", "Rule", "word"),
    Column("status", "Status", "status"),
    Column("checked", "Checked", "count"),
    Column("violations", "Broken", "count"),
    Column("_remark", "", "text"),
)
FAILURE_COLUMNS = (
    Column("rule", "Rule"),
    Column("meaning", "What"),
    Column("by_route", "Routes", "tally"),
    Column("examples", "Examples", "list"),
    Column("wasted_units", "Tokens wasted", "count"),
    Column("fix", "Fix"),
)


@dataclass(frozen=True)
class Rule:
    name: str
    meaning: str
    needs: tuple[tuple[str, ...], ...]  # one field or setting from each
    fix: str


@cache
def rules() -> list[Rule]:
    declared = {name: declarations(f"rules/{name}") for name in names_in("rules")}
    return [
        Rule(name, lines["fires"], tuple(tuple(need.split("|")) for need in lines["needs"].split()), lines["fix"])
        for name, lines in declared.items()
    ]


def violations(logs: Logs) -> Report:
    database, today = logs.database, logs.context.now.date()
    for waiver in logs.config.waivers:
        if waiver.rule not in names_in("rules"):
            raise AuditError(f"{logs.config.path}: waivers.rule: {not_one_of('rule', waiver.rule, names_in('rules'))}")
    findings = define_actions(logs)
    held = database.rows("reports/action_fields")
    database.run("reports/verdicts")
    examined = {rule.name: sum(row["actions"] for row in held if _can_check(rule, row)) for rule in rules()}
    for rule in rules():
        if examined[rule.name]:
            database.execute(
                f"{sql('reports/keep_verdicts')}\n({sql(f'rules/{rule.name}')})\nwhere broken is not false",
                rule=rule.name,
            )
    in_force = [vars(waiver) for waiver in logs.config.waivers if waiver.expires >= today]
    database.run("reports/violations", waivers=as_json(in_force))
    tallies = database.rows("reports/violation_counts")
    rows = [
        _row(logs, rule, examined[rule.name], held, [row for row in tallies if row["rule"] == rule.name])
        for rule in rules()
    ]
    rows.sort(key=lambda row: (("fail", "pass", "not_checkable").index(row["status"]), -row["violations"]))
    failed = [row for row in rows if row["status"] == "fail"]
    findings += _alerts(logs, [tally for tally in tallies if tally["verdict"] == "broken"])
    findings += [_expired(waiver) for waiver in logs.config.waivers if waiver.expires < today]
    total = sum(row["violations"] + row["waived"] for row in rows)
    sections = [
        Section("rules", "Rules", rows, _RULE_COLUMNS, show_all=True),
        Section(None, "What failed", failed, FAILURE_COLUMNS, "cards", show_all=True),
        streamed(logs, "violations", "", sql("reports/list_violations"), total=total),
    ]
    judged = any(row["status"] != "not_checkable" for row in rows)
    command = next(
        (finding.next_command for finding in findings if finding.next_command), logs.context.command("inspect")
    )
    records = sum(row["records"] for row in held)
    return Report("violations", _verdict(rows), sections, findings, logs.coverage(records), command, judged)


def _can_check(rule: Rule, held: Row) -> bool:
    return all(any(held[name] for name in need) for need in rule.needs)


def _row(logs: Logs, rule: Rule, examined: int, held: list[Row], tallies: list[Row]) -> Row:
    broken = [row for row in tallies if row["verdict"] == "broken"]
    count, waived, undecided = (
        sum(row["actions"] for row in tallies if row["verdict"] == verdict)
        for verdict in ("broken", "waived", "undecided")
    )
    missing = [" or ".join(need) for need in rule.needs if not any(row[name] for row in held for name in need)]
    if not examined:
        missing = missing or [" with ".join(need[0] for need in rule.needs)]
    elif undecided and not count + waived:
        # Having the fields somewhere is not enough if every case that mattered lacked them.
        decided = logs.database.fetch(f"select 1 from ({sql(f'rules/{rule.name}')}\n) where not broken limit 1")
        missing = [] if decided else [declarations(f"rules/{rule.name}").get("undecided", rule.needs[-1][0])]
    status = "fail" if count else "not_checkable" if missing else "pass"
    remarks = [f"needs {', '.join(missing)}"] if missing else []
    remarks += [
        f"{number:,} {what}"
        for number, what in ((waived, "waived"), (undecided, "undecided"))
        if number and not missing
    ]
    return {
        "rule": rule.name,
        "status": status,
        "checked": 0 if missing else max(examined - undecided, count + waived),
        "violations": count,
        "waived": waived,
        "undecided": undecided,
        "missing": missing,
        "by_route": {row["route_id"]: row["actions"] for row in broken},
        "examples": [example for row in broken for example in row["examples"]][:3],
        "wasted_units": sum(row["wasted_units"] or 0 for row in broken) or None,
        "meaning": rule.meaning,
        "fix": rule.fix,
        "_remark": "; ".join(remarks),
    }


def _alerts(logs: Logs, tallies: list[Row]) -> Iterator[Finding]:
    """One per rule and owner: a fault in the gateway shows on many routes, and would bury everything else."""
    owned: dict[tuple[str, str | None], list[Row]] = {}
    for tally in tallies:
        owned.setdefault((tally["rule"], logs.config.route(tally["route_id"]).owner), []).append(tally)
    for (rule, _), (worst, *others) in owned.items():
        route, elsewhere = worst["route_id"], sum(tally["actions"] for tally in others)
        example = (worst["option"], worst["examples"][0]) if worst["option"] else ("--route", route)
        where = f", and in {elsewhere:,} on {listed([tally['route_id'] for tally in others], 3)}" if others else ""
        message = f"{rule} in {counted(worst['actions'], 'action')}{where}: {declarations(f'rules/{rule}')['fires']}"
        command = logs.context.command("records", *example)
        yield Finding("rule_violated", "alert", message, route, None, command, worst["actions"] + elsewhere)


def _expired(waiver: Waiver) -> Finding:
    message = f"the waiver of {waiver.rule} expired on {waiver.expires} ({waiver.reason})"
    return Finding("waiver_expired", "warning", message, waiver.route)


def _verdict(rows: list[Row]) -> str:
    failed, passed, unchecked = (
        [row for row in rows if row["status"] == status] for status in ("fail", "pass", "not_checkable")
    )
    if not failed and not passed:
        return "Cannot judge: no rule could be checked, since these logs do not record the gateway's decisions."
    rest = f"{len(passed)} passed" + (f"; {len(unchecked)} could not be checked." if unchecked else ".")
    if not failed:
        return f"No rule was broken: {rest}"
    times = counted(sum(row["violations"] for row in failed), "violation")
    return f"{counted(len(failed), 'rule')} failed, with {times}: {listed([row['rule'] for row in failed], 3)}. {rest}"
