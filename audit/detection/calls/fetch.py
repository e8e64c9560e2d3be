"""The one module that asks the store for calls. All that works on them is a function of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from audit.core.errors import AuditError
from audit.detection.calls.arrays import ATTEMPT, BACKENDS, HOUR_OF_DAY, Calls, Dimension, Numbers
from audit.detection.counts.suspects import measure_suspects
from audit.endings.states import CAUSES
from audit.stats.arrays import Arrays
from audit.store import scope
from audit.store.database import as_json
from audit.store.dataset import columns_of
from audit.store.scoped import ScopedLogs

MOST_ROUTES = 20_000


@dataclass(frozen=True)
class Impact:
    answers: Annotated[int, "The responses hit."]
    users: Annotated[int | None, "Their distinct users."] = None
    cost_usd: Annotated[float | None, "What they cost."] = None
    unrecovered: Annotated[int | None, "Those on the re-run list; null without action ids."] = None
    is_estimate: bool = False  # from a sampled log


def dimensions_named(logs: ScopedLogs, by: Sequence[str] = ()) -> list[str]:
    chosen = [logs.dimension("--by", name) for text in by for name in text.split(",")]
    for dimension in chosen:
        if not dimension.is_label and dimension.name not in (*BACKENDS, ATTEMPT, "route_id"):
            raise AuditError(f"--by: changes can search the model, the provider or a label, not {dimension.name}")
    usual = [*BACKENDS, *logs.dataset.labels, ATTEMPT]
    return [item.name for item in chosen if item.name != "route_id"] if chosen else usual


def fetch_calls(
    logs: ScopedLogs, dimensions: Sequence[str], routes: Sequence[str] | None = None, one_in: tuple[int, int] = (1, 1)
) -> dict[str, Calls]:
    """Each route's calls, less any from a clock that ran ahead. ``one_in`` samples truncated calls, and others."""
    if len({kind.route_id for kind in logs.kinds}) > MOST_ROUTES:
        raise AuditError(f"there are over {MOST_ROUTES:,} routes, which is the limit; map a coarser one with --field")
    wanted: dict[str, object] = {"routes": routes and list(routes), "one_in": list(one_in)}
    rows, kinds = logs.arrays("call_arrays", **wanted, with_hours=HOUR_OF_DAY in dimensions), logs.dataset.kinds
    route_of = np.array([kind.logged.route_index for kind in kinds], np.uint16)
    order = np.argsort(rows["place"], kind="stable")
    if logs.end.strays and logs.end.newest:
        order = order[rows["place"][order] >> 10 <= round(logs.end.newest.timestamp() * 1e6)]
    order = order[np.argsort(route_of[rows["kind_index"][order]], kind="stable")]
    rows = {name: rows.pop(name)[order] for name in list(rows)}
    if not len(order):
        return {}
    kind, route = rows["kind_index"], route_of[rows["kind_index"]]
    # Some responses finish right at the cap by chance, so suspects count only on the routes where they stand out.
    hiding = {row.route_id for row in measure_suspects(replace(logs, scope=scope.Scope())) if row.severity}
    is_hiding = np.array([item.route_id in hiding for item in kinds])
    first_attempt = rows["attempt"][rows["attempt"] >= 0].min(initial=100)
    windows = logs.dataset.context_windows if one_in == (1, 1) else {}  # they cost a scan, and no sample needs them
    calls = Calls(
        "",
        {name: found for name in dimensions if len((found := _dimension(logs, name, rows, wanted)).values)},
        row_ids=rows["row_id"],
        seconds=(rows["place"] >> 10) / 1e6,
        causes=np.array([CAUSES.index(item.cause) for item in kinds], np.int8)[kind],
        statuses=np.array([item.logged.http_status or 0 for item in kinds], np.int16)[kind],
        lengths=rows["length"],
        caps=rows["cap"],
        inputs=rows["input"],
        reasoning=rows["reasoning"],
        latencies=rows["latency"],
        windows=np.array([windows.get(it.logged.model_alias, 0) for it in kinds], np.int32)[kind],
        weights=np.array([item.logged.weight for item in kinds], np.float32)[kind],
        is_retry=rows["attempt"] > first_attempt,
        is_unreported=(rows["is_suspected"] & is_hiding[kind]) | rows["is_unknown_at_cap"],
        events=np.zeros(len(kind), np.bool_),
    )
    starts = [0, *(np.flatnonzero(route[1:] != route[:-1]) + 1).tolist()]
    names = [logs.dataset.routes[route[start]] for start in starts]
    spans = map(slice, starts, [*starts[1:], len(kind)])
    return {name: replace(calls.take(span), route_id=name) for name, span in zip(names, spans, strict=True)}


def _dimension(logs: ScopedLogs, name: str, rows: Arrays, wanted: dict[str, object]) -> Dimension:
    codes = np.zeros(int(rows["row_id"].max()) + 1, np.int32)
    if name in BACKENDS:
        logged = [getattr(kind.logged, name) for kind in logs.dataset.kinds]
        values = sorted(set(filter(None, logged)))
        code_of = Dimension(values, codes).code_of
        codes[rows["row_id"]] = np.array([code_of.get(value, 0) for value in logged])[rows["kind_index"]]
    elif name == ATTEMPT:
        values = [str(number) for number in range(rows["attempt"].max() + 1)]
        codes[rows["row_id"]] = rows["attempt"] + 1
    elif name == HOUR_OF_DAY:
        hours = np.flatnonzero(np.bincount(rows["hour"] + 1)[1:])
        values = [f"{hour:02}:00" for hour in hours]
        codes[rows["row_id"]] = np.searchsorted(hours, rows["hour"], "right")
    else:
        found = logs.arrays("calls_by_value", **wanted, label=name)
        if values := found["value"].tolist():
            row_ids = np.concatenate(found["row_ids"])
            own = np.repeat(np.arange(1, len(values) + 1, dtype=np.int32), found["calls"])
            codes[row_ids[row_ids < len(codes)]] = own[row_ids < len(codes)]
    return Dimension(values, codes)


def strata_of(logs: ScopedLogs, within: Sequence[scope.Dimension], times: Sequence[str]) -> Arrays:
    """Each record's `row_id`, its `stratum`, and its `lasting` one, which leaves out the ``times``."""
    columns, values = columns_of(within)
    lasting = [column for column, item in zip(columns, within, strict=True) if item.is_label or item.name not in times]
    keys = f"hash({', '.join(['0', *columns])}) as stratum, hash({', '.join(['0', *lasting])}) as lasting"
    statement = logs.dataset.library.ready(f"select row_id, {keys} from nameable($scope) where in_scope")
    return logs.dataset.database.arrays(statement, scope=logs.dataset.bound(logs.scope), **values)


def impacts(logs: ScopedLogs, sets: Sequence[Numbers], stand_for: Sequence[int]) -> list[Impact]:
    """The size of each set of rows, given by their ids, and by how many calls they ``stand_for``.

    Users are those in the log, since a sample cannot be scaled to them. Nor does it show which requests recovered.
    """
    if not any(map(len, sets)):
        return [Impact(0) for _ in sets]
    calls = logs.kept("calls_of_sets", sets=as_json([np.unique(row_ids).tolist() for row_ids in sets]))
    rows = {row.pop("number"): row for row in logs.rows("impacts", calls=calls)}
    if is_sampled(logs):
        rows = {number: row | {"unrecovered": None} for number, row in rows.items()}
    if any(row["unrecovered"] is not None for row in rows.values()):
        listed = unrecovered_table(logs.within(since=None, until=None))
        for row in logs.rows("unrecovered_in_sets", calls=calls, unrecovered=listed):
            if rows[row["number"]]["unrecovered"] is not None:
                rows[row["number"]]["unrecovered"] = row["unrecovered"]
    sizes = {
        i: Impact(
            stand_for[i], row["users"], row["cost_usd"] and row["cost_usd"] * scale, row["unrecovered"], scale != 1
        )
        for i, row in rows.items()
        if (scale := stand_for[i] / row["answers"])
    }
    return [sizes.get(i, Impact(0)) for i in range(len(sets))]


def is_sampled(logs: ScopedLogs) -> bool:
    return any(kind.logged.weight > 1 for kind in logs.kinds)


def unrecovered_table(logs: ScopedLogs, wanted: dict[str, object] | None = None) -> str:
    """The name of a table with the `row_id` of each record on the re-run list. See queries/reports/records.sql."""
    wanted = wanted or dict.fromkeys(("causes", "action", "request"))
    links = logs.kept("linked_calls", calls=logs.kept("troubled_calls", wanted=wanted))
    return logs.kept("unrecovered", links=links, wanted=wanted)
