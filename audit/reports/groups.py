"""Counts, rates and lengths for each route, or for any other grouping of the records in scope."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit.endings.states import CAUSES, CAUSES_OF, GENERATED, INTERRUPTED
from audit.errors import AuditError, not_one_of
from audit.model import FIELDS, SHORT_NAMES, Row
from audit.reports.arrays import Arrays, dense, runs, usual_span, weighted_quantiles
from audit.reports.hidden_cuts import suspects
from audit.stats.intervals import burstiness, wilson
from audit.store.logs import Logs
from audit.store.sql import identifier

BY_ROUTE = ("route_id",)
TREND_POINTS = 10
LOWER_BOUND_ABOVE = 0.05
_MOST_GROUPS = 20_000
_DERIVED = ("state", "cause", "source", "day", "hour", "week", "weekday")
_APART, _NOTHING = "\x1f", "\x1e"  # as in queries/reports/grouped.sql


@dataclass(frozen=True)
class Grouping:
    keys: tuple[str, ...] = BY_ROUTE
    labels: frozenset[str] = frozenset()

    @classmethod
    def named(cls, logs: Logs, names: Sequence[str]) -> "Grouping":
        labels = {*logs.config.reading.labels}
        keys = [name.strip().removeprefix("labels.") for text in names for name in text.split(",")]
        if not {*keys} <= {*FIELDS, *SHORT_NAMES, *_DERIVED, *labels}:
            labels.update(row["name"] for row in logs.database.rows("reports/label_names"))
        for key in keys:
            if key not in (*FIELDS, *SHORT_NAMES, *_DERIVED, *labels):
                choices = (*SHORT_NAMES, *_DERIVED, *sorted(labels), "or any field of the record")
                raise AuditError(f"--by: {not_one_of('field', key, choices)}")
        keys = [key if key in labels else SHORT_NAMES.get(key, key) for key in keys]
        return cls(tuple(dict.fromkeys(keys)) or BY_ROUTE, frozenset(labels - {*FIELDS}))


def group_rows(logs: Logs, grouping: Grouping, *, in_full: bool = True) -> list[Row]:
    """One row per group, worst first. Without ``in_full``, only the counts and the rate."""
    database = logs.database
    require_few_groups(logs, grouping)
    rows = [_counts(grouping, group) for group in database.rows("reports/group_causes")]
    hours = database.arrays("reports/group_hours")
    for index, series in runs(hours, "group_index"):
        offsets = series["hour"] - series["hour"][0]
        rows[index]["_burstiness"] = burstiness(dense(offsets, series["total"]), dense(offsets, series["cut"]))
    for row in rows:
        _add_interval(row)
    if in_full:
        _add_trends(rows, hours)
        for index, tally in runs(database.arrays("reports/group_lengths"), "group_index"):
            p50, p95, p99 = weighted_quantiles(tally["length"], tally["records"], [0.5, 0.95, 0.99])
            rows[index] |= {"output_p50": p50, "output_p95": p95, "output_p99": p99, "suspected": 0}
            rows[index]["_probes"] = int(tally["probes"].sum())
        _add_suspected(logs, grouping, rows)
        for found in database.rows("reports/group_cuts"):
            row = rows[found["group_index"]]
            row |= {"actions": found["actions"], "actions_truncated": found["actions_truncated"]}
            row["action_rate"] = None if row["rate"] is None else found["actions_truncated"] / found["actions"]
    # The lower end of the interval keeps one cut in two calls from outranking a real problem.
    return sorted(rows, key=lambda row: (-(row["rate_low"] or 0), -(row["suspected"] or 0), -row["generations"]))


def require_few_groups(logs: Logs, grouping: Grouping) -> None:
    _define_groups(logs, grouping)
    if logs.database.row("reports/group_count")["groups"] > _MOST_GROUPS:
        raise AuditError(f"there are over {_MOST_GROUPS:,} groups, which is the limit; try `audit sql`")


def _define_groups(logs: Logs, grouping: Grouping) -> None:
    database = logs.database
    parts = []
    for i, key in enumerate(grouping.keys):
        if key in grouping.labels:
            database.set_variables(**{f"label_{i}": key})
        parts.append(f"labels[getvariable('label_{i}')]" if key in grouping.labels else identifier(key))
    database.run("reports/grouped")
    key = (
        "route_id" if grouping.keys == BY_ROUTE else f"concat_ws(chr(31), {', '.join(f'key_part({p})' for p in parts)})"
    )
    database.execute(f"create or replace temp view grouped as select *, {key} as group_key from groupable")
    if grouping.keys == BY_ROUTE and logs.scope.by_name_only:
        logs.need("tally_hours", "tally_lengths", "tally_actions")
        database.run("reports/group_from_tallies")
    else:
        database.run("reports/group_from_records")
    database.keep("groups", "reports/groups")


def _counts(grouping: Grouping, group: Row) -> Row:
    causes: Counter[str] = Counter(dict(zip(group["causes"], group["counts"], strict=True)))
    parts = [group["group_key"]] if grouping.keys == BY_ROUTE else group["group_key"].split(_APART)
    values = [None if part == _NOTHING else part for part in parts]
    generations = sum(causes[cause] for cause in GENERATED)
    states = {state: sum(causes[cause] for cause in own) for state, own in CAUSES_OF.items()}
    truncated = states["incomplete_limit"]
    named = dict(zip(grouping.keys, values, strict=False))
    measures: Row = {
        "group": " / ".join(value or "(none)" for value in values),
        "records": causes.total(),
        "generations": generations,
        "truncated": truncated,
        "interrupted": sum(causes[cause] for cause in INTERRUPTED),
        "no_reason": causes["not_logged"],
        "suspected": None,
        "rate": truncated / generations if group["can_judge"] else None,
        "rate_low": None,
        "rate_high": None,
        "rate_is_lower_bound": causes["not_logged"] > LOWER_BOUND_ABOVE * generations,
        **states,
        "causes": {cause: causes[cause] for cause in CAUSES if causes[cause]},
        **dict.fromkeys(("output_p50", "output_p95", "output_p99", "actions", "actions_truncated", "action_rate")),
        "_probes": 0,
        "_burstiness": 1.0,
        "_trend": [],
    }
    return {"route_id": None, **named, **measures}


def _add_suspected(logs: Logs, grouping: Grouping, rows: list[Row]) -> None:
    if grouping.keys == BY_ROUTE:
        by_route = {row["route_id"]: row for row in rows}
        for found in suspects(logs):
            by_route[found["route_id"]]["suspected"] += found["suspected"]
    else:
        for found in logs.database.rows("reports/group_suspects"):
            rows[found["group_index"]]["suspected"] = found["suspected"]


def _add_interval(row: Row) -> None:
    if row["rate"] is not None:
        low, high = wilson(row["truncated"], row["generations"], row["_burstiness"])
        row |= {"rate_low": low, "rate_high": None if row["rate_is_lower_bound"] else high}


def _add_trends(rows: list[Row], hours: Arrays) -> None:
    """Every trend covers the same span, so that they line up."""
    if not len(hours["hour"]):
        return
    order = np.argsort(hours["hour"])
    first, last = usual_span(hours["hour"][order], hours["total"][order])
    points = min(TREND_POINTS, last - first + 1)
    for index, series in runs(hours, "group_index"):
        place = (np.clip(series["hour"], first, last) - first) * points // (last - first + 1)
        total, cut, reasoned = (dense(place, series[name], points) for name in ("total", "cut", "reasoned"))
        rows[index]["_trend"] = [
            float(k / n) if known else None for n, k, known in zip(total, cut, reasoned, strict=True)
        ]
