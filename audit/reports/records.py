"""Which rows? What do I re-run?"""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.endings.states import CAUSES, STATES
from audit.errors import AuditError, not_one_of
from audit.model import Column, Finding, Report, Row
from audit.phrases import counted
from audit.reports.actions import define_actions
from audit.reports.hidden_cuts import infer_caps
from audit.reports.streamed import streamed
from audit.store.logs import Logs
from audit.store.sql import sql

_TIME, _ROUTE = Column("timestamp", "Time", "time"), Column("route_id", "Route", "name")
_REQUEST, _ENDING = Column("request_id", "Request", "name"), Column("native_reason", "Ending", "ending")
_PLAIN = (_TIME, _ROUTE, _REQUEST, _ENDING, Column("output_units", "Tokens", "count"))
_RERUN = (_TIME, _ROUTE, Column("action_scope", "Action", "identity"), _ENDING, Column("ran_tool", "Already", "marks"))
_ATTEMPT = (
    Column("request_id", "Request"),
    _TIME,
    Column("route_id", "Route", "route"),
    Column("native_reason", "Ending", "ending"),
    Column("output_units", "Tokens", "tokens"),
    Column("schema_valid", "Valid"),
    Column("selected_action", "Decision"),
    Column("bytes_emitted", "Bytes delivered", "count"),
    Column("source", "Found in", "place"),
)


@dataclass(frozen=True)
class Selection:
    states: Sequence[str] = ()
    causes: Sequence[str] = ()
    suspected: bool = False
    action: str | None = None
    request: str | None = None
    unrecovered: bool = False

    def __post_init__(self) -> None:
        for what, given, choices in (("state", self.states, STATES), ("cause", self.causes, CAUSES)):
            for name in given:
                if name not in choices:
                    raise AuditError(f"--{what}: {not_one_of(what, name, choices)}")

    @property
    def by_id(self) -> bool:
        return self.action is not None or self.request is not None


def records(logs: Logs, selection: Selection) -> Report:
    infer_caps(logs)
    database = logs.database
    database.define("store/whole_records")
    findings: list[Finding] = []
    database.set_variables(action=selection.action, request=selection.request)
    if selection.unrecovered:
        findings = define_actions(logs)
    name = "unrecovered" if selection.unrecovered else "one_action" if selection.by_id else "all_records"
    database.run(f"reports/{name}")
    database.run(
        "reports/selected", states=list(selection.states), causes=list(selection.causes), suspected=selection.suspected
    )
    counts = database.row("reports/selected_counts")
    statement = sql("reports/list_records" if name == "all_records" else "reports/list_in_order")
    columns = _RERUN if selection.unrecovered else _ATTEMPT if selection.by_id else _PLAIN
    section = streamed(logs, "records", "", statement, columns, total=counts["records"])
    if name == "one_action":
        section = section.as_cards()
    command = None
    if counts["example"] and not selection.by_id:
        command = logs.context.command("records", "--request", counts["example"])
    verdict = _verdict(logs, selection, counts)
    return Report(
        "records",
        verdict,
        [section],
        findings,
        logs.coverage(counts["records"]),
        command,
        counts["records"] > 0 or (selection.unrecovered and _has_reasons(logs)),
    )


def _has_reasons(logs: Logs) -> bool:
    return logs.scope_counts["records"] > 0 and any(kind.entry.cause != "not_logged" for kind in logs.selected_kinds)


def _verdict(logs: Logs, selection: Selection, counts: Row) -> str:
    total = counts["records"]
    if selection.unrecovered:
        if not total:
            return "Nothing to re-run." if _has_reasons(logs) else "Cannot judge: no record has a stop reason."
        marks = logs.database.row("reports/rerun_marks")
        already = [f"{count:,} {what}" for what, count in marks.items() if count]
        return f"{counted(total, 'action')} to re-run." + (f" Of these, {', '.join(already)}." if already else "")
    if selection.by_id:
        return f"{counted(total, 'record')} of that action, in order." if total else "No record has that id."
    return f"{counted(total, 'record')}."
