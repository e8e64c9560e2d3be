"""Replay the logs through the table: where did production differ, and what would a new mapping move?"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated

from audit.config import Config
from audit.core.rows import StreamedRows
from audit.endings.decide import decide
from audit.endings.states import GENERATED, UNKNOWN, Ending
from audit.store.database import as_json
from audit.store.kinds import Kind, classify_kinds
from audit.store.scoped import ScopedLogs


@dataclass(frozen=True)
class Situation:
    """What the gateway faced, and what it did: a row of `situations`."""

    route_id: str
    native_reason: str | None
    state: str
    cause: str
    is_allowed: bool
    logged_state: str | None
    state_differs: bool
    action: str | None
    schema_valid: bool | None
    delivered: bool
    has_attempts_left: bool
    count: int
    example: str | None


@dataclass(frozen=True)
class StateDifference:
    route_id: Annotated[str, "The route."]
    native_reason: Annotated[str | None, "The raw reason."]
    logged_state: Annotated[str | None, "The state that the gateway logged."]
    state: Annotated[str, "The state by the table."]
    count: Annotated[int, "How many such calls there are."] = 0


@dataclass(frozen=True)
class ForbiddenAction:
    route_id: Annotated[str, "The route."]
    state: Annotated[str, "The ending's state."]
    cause: Annotated[str, "Its cause."]
    action: Annotated[str, "What the gateway did."]
    proposed: Annotated[str, "What the table proposes."]
    allowed: Annotated[list[str], "All that the table allows."]
    count: Annotated[int, "How many such calls there are."]
    example: Annotated[str | None, "The request id of one of them."]


@dataclass(frozen=True)
class Move:
    route_id: Annotated[str, "The route."]
    provider_family: Annotated[str | None, "The provider."]
    native_reason: Annotated[str | None, "The raw reason."]
    state_before: Annotated[str, "Its state now."]
    cause_before: Annotated[str, "Its cause now."]
    state_after: Annotated[str, "Its state under the candidate."]
    cause_after: Annotated[str, "Its cause under the candidate."]
    becomes_complete: Annotated[bool, "Whether it would become complete."]
    becomes: str
    count: Annotated[int, "How many such calls there are."] = 0


@dataclass(frozen=True)
class RateMove:
    route_id: Annotated[str, "The route."]
    rate_before: Annotated[float | None, "Its truncation rate now."]
    rate_after: Annotated[float | None, "Its truncation rate under the candidate."]


@dataclass(frozen=True)
class Trial:
    """What a candidate mapping would do."""

    moves: list[Move]
    rates: list[RateMove]
    records: StreamedRows


@dataclass(frozen=True)
class Shadow:
    records: int
    compared: int
    states: list[StateDifference]
    actions: list[ForbiddenAction]
    trial: Trial | None


def measure_shadow(logs: ScopedLogs, candidate: Config | None = None) -> Shadow:
    situations = logs.typed(Situation, "situations", sequences=logs.kept("sequences"))
    states: Counter[StateDifference] = Counter()
    for row in situations:
        if row.state_differs:
            states[StateDifference(row.route_id, row.native_reason, row.logged_state, row.state)] += row.count
    return Shadow(
        sum(row.count for row in situations),
        sum(row.count for row in situations if row.cause != "not_logged" and (row.action or row.logged_state)),
        [replace(difference, count=count) for difference, count in states.most_common()],
        _forbidden_actions(situations),
        _tried(logs, candidate) if candidate else None,
    )


def _forbidden_actions(situations: list[Situation]) -> list[ForbiddenAction]:
    merged: dict[tuple[str, ...], ForbiddenAction] = {}
    for row in situations:
        if not row.action or row.cause == "not_logged":
            continue
        # A log cannot show whether a compatible route existed, so the gateway gets the benefit of the doubt.
        decision = decide(
            Ending(row.cause),
            attempts_left=int(row.has_attempts_left),
            schema_valid=row.schema_valid,
            bytes_emitted=int(row.delivered),
            fallback_available=True,
        )
        on_allowlist = row.action == "accept" and row.is_allowed and row.schema_valid is not False
        if row.action not in decision.allowed and not on_allowlist:
            key = (row.route_id, row.state, row.cause, row.action, decision.action)
            first = merged.get(key) or ForbiddenAction(*key, sorted(decision.allowed), 0, row.example)
            merged[key] = replace(first, count=first.count + row.count)
    return sorted(merged.values(), key=lambda action: -action.count)


def _tried(logs: ScopedLogs, candidate: Config) -> Trial:
    counts = {row["kind"]: row["records"] for row in logs.rows("kinds_in_scope")}
    kinds = logs.dataset.kinds
    would_be = classify_kinds([kind.logged for kind in kinds], candidate.mapping)
    pairs = [(old, new) for old, new in zip(kinds, would_be, strict=True) if old.logged.kind in counts]
    moved = [(old, new) for old, new in pairs if old.cause != new.cause]
    merged: Counter[Move] = Counter()
    for old, new in moved:
        completes = new.state == "complete" and old.state != "complete"
        sender = (old.route_id, old.logged.provider_family, old.logged.native_reason)
        move = Move(
            *sender, old.state, old.cause, new.state, new.cause, completes, "COMPLETE" if completes else new.cause
        )
        merged[move] += counts[old.logged.kind]
    moves = [replace(move, count=count) for move, count in merged.items()]
    moves.sort(key=lambda move: (not move.becomes_complete, -move.count))
    rates = [
        RateMove(route, _rate(route, pairs, 0, counts), _rate(route, pairs, 1, counts))
        for route in dict.fromkeys(move.route_id for move in moves)
    ]
    after = [{"kind": new.logged.kind, "state_after": new.state, "cause_after": new.cause} for _, new in moved]
    return Trial(moves, rates, logs.streamed("moved_records", merged.total(), moves=as_json(after)))


def _rate(route: str, pairs: list[tuple[Kind, Kind]], side: int, counts: dict[int, int]) -> float | None:
    kinds = [pair[side] for pair in pairs if pair[0].route_id == route and pair[side].cause in GENERATED]
    if all(kind.entry.cause in UNKNOWN for kind in kinds):
        return None
    truncated = sum(counts[kind.logged.kind] for kind in kinds if kind.state == "incomplete_limit")
    return truncated / sum(counts[kind.logged.kind] for kind in kinds)
