"""Two sides of a route, such as two models, compared like for like."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from audit.core.counts import is_material
from audit.core.errors import AuditError
from audit.core.phrases import counted
from audit.core.times import DAY, HOUR
from audit.detection.calls.arrays import Calls, Numbers, joined
from audit.detection.calls.fetch import strata_of
from audit.detection.calls.metrics import TRUNCATED
from audit.detection.caps.remedies import sizing_of
from audit.detection.incidents.analysis import Analysis, analyse
from audit.detection.incidents.causes import Remedy
from audit.detection.incidents.timeline import RELABELLED, Step
from audit.stats.arrays import dense
from audit.stats.intervals import burstiness, wilson
from audit.stats.ratios import Estimate, ratio_interval, standardised
from audit.store.filters import parse_conditions
from audit.store.scope import Dimension
from audit.store.scoped import ScopedLogs

WORSE, BETTER, SAME, UNSURE = ANSWERS = "worse", "better", "same", "too little data"
TIMES = ("day", "hour", "week")
_ALIKE_RATIO, _ALIKE_GAP = 1.25, 0.001
_DRIFT = 1.5  # real routes differ by about this much from one week to the next
_MOST_UNKNOWN = 0.2


@dataclass(frozen=True)
class Comparison:
    route_id: Annotated[str, "The new side's route."]
    answer: Annotated[str, "`worse`, `better`, `same` or `too little data`."] = UNSURE
    overlapped: Annotated[bool, "Whether both sides ran at the same time."] = False
    rate_old: Annotated[float | None, "The old side's rate, with suspected truncations, on both sides' traffic."] = None
    rate_new: Annotated[float | None, "The new side's, on the same mix."] = None
    ratio: Annotated[float | None, "New over old; null if the old side has no truncation."] = None
    ratio_low: Annotated[float | None, "The low end of its 95% interval."] = None
    ratio_high: Annotated[float | None, "The high end; null if there is none."] = None
    cuts_per_day: Annotated[float | None, "The truncations a day if the new side took the traffic of both."] = None
    cuts_per_day_old: Annotated[float | None, "The same for the old side."] = None
    obstacle: str | None = None  # no_old_side, unknown_reasons or nothing_shared
    sizes: tuple[int, int] = (0, 0)  # the responses that were compared
    covered: float = 1.0  # their share of both sides' traffic
    took_turns: bool = False
    steps: tuple[Step, ...] = ()  # changes on the route that did not come with the new side
    remedy: Remedy = field(default=Remedy("too_few"))  # for the new side's traffic


def _route_by_route(
    analysis: Analysis, sides: Sequence[ScopedLogs], within: Sequence[Dimension], *, across_routes: bool
) -> Iterator[Comparison]:
    old, new = (strata_of(side, within, TIMES) for side in sides)
    routes = [calls.counted(TRUNCATED) for calls in analysis.current_routes.values()]
    olds, news = (
        {
            calls.route_id: own
            for calls in routes
            if len(own := calls.take(np.isin(calls.row_ids, side["row_id"], kind="table")))
        }
        for side in (old, new)
    )
    keys = {
        name: np.zeros(max(old["row_id"].max(), new["row_id"].max()) + 1, np.uint64) for name in ("stratum", "lasting")
    }
    for name, by_row in keys.items():
        by_row[old["row_id"]], by_row[new["row_id"]] = old[name], new[name]
    for route, calls in news.items():
        before = joined(list(olds.values())) if across_routes and olds else olds.get(route)
        steps = [step for step in analysis.steps if step.route_id == route and step.material]
        yield _compared(before, calls, keys, steps) if before else Comparison(route, obstacle="no_old_side")


def _compared(old: Calls, new: Calls, keys: dict[str, Numbers], steps: Sequence[Step], kept: float = 1) -> Comparison:
    """``kept`` is the share of both sides' calls that these are."""
    row = Comparison(new.route_id)
    blind = [(int((~side.is_known).sum()), len(side)) for side in (old, new)]
    if any(unknown > _MOST_UNKNOWN * size for unknown, size in blind):
        return replace(row, obstacle="unknown_reasons")
    old, new = (side.take(side.is_known & ((side.seconds > 0) | (np.median(side.seconds) == 0))) for side in (old, new))
    hours, is_timed = _shared_hours(old, new), bool(old.seconds[0] and new.seconds[0])
    if hours is None:
        earlier = [
            step
            for step in steps
            if old.seconds[0] < step.change.onset.best
            and step.change.onset.latest < min(old.seconds[-1], new.seconds[0])
        ]
        later = [
            step
            for step in steps
            if max(new.seconds[0], old.seconds[-1]) < step.change.onset.earliest < new.seconds[-1]
        ]
        since = max((step.change.onset.best for step in earlier if step.explanation != RELABELLED), default=0)
        sides, row = [old.take(old.seconds >= since), new], replace(row, took_turns=is_timed, steps=(*earlier, *later))
    else:
        sides = [side.take(np.isin(side.seconds // HOUR, hours)) for side in (old, new)]
    strata = [keys["lasting" if hours is None else "stratum"][side.row_ids] for side in sides]
    if not len(common := np.intersect1d(strata[0], strata[1])):
        # A tenant that was moved as a whole can still be set against its own past.
        lasting = [keys["lasting"][side.row_ids] for side in (old, new)]
        moved = [
            side.take(np.isin(own, np.intersect1d(lasting[0], lasting[1])))
            for side, own in zip((old, new), lasting, strict=True)
        ]
        share = sum(map(len, moved)) / (len(old) + len(new))
        if 0 < share < 1:
            return _compared(moved[0], moved[1], keys, steps, share)
        return replace(row, obstacle="nothing_shared")
    k, n = (
        [
            dense(np.searchsorted(common, own[shared := np.isin(own, common)]), flags[shared], len(common))
            for own, flags in zip(strata, both, strict=True)
        ]
        for both in ([side.events for side in sides], [side.members(()) for side in sides])
    )
    traffic = n[0] + n[1]
    before, after = (standardised(k[i], n[i], traffic / traffic.sum(), _burstiness(sides[i])) for i in (0, 1))
    drift, covered = _DRIFT if row.took_turns else 1, kept * float(traffic.sum() / sum(map(len, sides)))
    answer, (low, high) = _answer(before, after, drift, covered), ratio_interval(after, before, drift)
    # The reasons that only one side loses may be those of its truncations, so the answer must hold either way.
    lost = [max(wilson(*blind[i])[0] - wilson(*blind[1 - i])[1], 0) for i in (0, 1)]
    if answer not in (UNSURE, _answer(before.raised(lost[0]), after.raised(lost[1]), drift, covered)):
        answer, row = UNSURE, replace(row, obstacle="unknown_reasons")
    start, stop = max(old.seconds[0], new.seconds[0]), new.seconds[-1] + 1
    daily = (
        sum(side.weights[side.span(start, stop)].sum() for side in (old, new)) * DAY / (stop - start)
        if is_timed and stop - start > DAY / 2
        else None
    )
    return replace(
        row,
        answer=answer,
        overlapped=hours is not None,
        rate_old=before.rate,
        rate_new=after.rate,
        ratio=after.rate / before.rate if before.rate else None,
        ratio_low=low,
        ratio_high=high if high < math.inf else None,
        cuts_per_day=daily and float(after.rate * daily),
        cuts_per_day_old=daily and float(before.rate * daily),
        sizes=(int(n[0].sum()), int(n[1].sum())),
        covered=covered,
    )


def _shared_hours(old: Calls, new: Calls) -> Numbers | None:
    """The hours in which both sides ran, or None if they took turns."""
    start, stop = max(old.seconds[0], new.seconds[0]), min(old.seconds[-1], new.seconds[-1])
    if stop - start < HOUR / 4:
        return None
    few, many = sorted(
        (side.seconds[side.span(start // HOUR * HOUR, (stop // HOUR + 1) * HOUR)] // HOUR for side in (old, new)),
        key=len,
    )
    expected = 1 - math.exp(-len(many) * HOUR / (stop - start))  # on a quiet route, an hour can lack one side by chance
    if np.isin(few, many).sum() < max(0.3 * expected * len(few), min(30, 0.1 * min(len(old), len(new)))):
        return None
    return np.intersect1d(few, many) if expected >= 0.8 else np.union1d(few, many)


def _burstiness(side: Calls) -> float:
    _, place = np.unique(side.seconds // HOUR, return_inverse=True)
    return burstiness(np.bincount(place), dense(place, side.events))


def _answer(old: Estimate, new: Estimate, drift: float, covered: float) -> str:
    low, high = ratio_interval(new, old, drift)
    if is_material(old.rate, new.rate) and low > 1:
        return WORSE
    if covered < 0.5:  # nothing is known of most of the traffic
        return UNSURE
    if is_material(old.rate, new.rate) and high < 1:
        return BETTER
    is_close = max(new.high - old.low, old.high - new.low) <= _ALIKE_GAP
    return SAME if is_close or (low >= 1 / _ALIKE_RATIO and high <= _ALIKE_RATIO) else UNSURE


def compare(
    logs: ScopedLogs, old: Sequence[str], new: Sequence[str], within: Sequence[str] | None
) -> tuple[list[Comparison], list[Dimension]]:
    """Each route's, the worst first; and the dimensions within which the sides were compared."""
    conditions = [parse_conditions(logs, option, texts) for option, texts in (("--old", old), ("--new", new))]
    if not all(conditions):
        raise AuditError("compare needs both sides, as in --old model=gpt-4o --new model=gpt-5")
    sides = [logs.within(conditions=(*logs.scope.conditions, *own)) for own in conditions]
    if shared := sides[0].within(conditions=(*sides[0].scope.conditions, *conditions[1])).size:
        raise AuditError(f"--old and --new both select {counted(shared, 'record')}; each must be on one side only")
    for option, texts, side in zip(("--old", "--new"), (old, new), sides, strict=True):
        if not side.size:
            name = texts[0].partition("=")[0].removesuffix("!")
            raise AuditError(
                f"{option} {' '.join(texts)} selects no record; `audit baseline --by {name}` lists the values"
            )
    if within is None:
        within = ["tenant", "day"] if "tenant" in logs.dataset.labels else ["day"]
    split_by = {condition.dimension for own in conditions for condition in own}
    named = [logs.dimension("--within", name) for text in within for name in text.split(",") if name != "route"]
    strata = [dimension for dimension in named if dimension not in split_by]
    olds, news = ({kind.route_id for kind in side.kinds} for side in sides)
    is_by_route = Dimension("route_id") in split_by or all(kind.logged.route_is_model for kind in sides[1].kinds)
    analysis, of_new = analyse(logs), analyse(sides[1])
    measured = _route_by_route(analysis, sides, strata, across_routes=is_by_route and not olds & news)
    rows = []
    for item in measured:
        name = next(name for name in analysis.names_of(item.route_id) if name in of_new.routes)
        rows.append(replace(item, remedy=sizing_of(of_new, name).remedy))
    return sorted(rows, key=lambda item: (ANSWERS.index(item.answer), -(item.cuts_per_day or 0), item.route_id)), strata
