"""CSV as people save it: any delimiter, a title above the header, the header repeated, a total, a broken row."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from audit.core.phrases import squashed

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30
_LARGEST_CELL = 64 << 20
_NAME = re.compile(r"[^\W\d][\w.:@/()\[\]%$#-]*( [\w.:@/()\[\]%$#-]+){0,3}|@\w+|")
_OPENS_A_VALUE = re.compile(r"[{\[(=:]\W*$")  # a line of a printed object, such as `"id": [`
_STRAY_RETURN = re.compile(r"\r(?!\r*\n?$)")
_JSON = re.compile(r'\[?\{"')
_TOTALS = ("total", "totals", "total:", "grand total")
_ROWS_COMPARED = 50
_NUMBER = re.compile(r"[-+]?\d[\d.,:/TZ +-]*")  # or a time
_VALUE = re.compile(rf"{_NUMBER.pattern}|(?i:stop|length|end_turn|max_tokens|tool_calls|tool_use)")


@dataclass(frozen=True)
class Header:
    line: int  # from 1
    delimiter: str
    names: tuple[str, ...]
    is_sure: bool  # only then may its names be shown: a line of prose or of data has commas too


def find_header(text: str, known_names: Collection[str]) -> Header | None:
    """The early line that holds the most known names, or else the most cells that all look like names."""
    lines = list(islice(io.StringIO(text, newline=None), 4 * _TITLE_ROWS))
    candidates = []
    for number, line in enumerate(lines[:_TITLE_ROWS], 1):
        delimiter = max(_DELIMITERS, key=line.count)
        names = [cell.strip() for cell in _cells(line[:100_000], delimiter)]
        known = sum(squashed(name) in known_names and not _OPENS_A_VALUE.search(name) for name in names)
        if known or (len(names) > 1 and all(map(_NAME.fullmatch, names))):
            candidates.append((known, len(names), -number, delimiter, names))
    headers = []
    # A row of data can hold a known name too, such as ERROR, so a sure header comes before it.
    for known, _, negated, delimiter, names in sorted(candidates, reverse=True):
        header = _judged(-negated, delimiter, names, known_names, lines)
        if header.is_sure:
            return header
        headers += [header] if known else []
    return next(iter(headers), None)


def _judged(line: int, delimiter: str, names: list[str], known_names: Collection[str], lines: list[str]) -> Header:
    # A column with a blank or repeated name is named by its position, so that all names differ.
    folded = [name.lower() for name in names]
    unique = [name if name and folded.index(name.lower()) == i else f"column {i + 1}" for i, name in enumerate(names)]
    below = [cells for _, cells in rows_under(Header(line, delimiter, tuple(unique), False), lines) if cells]
    # A header has no value in it, and stands above a column of values.
    heads_values = len(below) > 1 and any(all(map(_VALUE.fullmatch, column)) for column in zip(*below, strict=True))
    heads_values = heads_values or any(all(map(_JSON.match, column)) for column in zip(*below, strict=True))
    fits = bool(below) and all(map(_NAME.fullmatch, names))
    others = [name for name in names if squashed(name) not in known_names]  # max_tokens is a name, and a reason too
    known = len(names) - len(others)
    is_sure = not any(map(_VALUE.fullmatch, others)) and (known > 1 or heads_values or (known > 0 and fits))
    return Header(line, delimiter, tuple(unique), is_sure)


def rows_under(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line number, and its cells or None if it is broken.

    An unquoted line break spills the rest of a cell into the next line, which may then pass for a row. So a row that
    follows a broken one must be like the sound rows before it.
    """
    recent: deque[list[str]] = deque(maxlen=_ROWS_COMPARED)
    is_after_break = False
    for number, cells in _split_rows(header, lines):
        is_after_break = cells is None or (is_after_break and not _is_like(cells, recent))
        if cells and not is_after_break:
            recent.append(cells)
        yield number, None if is_after_break else cells


def _is_like(cells: list[str], rows: Sequence[list[str]]) -> bool:
    if not rows:
        return any(map(_VALUE.fullmatch, cells[:1])) or not any(" " in cell for cell in cells[:2])
    for cell, column in zip(cells, zip(*rows, strict=True), strict=True):
        if cell and all(map(_NUMBER.fullmatch, column)) and not any(map(str.isdigit, cell)):
            return False
        if " " in cell.strip() and not any(" " in earlier for earlier in column):
            return False
    return True


def _split_rows(header: Header, lines: Iterable[str]) -> Iterator[tuple[int, list[str] | None]]:
    """A row that breaks off inside quotes would swallow later ones, so they are read again without its first line."""
    csv.field_size_limit(_LARGEST_CELL)
    source = iter(lines)
    heading = [cell.strip() for cell in _cells(deque(islice(source, header.line), 1)[0], header.delimiter)]
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield _tidied(line)

    number, width = header.line + 1, len(header.names)
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=header.delimiter, skipinitialspace=True, strict=True):
                if len(taken) > 1 and (len(cells) != width or _are_rows(taken[1:-1], header)):
                    break
                if cells and cells[0].lower() in _TOTALS and all(map(_VALUE.fullmatch, filter(None, cells[1:]))):
                    pass  # a spreadsheet's sums
                elif len(cells) == width and cells[0] and cells[0].strip() != heading[0]:
                    yield number, cells
                elif "".join(cells).strip() and [cell.strip() for cell in cells] != heading:
                    fits = len(cells) >= width and not "".join(cells[width:]).strip()
                    yield number, cells[:width] if fits else None
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error:
            pass
        # Text after a closing quote is untidy, but it is no damage.
        cells = [] if taken[0].count('"') % 2 else _cells(taken[0], header.delimiter)
        yield number, cells if len(cells) == width else None
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _are_rows(lines: list[str], header: Header) -> bool:
    """Whether the lines inside a quoted cell are rows that a stray quote happened to enclose."""
    return len(lines) > 2 and all(
        len(cells := _cells(line, header.delimiter)) == len(header.names) and any(map(_VALUE.fullmatch, cells))
        for line in lines
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([_tidied(line)], delimiter=delimiter, skipinitialspace=True), [])


def _tidied(line: str) -> str:
    """A carriage return inside a line is part of a cell, though csv would take it for the end of a row."""
    line = line.replace("\0", "").removeprefix("\ufeff")
    return _STRAY_RETURN.sub(" ", line) if "\r" in line else line
