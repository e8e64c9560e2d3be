"""The records that `records` and `explain` list."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.core.errors import AuditError, not_one_of
from audit.core.rows import Row, StreamedRows
from audit.detection.calls.fetch import is_sampled, unrecovered_table
from audit.endings.states import CAUSES, STATES, UNKNOWN
from audit.store.database import as_json
from audit.store.filters import parse_conditions
from audit.store.scoped import ScopedLogs


@dataclass(frozen=True)
class Wanted:
    states: Sequence[str] = ()
    causes: Sequence[str] = ()
    suspected: bool = False
    action: str | None = None
    request: str | None = None
    unrecovered: bool = False
    row_ids: Sequence[int] | None = None

    def __post_init__(self) -> None:
        for what, given, choices in (("state", self.states, STATES), ("cause", self.causes, CAUSES)):
            for name in given:
                if name not in choices:
                    raise AuditError(f"--{what}: {not_one_of(what, name, choices)}")

    @property
    def by_id(self) -> bool:
        return self.action is not None or self.request is not None

    def bound(self) -> Row:
        """As the macros take it: see queries/reports/records.sql."""
        rows = None if self.row_ids is None else as_json(self.row_ids)
        return vars(self) | {"states": list(self.states) or None, "causes": list(self.causes) or None, "row_ids": rows}


@dataclass(frozen=True)
class Listing:
    """The wanted records, and what they add up to."""

    wanted: Wanted
    rows: StreamedRows
    example: str | None = None
    reached_user: int = 0
    ran_tool: int = 0
    from_cache: int = 0
    without_ids: int = 0  # these three count the requests that a retry may have recovered unseen
    without_sizes: int = 0
    in_a_sample: int = 0


def measure_records(logs: ScopedLogs, wanted: Wanted) -> Listing:
    arguments: Row = {"wanted": wanted.bound()}
    if wanted.unrecovered:
        arguments["unrecovered"] = unrecovered_table(logs, wanted.bound())
        relation, counts = "rerun_list", logs.rows("rerun_count", **arguments)[0]
        counts |= {"without_ids": 0, "without_sizes": 0, "in_a_sample": counts["records"]} if is_sampled(logs) else {}
    elif wanted.by_id:
        relation, counts = "action_records", {"records": len(logs.rows("action_records", **arguments))}
    else:
        relation, counts = "listed_records", logs.rows("listed_count", **arguments)[0]
    return Listing(wanted, logs.streamed(relation, counts.pop("records"), **arguments), **counts)


@dataclass(frozen=True)
class Complaint:
    """The calls of one request; or the troubled ones among those that one user made."""

    calls: list[Row]
    row_ids: set[int]
    made: int = 0
    unknown: int = 0  # of those made


def find_complaint(logs: ScopedLogs, id: str) -> Complaint:
    calls = logs.rows("named_calls", wanted=Wanted(action=id.strip(), request=id.strip()).bound())
    if calls:
        return Complaint(calls, {call.pop("row_id") for call in calls})
    own = logs.within(conditions=(*logs.scope.conditions, *parse_conditions(logs, "ID", [f"user={id}"])))
    if not id.strip() or not own.size:
        raise AuditError(
            f"no call in these logs has the id {id!r}, as a request, response, action, trace or user id; "
            "if it is in a field that audit does not know, map that with --field request_id=PATH"
        )
    calls = own.rows("troubled_calls_of_scope")
    unknown = sum(row["records"] for row in own.rows("causes_in_scope") if row["cause"] in UNKNOWN)
    return Complaint(calls, {call.pop("row_id") for call in calls}, own.size, unknown)
