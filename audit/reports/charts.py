"""The numbers behind each route's charts on a page."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from audit.model import Finding, OnsetMark, RatePoint, RouteChart
from audit.reports.changes.series import DEFAULT_METRICS, Metric, Timeline, hourly_series, suitably_bucketed
from audit.reports.findings import ranked
from audit.reports.incidents.measure import Incident
from audit.stats.arrays import dense, runs, weighted_quantiles
from audit.stats.intervals import burstiness, wilson
from audit.store.scoped import ScopedLogs
from audit.times import DAY, HOUR, from_epoch

_MOST_POINTS = 42
_WIDTHS = (60, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 28 * DAY)
_LENGTH_BINS = 40


def route_charts(
    logs: ScopedLogs,
    findings: Sequence[Finding],
    routes: Sequence[str],
    *,
    incidents: Sequence[Incident] = (),
    caps: Mapping[str, int | None] | None = None,
    history: ScopedLogs | None = None,
) -> list[RouteChart]:
    """One chart per route, those with an alert first. The rates are drawn over ``history``, if it is given."""
    alerted = [item.route_id for item in ranked(findings, logs.config) if item.severity == "alert" and item.route_id]
    metrics, history = dict.fromkeys((DEFAULT_METRICS[0], *(item.metric for item in incidents))), history or logs
    series = {
        metric.name: suitably_bucketed(history, metric, hourly_series(history, metric))
        for metric in map(Metric.named, metrics)
    }
    lengths = {logs.dataset.routes[index]: tally for index, tally in runs(logs.arrays("chart_lengths"), "route_index")}
    facts = {row["route_id"]: row for row in logs.rows("chart_facts")}
    charts = []
    for route in dict.fromkeys(name for name in (*alerted, *routes) if name in facts):
        onsets = {
            name: [
                OnsetMark(item.onset, item.onset_earliest, item.onset_latest)
                for item in incidents
                if (item.route_id, item.metric) == (route, name)
            ]
            for name in metrics
        }
        shown = [name for i, name in enumerate(metrics) if route in series[name] and (i == 0 or onsets[name])]
        cap = (caps or {}).get(route, facts[route]["cap"])
        width, bins = 1, []
        if route in lengths:
            tally = lengths[route]
            longest = weighted_quantiles(tally["length"], tally["finished"] + tally["cut"], [0.999])[0]
            width = max(longest, min(cap or 0, 8 * longest)) // (_LENGTH_BINS - 2) + 1
            place = np.minimum(tally["length"] // width, _LENGTH_BINS - 1)
            bins = list(
                zip(*(dense(place, tally[key], _LENGTH_BINS).tolist() for key in ("finished", "cut")), strict=True)
            )
        points = {name: _points(series[name][route], onsets[name]) for name in shown}
        charts.append(RouteChart(route, points, onsets, facts[route]["states"], width, bins, cap))
    return charts


def _points(series: Timeline, onsets: list[OnsetMark]) -> list[RatePoint]:
    # Taken between the changes, which are not noise.
    edges = sorted(max(series.index(onset.moment.timestamp()), 0) for onset in onsets)
    spreads = [burstiness(n, k) for n, k in zip(np.split(series.n, edges), np.split(series.k, edges), strict=True)]
    span = len(series.n) * series.width
    width = next((width for width in _WIDTHS if width >= series.width and span <= width * _MOST_POINTS), _WIDTHS[-1])
    coarse = series.coarser(width)
    points = []
    for i, (n, k) in enumerate(zip(coarse.n.tolist(), coarse.k.tolist(), strict=True)):
        spread = spreads[bisect_right(edges, series.index(coarse.time(i)))]
        low, high = wilson(k, n, spread) if n else (None, None)
        start, end = from_epoch(coarse.time(i)), from_epoch(coarse.time(i + 1))
        points.append(RatePoint(start, end, n + int(coarse.unlogged[i]), k / n if n else None, low, high))
    return points
