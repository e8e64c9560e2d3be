"""The report of `mapping shadow`."""

from dataclasses import replace

from audit.core import findings
from audit.core.phrases import counted
from audit.detection.findings.quality import action_findings
from audit.detection.gateway.shadow import ForbiddenAction, Move, RateMove, Shadow, StateDifference, Trial
from audit.endings.states import STATE_WORDS
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports.messages import worded
from audit.store.scoped import ScopedLogs

_ROUTE, _VALUE = Column("route_id", "Route", "name"), Column("native_reason", "Stop reason", "name")
_COUNT = Column("count", "Calls", "count")
_STATE_COLUMNS = (
    _ROUTE,
    _VALUE,
    Column("logged_state", "Logged", "word"),
    Column("state", "By the table", "word"),
    _COUNT,
)
_ACTION_COLUMNS = (
    _ROUTE,
    Column("cause", "Ending", "word"),
    Column("action", "Logged", "word"),
    Column("proposed", "Proposed", "word"),
    _COUNT,
    Column("example", "Example", "name"),
)
_MOVE_COLUMNS = (_ROUTE, _VALUE, Column("cause_before", "Now", "word"), Column("_becomes", "Would be", "word"), _COUNT)
_RATE_COLUMNS = (
    _ROUTE,
    Column("rate_before", "Rate now", "judged_rate"),
    Column("rate_after", "Would be", "judged_rate"),
)
_RECORD_COLUMNS = (Column("request_id", "Request", "name"), _VALUE, Column("source", "Found in", "place"))


def present_shadow(logs: ScopedLogs, measured: Shadow) -> Report:
    sections = [
        Section.of("states", "States that differ", StateDifference, measured.states, _STATE_COLUMNS),
        Section.of("actions", "Actions that were not allowed", ForbiddenAction, measured.actions, _ACTION_COLUMNS),
    ]
    if measured.trial:
        return _present_trial(logs, measured, measured.trial, [replace(section, columns=()) for section in sections])
    found = worded(logs, action_findings(logs))
    for row in measured.actions:
        did, proposed = (action.replace("_", " ") for action in (row.action, row.proposed))
        message = (
            f"the gateway chose to {did} on {counted(row.count, 'call')} that ended as {STATE_WORDS[row.state]}; "
            f"the table proposes to {proposed}"
        )
        command = logs.command("records", "--request", row.example) if row.example else None
        found.append(
            findings.ACTION_NOT_ALLOWED(
                message, row.route_id, command=command, affected=row.count, is_in_a_section=True
            )
        )
    found += [
        findings.STATE_DIFFERS(
            f"{counted(item.count, 'call')} logged as "
            f"{STATE_WORDS.get(item.logged_state or '', item.logged_state)} would be {STATE_WORDS[item.state]}",
            item.route_id,
            affected=item.count,
            is_in_a_section=True,
            severity="alert" if item.logged_state == "complete" else "warning",
        )
        for item in measured.states
    ]
    differing, forbidden = sum(row.count for row in measured.states), sum(row.count for row in measured.actions)
    verdict = (
        f"Of {counted(measured.compared, 'logged decision')}, {differing:,} differ in state, "
        f"and {forbidden:,} took an action that is not allowed."
    )
    if not measured.compared:
        verdict = "These logs record no states or actions to compare."
    coverage, command = logs.coverage(measured.records), logs.command("violations")
    return Report("mapping shadow", verdict, sections, found, coverage, command, measured.compared > 0)


def _present_trial(logs: ScopedLogs, measured: Shadow, trial: Trial, for_programs: list[Section]) -> Report:
    """With a candidate, --check gates the candidate and not production's past."""
    total, completing = sum(move.count for move in trial.moves), [move for move in trial.moves if move.becomes_complete]
    records = Section("records", "", (), _RECORD_COLUMNS, streamed=trial.records)
    sections = [
        Section.of("moves", "What the candidate would move", Move, trial.moves, _MOVE_COLUMNS),
        Section.of("rates", "Truncation rates", RateMove, trial.rates, _RATE_COLUMNS),
        replace(records, title="The calls"),
        *for_programs,
    ]
    found = [
        findings.BECOMES_COMPLETE(
            f'"{move.native_reason}" would become COMPLETE in {counted(move.count, "call")} '
            f"that are now {STATE_WORDS[move.state_before]}",
            move.route_id,
            affected=move.count,
        )
        for move in completing
    ]
    verdict = f"The candidate would move {counted(total, 'call')}."
    if completing:
        verdict += f" {sum(move.count for move in completing):,} would become COMPLETE."
    return Report("mapping shadow", verdict, sections, found, logs.coverage(measured.records), None, logs.size > 0)
