"""Replay the logs through the table: where did production differ, and what would a new mapping move?"""

from collections import Counter

from audit.config import Config
from audit.endings.decide import decide
from audit.endings.states import GENERATED, Ending
from audit.model import Column, Finding, Report, Row, Section
from audit.phrases import counted
from audit.reports.actions import define_actions
from audit.reports.streamed import streamed
from audit.store.database import as_json
from audit.store.kinds import Kind, classify_kinds
from audit.store.logs import Logs
from audit.store.sql import sql

_ROUTE, _VALUE = Column("route_id", "Route", "name"), Column("native_reason", "Value", "name")
_COUNT = Column("count", "Count", "count")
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


def shadow(logs: Logs, candidate: Config | None = None) -> Report:
    findings = define_actions(logs)
    situations = logs.database.rows("reports/situations")
    states, actions = _state_differences(situations), _forbidden_actions(situations)
    compared = sum(
        row["count"] for row in situations if row["cause"] != "not_logged" and (row["action"] or row["logged_state"])
    )
    findings += [
        Finding(
            "action_not_allowed",
            "alert",
            f"{row['action']} after {row['cause']}, {counted(row['count'], 'time')}; "
            f"the table proposes {row['proposed']}",
            row["route_id"],
            next_command=logs.context.command("records", "--request", row["example"]) if row["example"] else None,
            affected=row["count"],
        )
        for row in actions
    ]
    findings += [
        Finding(
            "state_differs",
            "alert" if row["logged_state"] == "complete" else "warning",
            f"{counted(row['count'], 'record')} logged as {row['logged_state']} would be {row['state']}",
            row["route_id"],
            affected=row["count"],
        )
        for row in states
    ]
    sections = [
        Section("states", "States that differ", states, _STATE_COLUMNS),
        Section("actions", "Actions that were not allowed", actions, _ACTION_COLUMNS),
    ]
    differing, forbidden = (sum(row["count"] for row in rows) for rows in (states, actions))
    verdict = (
        f"Of {counted(compared, 'logged decision')}, {differing:,} differ in state, "
        f"and {forbidden:,} took an action that is not allowed."
    )
    if not compared:
        verdict = "These logs record no states or actions to compare."
    coverage = logs.coverage(sum(row["count"] for row in situations))
    report = Report(
        "mapping shadow", verdict, sections, findings, coverage, logs.context.command("violations"), compared > 0
    )
    if candidate:
        _add_candidate(logs, candidate, report)
    return report


def _state_differences(situations: list[Row]) -> list[Row]:
    counts: Counter[tuple[str, ...]] = Counter()
    for row in situations:
        if row["state_differs"]:
            counts[row["route_id"], row["native_reason"], row["logged_state"], row["state"]] += row["count"]
    keys = ("route_id", "native_reason", "logged_state", "state", "count")
    return [dict(zip(keys, (*key, count), strict=True)) for key, count in counts.most_common()]


def _forbidden_actions(situations: list[Row]) -> list[Row]:
    merged: dict[tuple[str, ...], Row] = {}
    for row in situations:
        if not row["action"] or row["cause"] == "not_logged":
            continue
        # A log cannot show whether a compatible route existed, so the gateway gets the benefit of the doubt.
        decision = decide(
            Ending(row["cause"]),
            attempts_left=int(row["has_attempts_left"]),
            schema_valid=row["schema_valid"],
            bytes_emitted=int(row["delivered"]),
            fallback_available=True,
        )
        on_allowlist = row["action"] == "accept" and row["is_allowed"] and row["schema_valid"] is not False
        if row["action"] not in decision.allowed and not on_allowlist:
            found = {key: row[key] for key in ("route_id", "state", "cause", "action")} | {"proposed": decision.action}
            first = found | {"allowed": sorted(decision.allowed), "count": 0, "example": row["example"]}
            merged.setdefault(tuple(found.values()), first)["count"] += row["count"]
    return sorted(merged.values(), key=lambda row: -row["count"])


def _add_candidate(logs: Logs, candidate: Config, report: Report) -> None:
    logs.database.define("store/whole_records")
    counts = {row["kind"]: row["records"] for row in logs.database.rows("reports/kinds_in_scope")}
    would_be = classify_kinds([kind.logged for kind in logs.kinds], candidate.mapping)
    pairs = [(old, new) for old, new in zip(logs.kinds, would_be, strict=True) if old.logged["kind"] in counts]
    moved = [(old, new) for old, new in pairs if old.cause != new.cause]
    merged: dict[tuple[object, ...], Row] = {}
    for old, new in moved:
        move = _move(old, new)
        merged.setdefault(tuple(move.values()), move | {"count": 0})["count"] += counts[old.logged["kind"]]
    moves = sorted(merged.values(), key=lambda row: (not row["becomes_complete"], -row["count"]))
    rates = [
        {"route_id": route, "rate_before": _rate(route, pairs, 0, counts), "rate_after": _rate(route, pairs, 1, counts)}
        for route in dict.fromkeys(row["route_id"] for row in moves)
    ]
    total = sum(row["count"] for row in moves)
    completing = [row for row in moves if row["becomes_complete"]]
    kinds = as_json(
        [{"kind": new.logged["kind"], "state_after": new.state, "cause_after": new.cause} for _, new in moved]
    )
    report.sections = [
        Section("moves", "What the candidate would move", moves, _MOVE_COLUMNS),
        Section("rates", "Truncation rates", rates, _RATE_COLUMNS),
        streamed(
            logs, "records", "The records", sql("reports/moved_records"), _RECORD_COLUMNS, total=total, kinds=kinds
        ),
        *(Section(section.key, "", section.rows) for section in report.sections),
    ]
    # With a candidate, --check gates the candidate and not production's past.
    report.findings = [
        Finding(
            "becomes_complete",
            "alert",
            f'"{row["native_reason"]}" would become COMPLETE in {counted(row["count"], "record")} '
            f"that are now {row['cause_before']}",
            row["route_id"],
            affected=row["count"],
        )
        for row in completing
    ]
    report.verdict = f"The candidate would move {counted(total, 'record')}."
    if completing:
        report.verdict += f" {sum(row['count'] for row in completing):,} would become COMPLETE."
    report.judged = bool(counts)
    report.next_command = None


def _move(old: Kind, new: Kind) -> Row:
    becomes_complete = new.state == "complete" and old.state != "complete"
    return {
        **{key: old.logged[key] for key in ("route_id", "provider_family", "native_reason")},
        "state_before": old.state,
        "cause_before": old.cause,
        "state_after": new.state,
        "cause_after": new.cause,
        "becomes_complete": becomes_complete,
        "_becomes": "COMPLETE" if becomes_complete else new.cause,
    }


def _rate(route: str, pairs: list[tuple[Kind, Kind]], side: int, counts: dict[int, int]) -> float | None:
    kinds = [pair[side] for pair in pairs if pair[0].route_id == route and pair[side].cause in GENERATED]
    if all(kind.entry.cause == "not_logged" for kind in kinds):
        return None
    cut = sum(counts[kind.logged["kind"]] for kind in kinds if kind.state == "incomplete_limit")
    return cut / sum(counts[kind.logged["kind"]] for kind in kinds)
