"""A report as Markdown, for a ticket or a CI summary."""

import re
from collections.abc import Iterator
from typing import TextIO

from audit.core.findings import Finding
from audit.render.cells import NOTHING, NUMERIC_STYLES, printable
from audit.render.content import Content
from audit.render.outline import BADGES, Shown, View, account, findings_of, sentence, shown_sections

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=.)|(?<=www)\.|:(?=//)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def write_markdown(report: Content, view: View, out: TextIO) -> None:
    out.writelines(f"{line}\n" for line in _lines(report, view))


def _lines(report: Content, view: View) -> Iterator[str]:
    yield from (f"## audit {report.command}", "", f"**{_text(printable(report.verdict))}**")
    yield from _findings("Needs attention", "1.", findings_of(report, "alert", view))
    for shown in shown_sections(report, view):
        if shown.section.title:
            yield from ("", f"### {_text(printable(shown.section.title))}")
        yield ""
        layout = shown.section.layout
        yield from _block(shown.cells[0]) if layout == "code" else _cards(shown) if layout == "cards" else _table(shown)
        if shown.more:
            yield from ("", shown.more)
    yield from _findings("Data quality", "-", findings_of(report, "warning", view))
    yield from _findings("Notes", "-", findings_of(report, "note", view))
    if report.footnote:
        yield from ("", _text(report.footnote))
    if read := account(report.coverage):
        yield from ("", read)
    if report.next_command:
        yield from ("", f"Next: {_code(report.next_command)}")


def _findings(title: str, bullet: str, findings: list[Finding]) -> Iterator[str]:
    if findings:
        yield from ("", f"### {title}", "")
    for finding in findings:
        owner = f" Owner: {_text(printable(finding.owner))}." if finding.owner else ""
        command = f" Next: {_code(finding.next_command)}" if finding.next_command else ""
        yield f"{bullet} {_text(sentence(finding)).removesuffix('.')}.{owner}{command}"


def _table(shown: Shown) -> Iterator[str]:
    columns = shown.section.columns
    yield "| " + " | ".join(_text(printable(column.heading)) for column in columns) + " |"
    yield "|" + "|".join("--:" if column.style in NUMERIC_STYLES else "---" for column in columns) + "|"
    for cells in shown.cells:
        yield "| " + " | ".join(_text(text or NOTHING) for text in cells) + " |"


def _cards(shown: Shown) -> Iterator[str]:
    for row, (first, *rest) in zip(shown.rows, shown.cells, strict=True):
        badge = f"{BADGES[row['badge']]} " if row.get("badge") else ""
        yield f"- **{badge}{_text(first.strip() or NOTHING)}**"
        for column, text in zip(shown.section.columns[1:], rest, strict=True):
            if text and column.style == "toml":
                yield from (f"  - {column.heading}:", "", *(f"    {line}" for line in _block(text.split("\n"))), "")
            elif "\n" in text:
                yield from (f"  - {column.heading}:", *(f"    - {_text(line)}" for line in text.split("\n")))
            elif text:
                yield f"  - {column.heading}: {_code(text) if column.style == 'command' else _text(text)}"


def _block(lines: list[str]) -> Iterator[str]:
    fence = "``" + _ticks("".join(lines))
    yield from (f"{fence}toml", *lines, fence)


def _text(text: str) -> str:
    """No markup, link, image or mention can come out of this."""
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES).replace("\n", "; ")


def _code(text: str) -> str:
    if "<" in text:  # some renderers let HTML through even here
        return _text(printable(text))
    ticks = _ticks(text)
    return f"{ticks}{printable(text)}{ticks}" if ticks == "`" else f"{ticks} {printable(text)} {ticks}"


def _ticks(text: str) -> str:
    return "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
