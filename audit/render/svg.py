"""A route's charts as inline SVG. Shape and label carry every meaning; colour only repeats it."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from html import escape
from itertools import groupby
from zoneinfo import ZoneInfo

from audit.model import OnsetMark, RatePoint, RouteChart
from audit.phrases import percent

_WIDTH, _LEFT, _RIGHT = 400, 46, 392
_TOP, _RATE_BASE, _VOLUME_TOP, _BASE, _HEIGHT = 18, 118, 128, 152, 170

Scale = Callable[[float], float]


def rate_chart(name: str, points: Sequence[RatePoint], onsets: Sequence[OnsetMark], zone: ZoneInfo) -> str:
    start, end = points[0].start, points[-1].end
    x = _scale(start.timestamp(), end.timestamp(), _LEFT, _RIGHT)
    peak = max((point.rate or 0 for point in points), default=0)
    usual_high = sorted(point.high or 0 for point in points)[len(points) * 3 // 4]
    top = min(_round_up(max(1.15 * peak, usual_high, 0.001)), 1)
    y = _scale(0, top, _RATE_BASE, _TOP)
    parts, on_top = [*_axis(y, top, percent)], []
    for onset in onsets:
        left, at, right = (x(moment.timestamp()) for moment in (onset.earliest, onset.moment, onset.latest))
        parts.append(_box("onset-range", left - 1, _TOP, right + 1, _RATE_BASE))
        on_top.append(f'<path class="onset" d="M{at:.0f} {_TOP - 4}V{_RATE_BASE}"/>')
    if onsets:
        at = x(onsets[0].moment.timestamp())
        parts.append(_label(at, _TOP - 7, f"{onsets[0].moment.astimezone(zone):%a %d %b %H:%M}", _anchor(at), "strong"))
    for has_rate, run in groupby(points, key=lambda point: point.rate is not None):
        if has_rate:
            stretch = list(run)
            band = (
                _steps(stretch, x, lambda point: y(point.high or 0))
                + _steps(stretch, x, lambda point: y(point.low or 0))[::-1]
            )
            parts.append(f'<polygon class="band" points="{" ".join(band)}"/>')
            parts.append(
                f'<polyline class="rate" points="{" ".join(_steps(stretch, x, lambda point: y(point.rate or 0)))}"/>'
            )
    busiest = max(point.total for point in points)
    volume = _scale(0, busiest or 1, _BASE, _VOLUME_TOP)
    outline = " ".join(_steps(points, x, lambda point: volume(point.total)))
    parts.append(f'<polygon class="volume" points="{_LEFT},{_BASE} {outline} {_RIGHT},{_BASE}"/>')
    parts.append(_label(_LEFT - 4, _VOLUME_TOP + 9, _short(busiest), "end"))
    pattern = "%d %b" if (end - start).days >= 3 else "%a %H:%M"
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        moment: datetime = start + (end - start) * share
        parts.append(_label(x(moment.timestamp()), _HEIGHT - 4, f"{moment.astimezone(zone):{pattern}}", anchor))
    return _svg(f"The {name} rate over time, peaking at {percent(peak)}", parts + on_top)


def length_chart(chart: RouteChart) -> str:
    longest = chart.bin_width * len(chart.lengths)
    x = _scale(0, longest, _LEFT, _RIGHT)
    top = _round_up(max(max(finished + cut for finished, cut in chart.lengths), 2))
    y = _scale(0, top, _BASE, _TOP)
    parts = [*_axis(y, top, _short)]
    for name, height in (("cut", sum), ("finished", lambda counts: counts[0])):
        bars = [
            # A few cuts stay visible beside many finished answers.
            f"M{x(i * chart.bin_width):.1f} "
            f"{_BASE}V{min(y(height(counts)), y(counts[0]) - 3 * (name == 'cut')):.0f}h7.5V{_BASE}z"
            for i, counts in enumerate(chart.lengths)
            if counts[name == "cut"]
        ]
        parts.append(f'<path class="{name}" d="{"".join(bars)}"/>')
    if chart.cap:
        at = x(chart.cap)
        if chart.cap <= longest:
            parts.append(f'<path class="onset" d="M{at:.0f} {_TOP - 4}V{_BASE}"/>')
        parts.append(
            _label(at, _TOP - 7, f"cap {chart.cap:,}{' →' if chart.cap > longest else ''}", _anchor(at), "strong")
        )
    for share, anchor in ((0, "start"), (0.5, "middle"), (1, "end")):
        parts.append(_label(x(longest * share), _HEIGHT - 4, f"{longest * share:,.0f}", anchor))
    return _svg("Output lengths against the cap", parts)


def _svg(description: str, parts: Sequence[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(description)}">{"".join(parts)}</svg>'


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * min(max((value - low) / (high - low), 0), 1)


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)


def _axis(y: Scale, top: float, words: Callable[[float], str]) -> Iterator[str]:
    for value in (0, top / 2, top):
        yield f'<path class="grid" d="M{_LEFT} {y(value):.0f}H{_RIGHT}"/>'
        yield _label(_LEFT - 4, y(value) + 4, words(value).replace(".0%", "%"), "end")


def _steps(points: Sequence[RatePoint], x: Scale, height: Callable[[RatePoint], float]) -> list[str]:
    return [f"{x(edge.timestamp()):.0f},{height(point):.0f}" for point in points for edge in (point.start, point.end)]


def _box(name: str, left: float, top: float, right: float, bottom: float) -> str:
    return f'<path class="{name}" d="M{left:.0f} {top}H{right:.0f}V{bottom}H{left:.0f}z"/>'


def _label(x: float, y: float, text: str, anchor: str, name: str = "tick") -> str:
    return f'<text class="{name}" x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _anchor(x: float) -> str:
    return "end" if x > _RIGHT - 55 else "start" if x < _LEFT + 55 else "middle"


def _short(count: float) -> str:
    return f"{count / 1e6:.3g}M" if count >= 1e6 else f"{count / 1e3:.3g}k" if count >= 1e3 else f"{count:.0f}"
