"""Each change measured from its records: the rates on both sides, what moved with it, whether it has ended."""

import math
from collections.abc import Iterator

import numpy as np

from audit.model import Row
from audit.reports.arrays import dense
from audit.reports.explanations import Comparison, explain
from audit.reports.series import Series
from audit.reports.shifts import History, Shift
from audit.store.database import as_json
from audit.store.logs import Logs
from audit.times import DAY, brief, from_epoch

_CHART_POINTS = 40


def is_material(before: float, after: float) -> bool:
    low, high = sorted((before, after))
    return high - low >= 0.05 or (high >= 1.2 * low and high - low >= 0.0005)


def change_rows(logs: Logs, found: list[History]) -> Iterator[Row]:
    for metric in dict.fromkeys(history.metric for history in found if history.shifts):
        shifts = [(history, shift) for history in found if history.metric == metric for shift in history.shifts]
        windows = [
            {"change": i, "route_id": history.series.route_id, **vars(shift)}
            for i, (history, shift) in enumerate(shifts)
        ]
        metric.select(logs)
        logs.database.run("reports/compared", windows=as_json(windows))
        sides = {(row["change"], row["side"]): row for row in logs.database.rows("reports/change_sides")}
        slices: dict[int, dict[str, list[Row]]] = {}
        for row in logs.database.rows("reports/change_slices"):
            slices.setdefault(row["change"], {}).setdefault(row["dimension"], []).append(row)
        by_route: dict[str, list[Row]] = {}
        for i, (history, shift) in enumerate(shifts):
            if (i, "before") in sides and (i, "after") in sides:
                comparison = Comparison(metric, sides[i, "before"], sides[i, "after"], slices[i])
                if comparison.change * shift.direction > 0:
                    row = _row(history.series, shift, comparison, sides.get((i, "ramp"), {"n": 0, "k": 0}))
                    by_route.setdefault(row["route_id"], []).append(row)
        for rows in by_route.values():
            yield from (row | _course(logs, rows, i) for i, row in enumerate(rows))


def _row(series: Series, shift: Shift, comparison: Comparison, ramp: Row) -> Row:
    before, after = comparison.before, comparison.after
    rate_before, rate_after = before["k"] / before["n"], after["k"] / after["n"]
    # Cuts lag a new cap by chance; the first record that asked for it does not.
    new_cap = before["event_cap_first_seen"] or after["event_cap_first_seen"]
    is_lower = (after["event_cap"] or math.inf) < (before["usual_cap"] or 0)
    if not is_lower or (new_cap or 0) < max(shift.earliest - DAY, (shift.since + shift.earliest) / 2):
        new_cap = None
    points = min(_CHART_POINTS, len(series.n))
    place = np.arange(len(series.n)) * points // len(series.n)
    unlogged = [
        series.unlogged[max(series.index(start), 0) : series.index(stop - 1) + 1].sum()
        for start, stop in ((shift.since, shift.onset - series.width), (shift.settled, shift.until))
    ]
    # If the rise vanishes once reasonless records are counted, healthy endings just stopped being logged.
    among_all = before["k"] / (before["n"] + unlogged[0]), after["k"] / (after["n"] + unlogged[1])
    reasons_lost = unlogged[1] > 0.1 * after["n"] and among_all[1] < 1.2 * among_all[0] + 0.0005
    return {
        "route_id": series.route_id,
        "metric": comparison.metric.name,
        "direction": "up" if shift.direction > 0 else "down",
        "onset": from_epoch(shift.onset),
        "onset_earliest": from_epoch(shift.earliest),
        "onset_latest": from_epoch(shift.latest),
        "rate_before": rate_before,
        "rate_after": rate_after,
        **explain(comparison),
        "cap_changed_at": from_epoch(new_cap) if new_cap and shift.direction > 0 else None,
        "excess": round(after["k"] + ramp["k"] - rate_before * (after["n"] + ramp["n"])),
        "gradual": shift.settled > shift.onset,
        "_settled": from_epoch(shift.settled),
        "recent": shift.recent,
        "material": is_material(rate_before, rate_after),
        "_reasons_lost": bool(shift.direction > 0 and reasons_lost and comparison.metric.events != ("not_logged",)),
        "_headline": f"{series.route_id}: {comparison.metric.name} {'rose' if shift.direction > 0 else 'fell'}",
        "_trend": [
            float(k / n) if n else None for n, k in zip(dense(place, series.n), dense(place, series.k), strict=True)
        ],
    }


def _course(logs: Logs, rows: list[Row], i: int) -> Row:
    """Whether a change still holds, given the route's others in order of time."""
    row = rows[i]
    sign = 1 if row["direction"] == "up" else -1
    # It has ended once the rate is back, or at least four fifths of the way there.
    back = row["rate_before"] + 0.2 * (row["rate_after"] - row["rate_before"])
    ended = next((later["onset"] for later in rows[i + 1 :] if sign * (later["rate_after"] - back) <= 0), None)
    earlier = rows[i - 1] if i else None
    restores = (
        bool(earlier and earlier["direction"] != row["direction"])
        and earlier is not None
        and (
            sign * (row["rate_after"] - earlier["rate_before"]) <= 0
            or not is_material(row["rate_after"], earlier["rate_before"])
        )
    )
    # After an incident the rate falls back; a second incident then restores nothing.
    restores = restores and not (i > 1 and sign > 0 and rows[i - 2]["direction"] == "up")
    extra = f"{abs(row['excess']):,} {'more' if sign > 0 else 'fewer'} than the old rate predicts"
    if restores:
        status = "back towards the earlier rate"
    elif ended:
        status = f"ended {brief(ended, logs.context.zone)}; {extra}"
    else:
        status = f"still going on{' in the last two hours' if row['recent'] else ''}; {extra}"
    return {"ongoing": ended is None, "ended": ended, "_restores": restores, "_status": status}
