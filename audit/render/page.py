"""A report as one self-contained HTML file, with no script and no request."""

from collections.abc import Iterator
from datetime import timedelta
from html import escape
from importlib.resources import files
from typing import TextIO

from audit.core.findings import Finding
from audit.core.rows import Row
from audit.render.cells import NOTHING, NUMERIC_STYLES
from audit.render.content import Column, Content
from audit.render.figures import linked, plain, route_figures
from audit.render.outline import BADGES, Shown, View, account, findings_of, shown_sections
from audit.render.score_figures import task_figures
from audit.render.svg import spark

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_OPEN_ROWS, _OPEN_ITEMS = 15, 8
_INTRODUCTION = (
    "This page is about the responses that a large language model (an LLM, such as ChatGPT) wrote. "
    "A model writes in tokens, which are words or parts of words, and each response may use only so many. "
    "A truncated response hit that limit before it finished. It reads as fluently as a whole one, "
    "so the user may not notice what is missing."
)
_KEY = {
    "Response": "What a model generated for one call. A call that was rejected has none.",
    "Truncated": "The response stopped at a token limit before it finished, and the log says so.",
    "Suspected": "The response stopped right at a limit, but was not logged as truncated.",
    "Interrupted": "The response was cancelled, or its stream broke off.",
    "Token": "A word or a part of one. 1,000 tokens are about 750 words of English.",
    "Cap": "The most tokens that a response may use, often called max_tokens.",
    "Route": "The feature or endpoint that made the call.",
    "Incident": "A rise in a rate that follows a change that someone made, or is far beyond ordinary variation.",
    "95% range": "Where the true rate probably lies. The fewer the responses, the wider it is.",
}


def write_page(report: Content, view: View, out: TextIO) -> None:
    out.writelines(f"{part}\n" for part in _parts(report, view))


def _parts(report: Content, view: View) -> Iterator[str]:
    style = files("audit.render").joinpath("page.css").read_text(encoding="utf-8")
    title = _period_title(report, view)
    headline, _, rest = (title, "", report.verdict) if title else report.verdict.partition(". ")
    yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
    yield f"<title>{title or f'audit {report.command}'}</title><style>{style}</style></head>"
    yield f'<body><main class="{"digest" if report.is_digest else "full"}">'
    yield f'<header><p class="kicker">audit {report.command}</p><h1>{plain(headline)}</h1>'
    yield f'<p class="meaning">{_INTRODUCTION}</p><p>{plain(rest)}</p></header>'
    charts = report.draw_charts()
    anchors = {chart.route_id: f"route-{i}" for i, chart in enumerate(charts)}
    yield from _findings("Needs attention", "alerts", findings_of(report, "alert", view), anchors)
    sections = shown_sections(report, view)
    before_charts = 1 + next((i for i, shown in enumerate(sections) if shown.section.key == "routes"), 0)
    yield from task_figures(report.task_charts)
    for shown in sections[:before_charts]:
        yield from _section(shown, anchors)
    yield from route_figures(charts, anchors, view.zone)
    for shown in sections[before_charts:]:
        yield from _section(shown, anchors)
    yield from _findings("Data quality", "warnings", findings_of(report, "warning", view), anchors)
    yield from _findings("Notes", "notes", findings_of(report, "note", view), anchors)
    terms = "".join(f"<dt>{term}</dt><dd>{meaning}</dd>" for term, meaning in _KEY.items())
    yield f'<section class="key"><h2>Key</h2><dl>{terms}</dl></section>'
    cached = " Charts leave out responses from a cache." if charts else ""
    command = f"<p>Next: <code>{plain(report.next_command)}</code></p>" if report.next_command else ""
    command += f"<p>{plain(report.footnote)}</p>" if report.footnote else ""
    yield f"<footer><p>{account(report.coverage)} Times are in {plain(view.zone.key)}.{cached}</p>{command}</footer>"
    yield "</main></body></html>"


def _period_title(report: Content, view: View) -> str | None:
    if not report.is_digest or not report.details.get("since"):
        return None
    since, until = (report.details[key].astimezone(view.zone) for key in ("since", "until"))
    last = until - timedelta(microseconds=1)
    # The clocks may have changed in the week.
    is_week = abs(until - since - timedelta(weeks=1)) <= timedelta(hours=1)
    first = f"{since.day} {since:%B}" + (f" {since.year}" if since.year != last.year else "")
    days = (f"{first} to " if since.date() != last.date() else "") + f"{last.day} {last:%B %Y}"
    return f"Truncated responses, {'week of ' if is_week else ''}{days}"


def _findings(title: str, name: str, findings: list[Finding], anchors: dict[str, str]) -> Iterator[str]:
    items = []
    for finding in findings:
        route = f"<b>{linked(finding.route_id, anchors)}:</b> " if finding.route_id else ""
        owner = f' <span class="owner">Owner: {plain(finding.owner)}</span>' if finding.owner else ""
        command = f"<code>{plain(finding.next_command)}</code>" if finding.next_command else ""
        items.append(f"<li>{route}{plain(finding.message.removesuffix('.'))}.{owner}{command}</li>")
    if items:
        yield f'<section class="{name}"><h2>{title}</h2>'
        yield from _folded(items, _OPEN_ITEMS, "<ol>", "</ol>", f'<ol start="{_OPEN_ITEMS + 1}">')
        yield "</section>"


def _section(shown: Shown, anchors: dict[str, str]) -> Iterator[str]:
    section = shown.section
    yield "<section>" + (f"<h2>{plain(section.title)}</h2>" if section.title else "")
    if section.layout == "code":
        yield "<pre>" + "\n".join(map(escape, shown.cells[0])) + "</pre>"
    elif section.layout == "cards":
        pairs = zip(shown.rows, shown.cells, strict=True)
        yield from _folded([_card(shown, row, cells, anchors) for row, cells in pairs], _OPEN_ITEMS, "<div>", "</div>")
    else:
        head = "".join(f'<th class="{_kind(column)}">{plain(column.heading)}</th>' for column in section.columns)
        rows = [
            "<tr>"
            + "".join(_cell(column, text, anchors) for column, text in zip(section.columns, cells, strict=True))
            + "</tr>"
            for cells in shown.cells
        ]
        opening = f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>'
        is_whole = section.show_all or section.streamed
        yield from _folded(rows, len(rows) if is_whole else _OPEN_ROWS, opening, "</tbody></table></div>")
    yield (f"<p>{shown.more}</p>" if shown.more else "") + "</section>"


def _folded(items: list[str], visible: int, opening: str, closing: str, reopening: str = "") -> Iterator[str]:
    yield from (opening, *items[:visible], closing)
    if rest := items[visible:]:
        yield f'<details class="rest"><summary>{len(rest):,} more</summary>'
        yield from (reopening or opening, *rest, closing, "</details>")


def _kind(column: Column) -> str:
    return "number" if column.style in NUMERIC_STYLES else column.style


def _content(column: Column, text: str, anchors: dict[str, str]) -> str:
    if column.key in ("route_id", "group"):
        return linked(text, anchors)
    return spark(text) if column.style == "spark" and text else escape(text)


def _cell(column: Column, text: str, anchors: dict[str, str]) -> str:
    """A table cell that carries its column's heading, which a narrow screen shows above it."""
    content = _content(column, text, anchors) or NOTHING * bool(column.heading)
    marked = (
        " marked"
        if column.style in ("word", "status") and text in ("FAIL", "see above", "above usual", "COMPLETE")
        else ""
    )
    return f'<td class="{_kind(column)}{marked}" data-heading="{plain(column.heading)}">{content}</td>'


def _card(shown: Shown, row: Row, cells: list[str], anchors: dict[str, str]) -> str:
    pairs, folded = "", ""
    for column, text in zip(shown.section.columns[1:], cells[1:], strict=True):
        if text and column.style == "toml":
            folded += (
                f'<details class="aid"><summary>{plain(column.heading)}</summary><pre>{escape(text)}</pre></details>'
            )
        elif text:
            pairs += (
                f'<dt>{plain(column.heading)}</dt><dd class="{column.style}">{_content(column, text, anchors)}</dd>'
            )
    anchor, severity = anchors.get(row.get("route_id") or ""), row.get("badge")
    chart = f'<dt>Chart</dt><dd><a href="#{anchor}">{plain(row["route_id"])} over time</a></dd>' if anchor else ""
    badge = f'<span class="badge">{BADGES[severity]}</span> ' if severity else ""
    return (
        "<article "
        f'class="{severity or "card"}"><h3>{badge}{escape(cells[0])}</h3><dl>{pairs}{chart}</dl>{folded}</article>'
    )
