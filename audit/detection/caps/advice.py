"""Each route's cap as it stands: its rate, its room, its remedy and what that would cost."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.core.times import DAY, from_epoch
from audit.detection.calls.arrays import Calls, Slice, commonest
from audit.detection.calls.hotspots import hotspot_in
from audit.detection.calls.metrics import TRUNCATED
from audit.detection.caps.remedies import model_limit, sizing_of
from audit.detection.caps.sizing import DEFAULT_TARGET, Sizing
from audit.detection.incidents.analysis import Analysis
from audit.stats.survival import sample_needed

_OTHER_CAPS = (0.5, 0.75, 1, 1.5, 2, 4)
_TREND_DAYS, _FEWEST_A_DAY = (7, 14, 28), 30
_STEADY, _LEAST_GROWTH = 0.93, 1.15  # the correlation of length with time, and its growth over those days
_HORIZON_DAYS = 30


@dataclass(frozen=True)
class RateAtCap:
    cap: Annotated[int, "A cap."]
    rate: Annotated[float | None, "The share that it would truncate; null beyond the longest truncated response."]


@dataclass(frozen=True)
class Growth:
    route_id: str
    cap: int
    per_day: float
    days: int  # for which it has lasted
    target: float
    passes_target: datetime | None  # none if that has happened


@dataclass(frozen=True, kw_only=True)
class CapAdvice:
    route_id: Annotated[str, "The route."]
    cap: Annotated[int | None, "The cap in force; where callers differ, the one behind most truncations."]
    cap_inferred: Annotated[bool, "Whether it was inferred from the lengths."]
    model_limit: Annotated[int | None, "The model's largest output, from `[models]` or the built-in table."]
    context_window: Annotated[int | None, "Its context window, from `[models]` or as the logs show it."]
    generations: Annotated[int, "The responses in scope."]
    cut_rate: Annotated[float | None, "The rate since it last changed, with suspected truncations; null if unknown."]
    misses_target: Annotated[bool, "Whether that is above the target, with 95% confidence."]
    reasoning_share: Annotated[float | None, "The share of output spent on reasoning, if the cap counts that."]
    headroom: Annotated[float | None, "The share of the cap that the 99th percentile leaves unused."]
    rates_at_caps: Annotated[list[RateAtCap], "`cap` and `rate`, for other caps."]
    suggested_cap: Annotated[int | None, "The cap to try; null if a cap is the wrong fix, or with hardly any data."]
    need_low: Annotated[int | None, "The low end of the range of the cap that would just meet the target."]
    need_high: Annotated[int | None, "Its high end. Neither has the margin that `suggested_cap` has."]
    basis: Annotated[str | None, "Where that comes from: `observed`, `previous_cap`, `extrapolated` or `model_limit`."]
    extra_cost_usd_per_day: Annotated[
        float | None, "What the suggested cap would add a day, with no margin; null without costs."
    ]
    sizing: Sizing = field(repr=False)
    extra_output: float  # as a share of today's
    per_day: float | None  # responses
    sample_needed: int  # responses, to confirm the target
    hotspot: tuple[Slice, float, float] | None  # with its share of the truncations, and its own rate


def advise(analysis: Analysis, target: float = DEFAULT_TARGET) -> list[CapAdvice]:
    """Those that miss the target come first, by their rate times their traffic."""
    routes = {name: own for name, calls in analysis.current_routes.items() if len(own := calls.counted(TRUNCATED))}
    prices = {row["route_id"]: row["price"] for row in analysis.logs.rows("output_prices", routes=list(routes))}
    rows = [_advice(analysis, calls, target, prices.get(name)) for name, calls in routes.items()]
    return sorted(
        rows,
        key=lambda row: (not row.misses_target, -(row.cut_rate or 0) * row.generations, row.route_id),
    )


def _advice(analysis: Analysis, calls: Calls, target: float, price: float | None) -> CapAdvice:
    sizing = sizing_of(analysis, calls.route_id, target=target)
    cap, curve, remedy = sizing.cap, sizing.curve, sizing.remedy
    week = calls.seconds[is_recent := calls.seconds > max(calls.seconds[-1] - 7 * DAY, 0)]
    per_day = (
        float(calls.weights[is_recent].sum()) * DAY / float(np.ptp(week))
        if len(week) >= 20 and np.ptp(week) >= DAY / 2
        else None
    )
    headroom, rates, extra, usual = None, [], None, 1.0
    if curve and cap and sizing.rate is not None:
        headroom, usual = (
            max(1 - (curve.smallest_cap(0.01, with_confidence=False) or cap) / cap, 0.0),
            max(curve.mean_length(cap), 1),
        )
        rates = [
            RateAtCap(other, curve.truncation_rate(other))
            for other in sorted({round(cap * x) for x in _OTHER_CAPS} - {0})
        ]
        extra = sizing.share * (curve.mean_length(remedy.cap) - usual) if remedy.cap else None
    now = calls.take(calls.span(analysis.present_since(calls.route_id), np.inf))
    slice = hotspot_in(now) if sizing.misses_target else ()
    inside = now.count(now.members(slice))
    return CapAdvice(
        route_id=calls.route_id,
        cap=cap,
        cap_inferred=sizing.is_inferred,
        model_limit=model_limit(analysis, calls),
        generations=len(calls),
        cut_rate=sizing.rate,
        misses_target=sizing.misses_target,
        reasoning_share=float(calls.reasoning.sum() / max(np.maximum(calls.lengths, calls.reasoning).sum(), 1)) or None,
        headroom=headroom,
        rates_at_caps=rates,
        suggested_cap=remedy.cap,
        need_low=remedy.need[0] if remedy.need else None,
        need_high=remedy.need[1] if remedy.need else None,
        context_window=commonest(calls.windows[-200:]) or None,
        basis=remedy.basis,
        extra_cost_usd_per_day=extra * price * per_day if extra is not None and price and per_day else None,
        sizing=sizing,
        extra_output=(extra or 0) / usual,
        per_day=per_day,
        sample_needed=sample_needed(target),
        hotspot=(slice, inside.events / now.events.sum(), inside.rate) if slice else None,
    )


def growing_routes(analysis: Analysis, target: float = DEFAULT_TARGET) -> list[Growth]:
    """Those with a logged cap that few responses have reached yet."""
    routes = [series.calls for series in analysis.series if series.metric == TRUNCATED]
    near = [
        calls
        for calls in routes
        if calls.events[calls.span(analysis.present_since(calls.route_id), np.inf)].mean() < 10 * target
    ]
    return [found for calls in near if (cap := commonest(calls.caps[-200:])) and (found := _growth(calls, cap, target))]


def _growth(calls: Calls, cap: int, target: float) -> Growth | None:
    """Whether responses have grown day after day, so that the longest will soon reach the cap."""
    newest = calls.seconds[-1]
    edges = np.searchsorted(calls.seconds, newest + 1 - DAY * np.arange(max(_TREND_DAYS) + 7, -1, -1))
    days = [lengths[lengths > 0] for lengths in np.split(calls.lengths, edges)[1:-1]]
    sizes = np.array([np.log(lengths).mean() if len(lengths) >= _FEWEST_A_DAY else np.nan for lengths in days])
    for count in _TREND_DAYS:
        known = np.flatnonzero(~np.isnan(own := sizes[-count:]))
        # A weekly rhythm also rises for days, but it does not pass the week before.
        if (
            len(known) < 0.7 * count
            or np.ptp(own[known]) < np.log(_LEAST_GROWTH)
            or (sizes[:-7][-7:] >= own[known[-1]]).any()
        ):
            continue
        if np.corrcoef(known, own[known])[0, 1] >= _STEADY:
            slope = float(np.polyfit(known, own[known], 1)[0])
            today = np.concatenate([days[i - count] * np.exp(slope * (count - 1 - i)) for i in known])
            left = np.log(cap / np.quantile(today, 1 - target)) / slope
            if left <= _HORIZON_DAYS:
                return Growth(
                    calls.route_id,
                    cap,
                    float(np.expm1(slope)),
                    count,
                    target,
                    from_epoch(newest + left * DAY) if left > 0 else None,
                )
    return None
