"""A report on a terminal. Everything reaches rich as Text, so nothing in a log is taken for markup."""

from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from audit.core.findings import Finding
from audit.render.cells import NOTHING, NUMERIC_STYLES, printable
from audit.render.content import Content
from audit.render.outline import BADGES, Shown, View, account, findings_of, sentence, shown_sections

_GAP, _LABEL_WIDTH = 2, 7
_COLOURS = {"alert": "bold red", "warning": "bold yellow"}
_NARROWEST_TEXT = 12
_UNBROKEN_STYLES = NUMERIC_STYLES | {"spark", "time", "word", "status"}


def write_terminal(report: Content, view: View, out: TextIO, errors: TextIO) -> None:
    console = Console(file=out, highlight=False, markup=False, emoji=False)
    _print(console, Text(printable(report.verdict), "bold"))
    if alerts := findings_of(report, "alert", view):
        console.print()
    for finding in alerts:
        _finding(console, "ALERT ", "bold red", finding)
    for shown in shown_sections(report, view):
        console.print()
        _section(console, shown)
    warnings, notes = (findings_of(report, severity, view) for severity in ("warning", "note"))
    if report.is_digest and warnings:
        console.print(Text("\nData quality", "bold"))
        for finding in warnings:
            _finding(console, "warning:", "yellow", finding)
    elif warnings:
        out.flush()
        write_warnings(report, view, errors)
    if notes or report.coverage.files or report.next_command:
        console.print()
    for finding in notes:
        _finding(console, "note:", "dim", finding)
    if report.footnote:
        _print(console, Text(report.footnote, "dim"))
    if read := account(report.coverage):
        _print(console, Text(read, "dim"))
    if report.next_command:
        console.print(Text.assemble(("Next: ", "bold"), printable(report.next_command)), soft_wrap=True)


def write_warnings(report: Content, view: View, errors: TextIO) -> None:
    for finding in findings_of(report, "warning", view):
        print(f"warning: {sentence(finding)}", file=errors, flush=True)


def _finding(console: Console, label: str, style: str, finding: Finding) -> None:
    owner = f" Owner: {printable(finding.owner)}." if finding.owner else ""
    text = Text(sentence(finding).removesuffix(".") + "." + owner)
    _hanging(console, Text(f"{label} ", style), text)
    if finding.next_command and finding.severity == "alert":
        _hanging(
            console, Text(" " * (len(label) + 1)), Text(f"$ {printable(finding.next_command)}", "dim"), wraps=False
        )


def _section(console: Console, shown: Shown) -> None:
    section = shown.section
    if section.title:
        console.print(Text(printable(section.title), "bold underline"))
    if section.layout == "code":
        console.print(Text("\n".join(shown.cells[0])), soft_wrap=True)
    elif section.layout == "table" and (widths := _widths(shown, console.width)):
        _print(console, _table(shown, widths))
    else:
        for i, (row, cells) in enumerate(zip(shown.rows, shown.cells, strict=True)):
            if i:
                console.print()
            _card(console, shown, cells, row.get("badge"))
    if shown.more:
        console.print(Text(shown.more, "dim"))


def _widths(shown: Shown, available: int) -> list[int] | None:
    """Numbers keep their width, and text gives way. None if the table cannot be made to fit."""
    columns = shown.section.columns
    widths = [
        max(cell_len(printable(column.heading)), 1, *(cell_len(cells[i]) for cells in shown.cells))
        for i, column in enumerate(columns)
    ]
    soft = [i for i, column in enumerate(columns) if column.style not in _UNBROKEN_STYLES]
    while (excess := sum(widths) + _GAP * (len(widths) - 1) - available) > 0:
        widest = max(soft, key=widths.__getitem__, default=None)
        if widest is None or widths[widest] <= (_NARROWEST_TEXT if len(soft) > 1 else 8):
            return None
        widths[widest] -= max(min(excess, widths[widest] - available), 1)
    return widths


def _table(shown: Shown, widths: list[int]) -> Table:
    table = Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="dim")
    for column, width in zip(shown.section.columns, widths, strict=True):
        is_number = column.style in NUMERIC_STYLES
        table.add_column(
            Text(printable(column.heading)), justify="right" if is_number else "left", width=width, overflow="fold"
        )
    for cells in shown.cells:
        blanks = (NOTHING if column.heading else "" for column in shown.section.columns)
        table.add_row(
            *(
                Text(text or blank, "bold red" if text in ("FAIL", "COMPLETE") else "")
                for text, blank in zip(cells, blanks, strict=True)
            )
        )
    return table


def _card(console: Console, shown: Shown, cells: list[str], severity: str | None) -> None:
    """A problem opens with its severity and its title. Any other card is a list of headings and values."""
    pairs = [(column, text) for column, text in zip(shown.section.columns, cells, strict=True) if text]
    indent = 0
    if severity:
        indent = _LABEL_WIDTH
        _hanging(
            console, Text(BADGES[severity].ljust(indent), _COLOURS.get(severity, "dim")), Text(pairs.pop(0)[1], "bold")
        )
    width = min(max((cell_len(printable(column.heading)) for column, _ in pairs), default=0), 24) + _GAP
    for i, (column, text) in enumerate(pairs):
        heading = Text(" " * indent + printable(column.heading).ljust(width - 1) + " ", "dim")
        _hanging(
            console, heading, Text(text, "" if i or severity else "bold"), wraps=column.style not in ("command", "toml")
        )


def _hanging(console: Console, label: Text, text: Text, *, wraps: bool = True) -> None:
    """A command or a line of TOML is not wrapped, so that it can be copied."""
    lines = text.wrap(console, max(console.width - label.cell_len, 10), overflow="fold") if wraps else text.split()
    for i, line in enumerate(lines):
        line.rstrip()
        console.print(Text.assemble(" " * label.cell_len if i else label, line), soft_wrap=True)


def _print(console: Console, block: Table | Text) -> None:
    """Without the trailing spaces that rich pads lines with."""
    with console.capture() as captured:
        console.print(block)
    console.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
