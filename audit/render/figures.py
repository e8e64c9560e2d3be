"""The part of a page that goes route by route: an index, and each route's charts with their keys and values."""

from collections.abc import Iterator, Sequence
from html import escape
from zoneinfo import ZoneInfo

from audit.core.charts import OnsetMark, RateSeries, RouteChart
from audit.core.phrases import counted, percent
from audit.core.times import DAY, HOUR
from audit.render.cells import printable, state_word
from audit.render.names import event_word, slice_words
from audit.render.svg import is_clipped, length_chart, point_time, point_values, rate_chart

_FEWEST_OPEN, _MOST_OPEN, _OPEN_INDEX = 4, 8, 30
_ENDING_WORDS = {
    "suspected": "suspected truncations",
    "interrupted": "interrupted",
    "continuation_required": "tool calls or pauses",
    "policy_terminal": "refused or filtered",
    "unknown": "of unknown ending",
}
_SPANS = {
    60: "minute",
    300: "five minutes",
    900: "quarter of an hour",
    HOUR: "hour",
    3 * HOUR: "three hours",
    DAY: "day",
    7 * DAY: "week",
    28 * DAY: "four weeks",
}
# One pattern for the whole page: truncations are hatched, so that they need no colour.
_HATCH = (
    '<svg width="0" height="0" aria-hidden="true"><pattern id="hatch" '
    'width="4" height="4" patternUnits="userSpaceOnUse"'
    ' patternTransform="rotate(45)"><rect width="4" height="4" class="hatch-ground"/>'
    '<rect width="1.5" height="4" class="hatch-line"/></pattern></svg>'
)


def plain(text: str) -> str:
    return escape(printable(text))


def linked(route: str, anchors: dict[str, str]) -> str:
    return f'<a href="#{anchors[route]}">{plain(route)}</a>' if route in anchors else plain(route)


def route_figures(charts: Sequence[RouteChart], anchors: dict[str, str], zone: ZoneInfo) -> Iterator[str]:
    if not charts:
        return
    yield f"<section><h2>Route by route</h2>{_HATCH}"
    visible = min(max(sum(chart.stands_out for chart in charts), _FEWEST_OPEN), _MOST_OPEN)
    if len(charts) > visible:
        links = " ".join(linked(route, anchors) for route in sorted(anchors, key=str.casefold))
        state = " open" if len(charts) <= _OPEN_INDEX else ""
        yield f'<details class="aid"{state}><summary>Index of {len(charts):,} routes</summary>'
        yield f"<nav>{links}</nav></details>"
    drawn = [_route(chart, anchors[chart.route_id], zone) for chart in charts]
    yield from drawn[:visible]
    if rest := drawn[visible:]:
        yield f"<details><summary>{counted(len(rest), 'more route')}</summary>"
        yield from (*rest, "</details>")
    yield "</section>"


def _route(chart: RouteChart, anchor: str, zone: ZoneInfo) -> str:
    figures = [_rate_figure(chart, series, zone) for series in chart.series]
    if chart.lengths:
        key = legend(
            ("finished", "finished"),
            ("truncated", "truncated or suspected"),
            *([("onset", "output cap")] if chart.caps else []),
        )
        caption = f"<b>Lengths of responses</b>{' in this period' if chart.reviewed else ''}"
        figures.append(f"<figure><figcaption>{caption}</figcaption>{length_chart(chart)}{key}</figure>")
    ranked, total = sorted(chart.endings.items(), key=lambda item: -item[1]), sum(chart.endings.values())
    bar = "".join(f'<span class="{ending}" style="flex:{count}"></span>' for ending, count in ranked)
    shares = [
        (ending, f"{percent(count / total)} {_ENDING_WORDS.get(ending) or state_word(ending)}")
        for ending, count in ranked
    ]
    lead = f"<b>{counted(total, 'response')}{' in this period' if chart.reviewed else ''}</b> "
    failed = f" <span>{counted(chart.failed, 'call')} failed</span>" if chart.failed else ""
    return (
        f'<article id="{anchor}"><h3>{plain(chart.route_id)}</h3><div class="states">{bar}</div>'
        f'{legend(*shares, before=lead, after=failed)}<div class="figures">{"".join(figures)}</div></article>'
    )


def _rate_figure(chart: RouteChart, series: RateSeries, zone: ZoneInfo) -> str:
    signs = [
        ("rate", "rate", True),
        ("range", "95% range", any(point.events for point in series.points)),
        ("volume", "number of responses", True),
        ("onset-range", "when it may have started", series.onsets),
        ("off-scale", "above the scale", is_clipped(series, chart.reviewed)),
        ("onset", "start of a rise", series.onsets),
        ("reviewed", "this period", chart.reviewed),
    ]
    key = legend(*((sign, words) for sign, words, is_drawn in signs if is_drawn))
    rows = "".join(
        "<tr>" + "".join(f"<td>{text}</td>" for text in (point_time(point, zone), *point_values(point))) + "</tr>"
        for point in reversed(series.points)
        if point.responses or point.unlogged
    )
    head = "".join(f"<th>{heading}</th>" for heading in ("When", "Rate", "Responses", "95% range"))
    return (
        f"<figure><figcaption><b>Share of responses {event_word(series.metric)}</b>, "
        f"for each {_SPANS[series.width]}</figcaption>"
        f"{rate_chart(series, chart.reviewed, zone)}{key}"
        + "".join(f'<p class="legend">{plain(_mark_words(mark, zone))}</p>' for mark in series.onsets)
        + '<details class="aid"><summary>The values</summary>'
        f'<table class="values"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></details></figure>'
    )


def _mark_words(mark: OnsetMark, zone: ZoneInfo) -> str:
    when = " to ".join(f"{moment.astimezone(zone):%a %d %b %H:%M}" for moment in (mark.moment, mark.ended) if moment)
    later = f" since {mark.rate_since.astimezone(zone):%a %d %b %H:%M}" if mark.rate_since > mark.moment else ""
    who = f", only for {slice_words(mark.where)}" if mark.where else ""
    return (
        f"{'Incident' if mark.is_serious else 'Small rise'} {'from' if mark.ended else 'since'} {when}{who}: "
        f"{percent(mark.rate)}{later}, against {percent(mark.rate_before)} before."
        + (" The line is for the whole route." if who else "")
    )


def legend(*signs: tuple[str, str], before: str = "", after: str = "") -> str:
    items = " ".join(f'<span><i class="{sign}"></i>{words}</span>' for sign, words in signs)
    return f'<p class="legend">{before}{items}{after}</p>'
