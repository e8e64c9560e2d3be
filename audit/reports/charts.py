"""The numbers behind each route's charts on a page."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np

from audit.model import Onset, RatePoint, Report, RouteChart
from audit.reports.arrays import dense, runs, weighted_quantiles
from audit.reports.series import DEFAULT_METRICS, Metric, Series, hourly_series, route_names, suitably_bucketed
from audit.stats.intervals import burstiness, wilson
from audit.store.logs import Logs
from audit.times import DAY, HOUR, from_epoch

_MOST_POINTS = 42
_WIDTHS = (60, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 28 * DAY)
_LENGTH_BINS = 40


def route_charts(logs: Logs, report: Report) -> list[RouteChart]:
    """One chart per route in the report's order, those with a finding first."""
    found = {section.key: section.rows for section in report.sections}
    listed = [row["route_id"] for key in ("routes", "caps", "changes", "unchanged") for row in found.get(key, ())]
    alerted = [finding.route_id for finding in report.findings if finding.severity == "alert" and finding.route_id]
    changes = found.get("changes", ())
    metrics = dict.fromkeys((DEFAULT_METRICS[0], *(row["metric"] for row in changes)))
    series: dict[str, dict[str, Series]] = {}
    with logs.narrowed(replace(logs.scope, since=report.details.get("past_since", logs.scope.since))):
        for metric in map(Metric.named, metrics):
            metric.select(logs)
            series[metric.name] = suitably_bucketed(logs, metric, hourly_series(logs, metric))
    names = route_names(logs)
    lengths = {
        names[index]: tally for index, tally in runs(logs.database.arrays("reports/chart_lengths"), "route_index")
    }
    facts = {row["route_id"]: row for row in logs.database.rows("reports/chart_facts")}
    caps = {row["route_id"]: row["cap"] for row in found.get("caps", ())}
    charts = []
    for route in dict.fromkeys(name for name in (*alerted, *listed) if name in facts):
        onsets = {
            name: [
                Onset(row["onset"], row["onset_earliest"], row["onset_latest"])
                for row in changes
                if (row["route_id"], row["metric"]) == (route, name)
            ]
            for name in metrics
        }
        shown = [name for i, name in enumerate(metrics) if route in series[name] and (i == 0 or onsets[name])]
        cap = caps.get(route, facts[route]["cap"])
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


def _points(series: Series, onsets: list[Onset]) -> list[RatePoint]:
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
