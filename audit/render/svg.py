"""A route's charts as inline SVG. Shape and label carry every meaning; colour only repeats it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from statistics import median
from zoneinfo import ZoneInfo

from audit.core.charts import Period, RatePoint, RateSeries, RouteChart, local_edges
from audit.core.phrases import counted, percent
from audit.core.times import DAY, HOUR
from audit.render.cells import printable
from audit.render.drawing import (
    BASE,
    HEIGHT,
    LEFT,
    RIGHT,
    TOP,
    WIDTH,
    Scale,
    box,
    flagged,
    linear,
    picture,
    round_values,
    short,
    text_at,
    tick,
    value_axis,
)
from audit.render.names import event_word, slice_words

_RATE_BASE, _VOLUME_TOP = 132, 146
_TIME_STEPS = (60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, *(7 * DAY * 2**i for i in range(13)))
_SPARK_HEIGHTS = {bar: height for height, bar in enumerate("▁▂▃▄▅▆▇█", 1)}


def rate_chart(series: RateSeries, reviewed: Period | None, zone: ZoneInfo) -> str:
    points = series.points
    start, end = points[0].start, points[-1].end
    along = linear(start.timestamp(), end.timestamp(), LEFT, RIGHT)

    def x(moment: datetime) -> float:
        return along(moment.timestamp())

    known = [point for point in points if point.responses]
    peak, levels = max((point.rate for point in known), default=0), _rate_levels(series, reviewed)
    y = linear(0, levels[-1], _RATE_BASE, TOP)
    parts = []
    if reviewed:
        parts.append(box("reviewed", x(reviewed[0]), TOP, x(reviewed[1]), BASE))
    parts += value_axis(y, levels, lambda rate: f"{100 * rate:g}%", "Rate")
    parts += _time_axis(start, end, x, zone)
    parts += _volume(points, x)
    parts += _onsets(series, x, zone)
    parts += _rates(points, x, y, levels[-1])
    if peak:
        parts.append(text_at(RIGHT + 4, y(known[-1].rate) + 4, percent(known[-1].rate), "start", "strong"))
    elif not any(point.events for point in known):
        total = counted(sum(point.responses for point in known), "response")
        words = f"None in {total}" if known else "No response says how it ended"
        parts.append(text_at((LEFT + RIGHT) / 2, (TOP + _RATE_BASE) / 2 - 3, words, "middle", "strong"))
    # The narrowest come last, so that a pointer can reach them.
    for point in sorted(points, key=lambda point: point.start - point.end):
        left, right = x(point.start), x(point.end)
        rate, events, likely = point_values(point)
        hint = f"{point_time(point, zone)}: {rate}, {events}" + (f" (95% range {likely})" if likely else "")
        parts.append(box("hover", min(left, right - 4), TOP, right, BASE, hint))
    return picture(f"The share of responses {event_word(series.metric)} over time, peaking at {percent(peak)}", parts)


def _rate_levels(series: RateSeries, reviewed: Period | None) -> list[float]:
    """Neither an old spike nor one truncation among a few responses may flatten what is going on now."""
    known = [point for point in series.points if point.responses]
    usual = median(point.responses for point in known) if known else 0
    solid = [point for point in known if point.events > 2 or point.responses > usual / 10]
    since = min([mark.moment for mark in series.onsets if not mark.ended] + [*(reviewed or ())], default=None)
    now = max((point.rate for point in solid if since is None or point.end > since), default=0)
    peak = max((point.rate for point in solid), default=0)
    return round_values(min(max(1.2 * (peak if peak <= 3 * now else now), 0.01), 1))


def is_clipped(series: RateSeries, reviewed: Period | None) -> bool:
    top = _rate_levels(series, reviewed)[-1]
    return any(point.rate > top for point in series.points)


def point_time(point: RatePoint, zone: ZoneInfo) -> str:
    start, end = point.start.astimezone(zone), point.end.astimezone(zone)
    last = (point.end - timedelta(microseconds=1)).astimezone(zone)
    if start.time() == end.time() == time():
        return f"{start:%a %d %b}" + (f" to {last:%a %d %b}" if last.date() != start.date() else "")
    if last.date() != start.date():
        return f"{start:%a %d %b %H:%M} to {end:%a %d %b %H:%M}"
    return f"{start:%a %d %b %H:%M} to " + ("24:00" if end.time() == time() else f"{end:%H:%M}")


def point_values(point: RatePoint) -> tuple[str, str, str]:
    """Its rate, its counts and its 95% range."""
    counts = f"{point.events:,} of {point.responses:,}" + (
        f", and {point.unlogged:,} with no reason" if point.unlogged else ""
    )
    if not point.responses:
        return "no rate", counts, ""
    return percent(point.rate), counts, f"{percent(point.low)} to {percent(point.high)}"


def length_chart(chart: RouteChart) -> str:
    width, longest = chart.bin_width, chart.bin_width * len(chart.lengths)
    x = linear(0, longest, LEFT, RIGHT)
    levels = round_values(max(*map(sum, chart.lengths), 4))
    y = linear(0, levels[-1], BASE, TOP)
    parts = [*value_axis(y, levels, short, "Responses")]
    for value in round_values(max(longest, 4)):
        if value <= longest:
            parts += tick(x(value), f"{value:,.0f}" if longest < 1e5 else short(value))
    parts.append(text_at((LEFT + RIGHT) / 2, HEIGHT - 4, "Output tokens that count against the cap", "middle"))
    hints = []
    for i, (finished, hit) in enumerate(chart.lengths):
        left, right = x(i * width), x((i + 1) * width) - 0.6
        # A few responses stay visible beside many.
        middle = min(y(finished), BASE - 1) if finished else BASE
        if hit:
            parts.append(box("truncated", left, min(y(finished + hit), middle - 3), right, middle))
        if finished:
            parts.append(box("finished", left, middle, right, BASE))
        if finished or hit:
            span = "or more" if i == len(chart.lengths) - 1 else f"to {(i + 1) * width - 1:,}"
            hint = f"{i * width:,} {span} tokens: {counted(finished + hit, 'response')}, {hit:,} truncated"
            hints.append(box("hover", left, TOP, right, BASE, hint))
    for (name, cap), height in zip(chart.caps.items(), (TOP - 6, TOP - 19), strict=False):
        if cap <= longest:
            parts.append(f'<path class="onset" d="M{x(cap):.1f} {TOP - 3}V{BASE}"/>')
        parts.append(flagged(x(cap), height, f"{name} {cap:,}{' →' if cap > longest else ''}"))
    return picture("The lengths of responses against the cap", parts + hints)


def spark(bars: str) -> str:
    """A trend in block characters as a drawing, which shrinks to fit where text would be clipped."""
    heights = [(i, _SPARK_HEIGHTS[bar]) for i, bar in enumerate(bars) if bar in _SPARK_HEIGHTS]
    path = "".join(f"M{i} 8v-{height}h.85V8z" for i, height in heights)
    return (
        f'<svg class="trend" width="{6 * len(bars)}" viewBox="0 0 {len(bars)} 8" preserveAspectRatio="none" '
        f'role="img" aria-label="The rate over time"><path d="{path}"/></svg>'
    )


def _rates(points: Sequence[RatePoint], x: Callable[[datetime], float], y: Scale, top: float) -> Iterator[str]:
    line, ranges, dots, is_joined = "", "", "", False
    for point in points:
        left, right, height = x(point.start), x(point.end), y(point.rate)
        if point.responses:
            line += (f"V{height:.1f}" if is_joined else f"M{left:.1f} {height:.1f}") + f"H{right:.1f}"
        is_joined = bool(point.responses)
        # Where the rate is zero, a range would be the only thing drawn, and could be mistaken for the rate.
        if point.events:
            middle = (left + right) / 2
            ranges += f"M{middle:.1f} {y(point.low):.1f}V{y(point.high):.1f}"
            dots += f"M{middle:.1f} {height:.1f}h0"
            if point.rate > top:
                yield text_at(middle, TOP + 4, "▲", "middle", "strong")
    for name, path in (("range", ranges), ("rate", line), ("dots", dots)):
        yield f'<path class="{name}" d="{path}"/>'


def _volume(points: Sequence[RatePoint], x: Callable[[datetime], float]) -> Iterator[str]:
    top = round_values(max(4, *(point.responses + point.unlogged for point in points)))[-1]
    y = linear(0, top, BASE, _VOLUME_TOP)
    bars = "".join(
        f"M{x(point.start):.1f} {BASE}V{y(point.responses + point.unlogged):.0f}H{x(point.end) - 0.5:.1f}V{BASE}z"
        for point in points
    )
    yield f'<path class="volume" d="{bars}"/>'
    yield from value_axis(y, (0, top), short, "Count")


def _onsets(series: RateSeries, x: Callable[[datetime], float], zone: ZoneInfo) -> Iterator[str]:
    start = series.points[0].start
    for i, mark in enumerate(series.onsets):
        at = x(mark.moment)
        if mark.moment >= start:
            yield box("onset-range", x(mark.earliest) - 1, TOP, x(mark.latest) + 1, _RATE_BASE)
            yield f'<path class="onset{" lesser" if i else ""}" d="M{at:.1f} {TOP - 3}V{_RATE_BASE}"/>'
        if i == 0:
            words = f"{'← ' if mark.moment < start else ''}began {mark.moment.astimezone(zone):%a %d %b %H:%M}"
            yield flagged(at, TOP - (19 if mark.where else 6), words)
            if mark.where:
                yield flagged(at, TOP - 6, f"only for {printable(slice_words(mark.where))}")


def _time_axis(start: datetime, end: datetime, x: Callable[[datetime], float], zone: ZoneInfo) -> Iterator[str]:
    span = (end - start).total_seconds()
    step = next(step for step in _TIME_STEPS if span <= (5.2 if step < 28 * DAY else 4) * step)
    if 2 * DAY < span <= 70 * DAY:
        days = [x(day) for day in local_edges(start, end, DAY, zone) if start <= day <= end]
        yield f'<path class="axis" d="{"".join(f"M{at:.1f} {BASE}v3" for at in days)}"/>'
    for moment in local_edges(start, end, step, zone):
        if start <= moment <= end:
            local = moment.astimezone(zone)
            pattern = "%H:%M" if local.time() != time() else "%a %d" if step < 7 * DAY else "%d %b"
            yield from tick(x(moment), f"{local:{pattern}}")
    first, last = start.astimezone(zone), (end - timedelta(microseconds=1)).astimezone(zone)
    dates = " to ".join(dict.fromkeys(f"{day:%d %b %Y}" for day in (first, last)))
    yield text_at(WIDTH / 2, HEIGHT - 4, f"{dates}, {zone.key.rpartition('/')[2].replace('_', ' ')} time", "middle")
