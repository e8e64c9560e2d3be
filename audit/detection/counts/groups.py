"""Counts, rates and lengths for each route, or for any other grouping of the records in scope."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.core.counts import Count, is_material
from audit.core.errors import AuditError
from audit.core.rows import Row, as_row
from audit.detection.counts.blind_spots import LOWER_BOUND_ABOVE, unread_shares
from audit.detection.counts.suspects import measure_suspects
from audit.endings.states import CAUSES, CAUSES_OF, GENERATED, INTERRUPTED, UNKNOWN
from audit.stats.arrays import Arrays, runs, usual_span, weighted_quantiles
from audit.stats.intervals import burstiness, wilson
from audit.stats.sampling import effective_size
from audit.stats.stretches import SURE, rise
from audit.store.dataset import columns_of
from audit.store.scope import Dimension
from audit.store.scoped import ScopedLogs

BY_ROUTE = (Dimension("route_id"),)
TREND_POINTS = 10
_MOST_GROUPS = 20_000
_APART, _NOTHING = "\x1f", "\x1e"  # as in queries/reports/groups.sql


@dataclass(frozen=True)
class Group:
    names: dict[str, str | None]  # its value in each dimension
    group: Annotated[str, "The group's name. Each field of `--by` is a key too."]
    records: Annotated[int, "Its calls, failed requests included."]
    generations: Annotated[int, "Its responses: the calls that were not `rejected` or `unavailable`."]
    truncated: Annotated[int, "Responses with the state `incomplete_limit`."]
    interrupted: Annotated[int, "Responses with the cause `aborted` or `stream_dropped`."]
    no_reason: Annotated[int, "Responses with the cause `not_logged`."]
    causes: Annotated[dict[str, int], "A count per cause. Each state's count is a key of its own."]
    rate: Annotated[
        float | None, "`truncated / generations`, by `sample_weight`; null if no response has a recognized reason."
    ]
    rate_low: Annotated[float | None, "The lower end of the rate's 95% interval."]
    rate_high: Annotated[float | None, "Its upper end; null if the rate is a lower bound."]
    rate_is_lower_bound: Annotated[
        bool, "Whether over 5% of the reasons are missing, unmapped or unreadable, or the logger drops truncations."
    ]
    traffic: Count  # the truncations and responses that its rows stand for
    mix: dict[str, int]  # the calls of each state that its rows stand for
    share_without_reason: float
    capped_by_design: Annotated[bool, "Whether the route's truncations are intended, and so left out of totals."] = (
        False
    )
    suspected: Annotated[
        int | None, "Suspected truncations, never added to `truncated`; null without token counts."
    ] = None
    output_p50: Annotated[int | None, "The median output, in tokens."] = None
    output_p95: Annotated[int | None, "Its 95th percentile."] = None
    output_p99: Annotated[int | None, "Its 99th percentile."] = None
    actions: Annotated[int | None, "User actions, where the log names them."] = None
    actions_truncated: Annotated[int | None, "Those with a truncated attempt."] = None
    action_rate: Annotated[float | None, "Their share. Retries do not inflate it. Null in a sampled log."] = None
    may_have_changed: bool = False
    probes: int = 0
    suspected_calls: float = 0  # that those rows stand for
    trend: list[float | None] = field(default_factory=list)

    @property
    def route_id(self) -> str:
        return self.names["route_id"] or ""

    @property
    def states(self) -> dict[str, int]:
        return {state: sum(self.causes.get(cause, 0) for cause in own) for state, own in CAUSES_OF.items()}

    def row(self) -> Row:
        return {"route_id": None, **self.names, **as_row(self), **self.states}


def measure_groups(logs: ScopedLogs, by: Sequence[Dimension] = BY_ROUTE, *, in_full: bool = True) -> list[Group]:
    """Worst first. Without ``in_full``, only the counts, the suspects and the rate."""
    by_route = tuple(by) == BY_ROUTE
    grouped = None if by_route and logs.scope.by_name_only else _grouped(logs, by, with_suspects=not by_route)
    hours = logs.kept("counted_hours", grouped=grouped) if grouped else logs.kept("tallied_hours")
    if logs.rows("group_count", hours=hours)[0]["groups"] > _MOST_GROUPS:
        raise AuditError(f"there are over {_MOST_GROUPS:,} groups, which is the limit; try `audit sql`")
    series = logs.arrays("group_series", hours=hours)
    spreads = {index: _burstiness(run) for index, run in runs(series, "group_index")}
    counted, unread = logs.rows("group_causes", hours=hours), unread_shares(logs)
    groups = {row["group_key"]: _group(by, row, spreads.get(i, 1.0), unread) for i, row in enumerate(counted)}
    if in_full:
        for key, more in _details(logs, groups, series, hours, grouped).items():
            groups[key] = replace(groups[key], **more)
    for found in measure_suspects(logs) if by_route else ():
        groups[found.route_id] = replace(groups[found.route_id], suspected=found.count, suspected_calls=found.calls)
    for route in groups.keys() & logs.dataset.capped_by_design if by_route else ():
        groups[route] = replace(groups[route], capped_by_design=True)
    # The lower end of the interval keeps one truncation in two calls from outranking a real problem.
    return sorted(
        groups.values(),
        key=lambda item: (item.capped_by_design, -(item.rate_low or 0), -(item.suspected or 0), -item.generations),
    )


def _grouped(logs: ScopedLogs, by: Sequence[Dimension], *, with_suspects: bool) -> str:
    """A stored table of the records in scope, each with its group's key."""
    columns, values = columns_of(by)
    parts = ", ".join(f"key_part({column})" for column in columns)
    key, source = (f"concat_ws(chr(31), {parts})", "nameable") if with_suspects else ("route_id", "classified")
    # Routes that are capped by design stay out of any group that they would share with others.
    is_mixed = BY_ROUTE[0] not in by and any(kind.route_id not in logs.dataset.capped_by_design for kind in logs.kinds)
    statement = (
        f"select {key} as group_key, kind, epoch_us(timestamp) // 3600000000 as hour, output_units, is_probe, "
        f"if(action_scope is null, null, hash(action_scope)) as action_hash{', suspected' if with_suspects else ''} "
        f"from {source}($scope) where in_scope{' and not is_by_design' * is_mixed}"
    )
    return logs.dataset.library.keep(statement, scope=logs.dataset.bound(logs.scope), **values)


def _burstiness(series: Arrays) -> float:
    offsets = series["hour"] - series["hour"][0]
    return burstiness(np.bincount(offsets, series["total"]), np.bincount(offsets, series["truncated"]))


def _group(by: Sequence[Dimension], counted: Row, spread: float, unread: dict[str | None, float]) -> Group:
    causes, weighted = Counter[str](), defaultdict[str, float](float)
    for cause, weight, count in zip(counted["causes"], counted["weights"], counted["counts"], strict=True):
        causes[cause] += count
        weighted[cause] += weight * count
    parts = [counted["group_key"]] if len(by) == 1 else counted["group_key"].split(_APART)
    values = [None if part == _NOTHING else part for part in parts]
    generations = sum(causes[cause] for cause in GENERATED)
    truncated = sum(causes[cause] for cause in CAUSES_OF["incomplete_limit"])
    total, hit, unknown = (
        sum(weighted[cause] for cause in own) for own in (GENERATED, CAUSES_OF["incomplete_limit"], UNKNOWN)
    )
    rate, size = hit / max(total, 1), generations if total == generations else _effective_size(counted)
    lost = unread.get(values[0], 0) if tuple(by) == BY_ROUTE else max(unread.values())
    is_lower_bound = unknown / max(total, 1) + lost > LOWER_BOUND_ABOVE or counted["hides_truncations"]
    low, high = wilson(rate * size, size, spread) if counted["can_judge"] else (None, None)
    return Group(
        names={dimension.name: value for dimension, value in zip(by, values, strict=True)},
        group=" / ".join(value or "(none)" for value in values),
        records=causes.total(),
        generations=generations,
        truncated=truncated,
        interrupted=sum(causes[cause] for cause in INTERRUPTED),
        no_reason=causes["not_logged"],
        causes={cause: causes[cause] for cause in CAUSES if causes[cause]},
        rate=rate if counted["can_judge"] else None,
        rate_low=low,
        rate_high=None if is_lower_bound else high,
        rate_is_lower_bound=is_lower_bound,
        traffic=Count(round(hit), round(total)),
        mix={state: round(sum(weighted[cause] for cause in own)) for state, own in CAUSES_OF.items()},
        share_without_reason=weighted["not_logged"] / max(total, 1),
    )


def _effective_size(counted: Row) -> float:
    causes, weights, counts = (np.array(counted[key]) for key in ("causes", "weights", "counts"))
    own = np.isin(causes, GENERATED)
    return effective_size(weights[own], counts[own], np.isin(causes[own], CAUSES_OF["incomplete_limit"]))


def _details(
    logs: ScopedLogs, groups: dict[str, Group], series: Arrays, hours: str, grouped: str | None
) -> dict[str, Row]:
    """The fields of each group beyond its counts and its rate."""
    keys = list(groups)
    details: dict[str, Row] = {key: {} for key in keys}
    for index, trend in _trends(series).items():
        details[keys[index]]["trend"] = trend
    for index, own in runs(series, "group_index"):
        details[keys[index]]["may_have_changed"] = _may_have_changed(own)
    source = {"grouped": grouped} if grouped else {}
    lengths = logs.arrays("counted_lengths" if grouped else "tallied_lengths", **source, hours=hours)
    for index, tally in runs(lengths, "group_index"):
        p50, p95, p99 = weighted_quantiles(tally["length"], tally["records"], [0.5, 0.95, 0.99])
        details[keys[index]] |= {"output_p50": p50, "output_p95": p95, "output_p99": p99}
        details[keys[index]] |= {"suspected": 0, "probes": int(tally["probes"].sum())}
    if any(list(group.names) != ["route_id"] for group in groups.values()):
        for row in logs.rows("counted_suspects", grouped=grouped):
            details[row["group_key"]]["suspected"] = row["suspected"]
    if not logs.dataset.counts_actions:
        return details
    if logs.scope.models and not grouped:  # the tally of actions knows no models
        source = {"grouped": _grouped(logs, BY_ROUTE, with_suspects=False)}
    for row in logs.rows("counted_actions" if source else "tallied_actions", **source):
        key, truncated = row.pop("group_key"), row["actions_truncated"]
        is_unknown = groups[key].rate is None or groups[key].traffic.calls != groups[key].generations  # or sampled
        details[key] |= row | {"action_rate": None if is_unknown else truncated / row["actions"]}
    return details


def _may_have_changed(hours: Arrays) -> bool:
    """Whether the rates before and after any hour differ beyond chance, and by enough to matter."""
    k, n = hours["truncated"].cumsum(), hours["reasoned"].cumsum()
    clear = np.flatnonzero(np.abs(rise(k, n, k[-1] - k, n[-1] - n)) >= SURE)
    return any(is_material(k[i] / n[i], (k[-1] - k[i]) / (n[-1] - n[i])) for i in clear)


def _trends(hours: Arrays) -> dict[int, list[float | None]]:
    """Every trend covers the same span, so that they line up."""
    if not len(hours["hour"]):
        return {}
    order = np.argsort(hours["hour"])
    first, last = usual_span(hours["hour"][order], hours["total"][order])
    points = min(TREND_POINTS, last - first + 1)
    trends = {}
    for index, series in runs(hours, "group_index"):
        place = (np.clip(series["hour"], first, last) - first) * points // (last - first + 1)
        total, hit, reasoned = (np.bincount(place, series[name], points) for name in ("total", "truncated", "reasoned"))
        trends[index] = [float(k / n) if known else None for n, k, known in zip(total, hit, reasoned, strict=True)]
    return trends


def newest_in_scope(logs: ScopedLogs) -> datetime | None:
    if logs.scope.by_name_only or logs.end.newest is None:
        return logs.end.newest
    newest: datetime | None = logs.rows("newest_in_scope", latest=logs.end.newest)[0]["newest"]
    return newest
