"""Did the gateway act safely?"""

from dataclasses import replace

from audit.core import findings
from audit.core.rows import as_row, meanings
from audit.detection.gateway.violations import Outcome, Violations
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports.composed_messages import rules_summary
from audit.reports.messages import worded
from audit.store.scoped import ScopedLogs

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


def present_violations(logs: ScopedLogs, measured: Violations) -> Report:
    rows, found = (
        [as_row(item) | {"_remark": _remark(item)} for item in measured.outcomes],
        worded(logs, measured.findings),
    )
    sections = [
        Section("rules", "Rules", rows, _RULE_COLUMNS, header=[*meanings(Outcome)], show_all=True),
        replace(Section.of(None, "What failed", Outcome, measured.failed, FAILURE_COLUMNS).as_cards(), show_all=True),
        violation_list(measured),
    ]
    judged = any(outcome.status != "not_checkable" for outcome in measured.outcomes)
    command = next((item.next_command for item in found if item.next_command), logs.command("inspect"))
    coverage = logs.coverage(measured.records)
    return Report(
        "violations",
        rules_summary(measured.outcomes),
        sections,
        findings.in_a_section(found, findings.RULE_VIOLATED),
        coverage,
        command,
        judged,
    )


def violation_list(measured: Violations) -> Section:
    return Section("violations", "", (), streamed=measured.listed)


def _remark(outcome: Outcome) -> str:
    others = [
        f"{count:,} {what}" for count, what in ((outcome.waived, "waived"), (outcome.undecided, "undecided")) if count
    ]
    return f"needs {', '.join(outcome.missing)}" if outcome.missing else "; ".join(others)
