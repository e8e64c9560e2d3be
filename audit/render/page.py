"""A Report as one self-contained HTML file, with no script and no request."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import TextIO

from audit.model import Column, Finding, Report, RouteChart
from audit.phrases import counted
from audit.render.cells import NOTHING, NUMERIC_STYLES, cell, printable
from audit.render.outline import Shown, View, account, findings_of, shown_sections
from audit.render.svg import length_chart, rate_chart

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_OPEN_ROWS, _OPEN_ITEMS, _OPEN_CHARTS = 15, 8, 6
# One pattern for the whole page: cuts are hatched, so that they need no colour.
_HATCH = (
    '<svg width="0" height="0" aria-hidden="true"><pattern id="hatch" '
    'width="4" height="4" patternUnits="userSpaceOnUse"'
    ' patternTransform="rotate(45)"><rect width="4" height="4" class="hatch-ground"/>'
    '<rect width="1.5" height="4" class="hatch-line"/></pattern></svg>'
)


def write_page(report: Report, view: View, out: TextIO) -> None:
    out.writelines(f"{part}\n" for part in _parts(report, view))


def _parts(report: Report, view: View) -> Iterator[str]:
    style = files("audit.render").joinpath("page.css").read_text(encoding="utf-8")
    headline, _, rest = report.verdict.partition(". ")
    yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    yield f"<title>audit {report.command}</title><style>{style}</style></head><body><main>"
    yield f'<header><p class="kicker">audit {report.command}</p><h1>{_text(headline)}</h1><p>{_text(rest)}</p></header>'
    charts = report.draw_charts()
    anchors = {chart.route_id: f"route-{i}" for i, chart in enumerate(charts)}
    yield from _findings("Needs attention", "alerts", findings_of(report, "alert", view), anchors)
    for i, shown in enumerate(shown_sections(report, view)):
        yield from _section(shown, anchors)
        if i == 0:
            yield from _charts(charts, view, anchors)
    yield from _findings("Data quality", "warnings", findings_of(report, "warning", view), anchors)
    yield from _findings("Notes", "notes", findings_of(report, "note", view), anchors)
    command = f"<p>Next: <code>{_text(report.next_command)}</code></p>" if report.next_command else ""
    yield f"<footer><p>{account(report.coverage)} Times are in {_text(view.zone.key)}.</p>{command}</footer>"
    yield "</main></body></html>"


def _findings(title: str, name: str, findings: list[Finding], anchors: dict[str, str]) -> Iterator[str]:
    items = []
    for finding in findings:
        route = f"<b>{_linked(finding.route_id, anchors)}:</b> " if finding.route_id else ""
        owner = f' <span class="owner">Owner: {_text(finding.owner)}</span>' if finding.owner else ""
        command = f"<code>{_text(finding.next_command)}</code>" if finding.next_command else ""
        items.append(f"<li>{route}{_text(finding.message.removesuffix('.'))}.{owner}{command}</li>")
    if items:
        yield f'<section class="{name}"><h2>{title}</h2>'
        yield from _folded(items, _OPEN_ITEMS, "<ol>", "</ol>", f'<ol start="{_OPEN_ITEMS + 1}">')
        yield "</section>"


def _section(shown: Shown, anchors: dict[str, str]) -> Iterator[str]:
    section = shown.section
    yield "<section>" + (f"<h2>{_text(section.title)}</h2>" if section.title else "")
    if section.layout == "code":
        yield "<pre>" + "\n".join(map(escape, shown.cells[0])) + "</pre>"
    elif section.layout == "cards":
        yield from _folded([_card(shown, cells) for cells in shown.cells], _OPEN_CHARTS, "<div>", "</div>")
    else:
        head = "".join(f'<th class="{_kind(column)}">{_text(column.heading)}</th>' for column in section.columns)
        rows = [
            "<tr>"
            + "".join(_cell(column, text, anchors) for column, text in zip(section.columns, cells, strict=True))
            + "</tr>"
            for cells in shown.cells
        ]
        opening = f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>'
        is_whole = section.show_all or section.batches
        yield from _folded(rows, len(rows) if is_whole else _OPEN_ROWS, opening, "</tbody></table></div>")
    yield (f"<p>{shown.more}</p>" if shown.more else "") + "</section>"


def _folded(items: list[str], visible: int, opening: str, closing: str, reopening: str = "") -> Iterator[str]:
    yield from (opening, *items[:visible], closing)
    if rest := items[visible:]:
        yield f"<details><summary>{len(rest):,} more</summary>"
        yield from (reopening or opening, *rest, closing, "</details>")


def _kind(column: Column) -> str:
    return "number" if column.style in NUMERIC_STYLES else column.style


def _cell(column: Column, text: str, anchors: dict[str, str]) -> str:
    content = (
        _linked(text, anchors)
        if column.key in ("route_id", "group")
        else escape(text or NOTHING * bool(column.heading))
    )
    marked = " marked" if column.style in ("word", "status") and text in ("FAIL", "higher", "COMPLETE") else ""
    return f'<td class="{_kind(column)}{marked}">{content}</td>'


def _card(shown: Shown, cells: list[str]) -> str:
    pairs = "".join(
        f'<dt>{_text(column.heading)}</dt><dd class="{column.style}">{escape(text)}</dd>'
        for column, text in zip(shown.section.columns[1:], cells[1:], strict=True)
        if text
    )
    return f"<article><h3>{escape(cells[0])}</h3><dl>{pairs}</dl></article>"


def _charts(charts: list[RouteChart], view: View, anchors: dict[str, str]) -> Iterator[str]:
    if charts:
        yield f"<section><h2>Route by route</h2>{_HATCH}"
        yield from _folded([_route(chart, view, anchors) for chart in charts], _OPEN_CHARTS, "<div>", "</div>")
        yield "</section>"


def _route(chart: RouteChart, view: View, anchors: dict[str, str]) -> str:
    figures = [
        (
            rate_chart(name, points, chart.onsets[name], view.zone),
            f"<b>{_text(name)}</b> rate with its 95% interval, above the volume",
        )
        for name, points in chart.series.items()
    ]
    if chart.lengths:
        figures.append((length_chart(chart), "<b>Output tokens</b>, with cuts and suspected cuts hatched"))
    drawn = "".join(f"<figure><figcaption>{caption}</figcaption>{svg}</figure>" for svg, caption in figures)
    ranked = sorted(chart.states.items(), key=lambda item: -item[1])
    bar = "".join(f'<span class="{state}" style="flex:{count}"></span>' for state, count in ranked)
    mix = cell(Column("states", "", "mix"), {"states": chart.states}, view.zone)
    return (
        f'<article id="{anchors[chart.route_id]}"><h3>{_text(chart.route_id)}</h3><div class="states">{bar}</div>'
        f'<p class="legend">{counted(sum(chart.states.values()), "record")}: {escape(mix)}</p>'
        f'<div class="figures">{drawn}</div></article>'
    )


def _linked(route: str, anchors: dict[str, str]) -> str:
    return f'<a href="#{anchors[route]}">{_text(route)}</a>' if route in anchors else _text(route)


def _text(text: str) -> str:
    return escape(printable(text))
