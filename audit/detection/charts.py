"""The numbers behind each route's charts on a page."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np

from audit.core.charts import OnsetMark, Period, RatePoint, RateSeries, RouteChart, local_edges
from audit.core.findings import Finding
from audit.core.times import DAY, HOUR, from_epoch
from audit.detection.calls.arrays import Calls, commonest
from audit.detection.calls.metrics import TRUNCATED
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.change_points import bucketed
from audit.detection.incidents.measures import Incident
from audit.endings.states import CAUSES, INTERRUPTED, STATE_OF
from audit.stats.at_cap import falls_short, is_at, is_past
from audit.stats.intervals import burstiness, wilson

# The width of a point, for spans up to each length.
_WIDTHS = (
    (HOUR, 60),
    (4 * HOUR, 300),
    (12 * HOUR, 900),
    (2 * DAY, HOUR),
    (5 * DAY, 3 * HOUR),
    (70 * DAY, DAY),
    (490 * DAY, 7 * DAY),
)
_MOST_BINS = 50
_HISTORY = 28 * DAY


def route_charts(analysis: Analysis, findings: Sequence[Finding], reviewed: Period | None = None) -> list[RouteChart]:
    """One chart per route, those that stand out first. A review's rates also cover the weeks before its period."""
    since = reviewed[0].timestamp() if reviewed else 0
    recent = [item for item in analysis.incidents if item.episode.stop >= since]
    standing_out = [item.route_id for item in recent if item.is_serious] + [
        item.route_id for item in findings if item.severity == "alert"
    ]
    by_rate = sorted(analysis.routes, key=lambda name: -analysis.routes[name].counted(TRUNCATED).events.sum())
    charts, current = [], analysis.current_routes
    for name in dict.fromkeys(
        (*standing_out, *(item.route_id for item in findings if item.severity == "warning"), *by_rate)
    ):
        if name not in current:
            continue
        everything = analysis.routes[name].take(analysis.routes[name].span(since, math.inf))
        if not len(everything):
            continue
        calls, series = everything.counted(TRUNCATED), []
        for own in (own for own in analysis.series if own.calls.route_id == name):
            marks = [item for item in analysis.incidents if item.calls is own.calls]
            if (own.metric == TRUNCATED or marks) and len(
                shown := own.calls.take(own.calls.span(since and since - _HISTORY, math.inf))
            ):
                series.append(_series(analysis, own.metric.name, shown, marks))
        # Beside the chart of another problem, a flat line at zero would make the route look healthy.
        series = [item for item in series if any(point.events for point in item.points)] or series[:1]
        width, bins, caps = _lengths(calls)
        charts.append(
            RouteChart(
                name,
                name in standing_out,
                series,
                reviewed,
                _endings(calls),
                len(everything) - len(calls),
                width,
                bins,
                caps,
            )
        )
    return charts


def _endings(calls: Calls) -> dict[str, int]:
    counts = Counter({"suspected": int(calls.is_unreported.sum())})
    for cause, count in zip(CAUSES, np.bincount(calls.causes[~calls.is_unreported]).tolist(), strict=False):
        counts["interrupted" if cause in INTERRUPTED else STATE_OF[cause]] += count
    return dict(+counts)


def _lengths(calls: Calls) -> tuple[int, list[tuple[int, int]], dict[str, int]]:
    """The width of a bin, the finished and truncated responses in each, and the caps to draw."""
    if not (calls := calls.take(calls.lengths > 0)):
        return 1, [], {}
    hit, now = calls.take(calls.events), commonest(calls.caps[-50:])
    at = commonest(np.where((hit.caps > 0) & ~falls_short(hit.lengths, hit.caps), hit.caps, hit.lengths))
    at = at if len(hit) > 1 and np.mean(is_at(hit.lengths, at)) >= 0.3 and commonest(hit.lengths) else 0
    others = commonest(calls.caps[is_past(calls.lengths, max(at, now))])
    other_name = "some calls' cap" if others in calls.caps[-50:] else "earlier cap"
    caps = {"cap": now, other_name: others} if at in (0, now) else {"truncated at": at, "cap now": now}
    longest = int(np.quantile(calls.lengths, 0.999, method="higher"))
    reach = max([longest, *(cap for cap in caps.values() if cap <= 4 * longest)])
    width = next(step * 10**power for power in range(19) for step in (1, 2, 5) if step * 10**power * _MOST_BINS > reach)
    place = np.minimum(calls.lengths // width, reach // width + 1)
    counts = (
        np.bincount(place[flags], minlength=reach // width + 2).tolist() for flags in (~calls.events, calls.events)
    )
    return width, list(zip(*counts, strict=True)), {name: cap for name, cap in caps.items() if cap}


def _series(analysis: Analysis, name: str, calls: Calls, incidents: Sequence[Incident]) -> RateSeries:
    start, end = from_epoch(calls.seconds[0] // 60 * 60), from_epoch(calls.seconds[-1] // 60 * 60 + 60)
    width = next((width for span, width in _WIDTHS if (end - start).total_seconds() <= span), 28 * DAY)
    onsets = [
        OnsetMark(
            item.onset,
            item.onset_earliest,
            item.onset_latest,
            item.ended,
            item.is_serious,
            item.where,
            item.rate_before,
            item.rate,
            from_epoch(item.shown.since),
        )
        for item in sorted(incidents, key=lambda item: (item.is_serious, item.ongoing, item.onset), reverse=True)
        if (item.ended or end) > start
    ]
    # A point ends where the rate changed: a day's average would hide the height of a rise in its last hours.
    changes = [moment for mark in onsets for moment in (mark.moment, mark.ended) if moment]
    edges = sorted(
        {
            start,
            end,
            *(edge for edge in (*local_edges(start, end, width, analysis.logs.zone), *changes) if start < edge < end),
        }
    )
    is_known = calls.is_known
    spread = burstiness(*bucketed(calls.seconds, calls.events, start.timestamp(), HOUR))

    def point(since: datetime, until: datetime) -> RatePoint:
        span = calls.span(since.timestamp(), until.timestamp())
        k, n = int(calls.events[span].sum()), int(is_known[span].sum())
        return RatePoint(since, until, k, n, span.stop - span.start - n, *wilson(k, n, spread))

    return RateSeries(name, width, [point(*pair) for pair in pairwise(edges)], onsets)
