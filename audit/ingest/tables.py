"""CSV as people save it: any delimiter, a title above the header, the header repeated further down."""

import csv
import io
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from audit.ingest.paths import squashed
from audit.model import Row

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30


@dataclass(frozen=True)
class Header:
    line: int  # from 0
    delimiter: str
    names: tuple[str, ...]


def find_header(text: str, known_names: Collection[str]) -> Header | None:
    """The early line that holds the most known names, or else the most cells."""
    headers = []
    for number, line in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS)):
        try:
            delimiter = csv.Sniffer().sniff(line[:4000].replace('"', ""), _DELIMITERS).delimiter
        except csv.Error:
            delimiter = ","
        cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
        headers.append(Header(number, delimiter, tuple(cell.strip() for cell in cells)))

    def merit(header: Header) -> tuple[int, int]:
        return sum(squashed(name) in known_names for name in header.names), len(header.names)

    best = max(headers, key=merit, default=None)
    if best is None or merit(best) < (0, 2):
        return None
    # A blank or repeated name gets its place for a name, so that every column has its own.
    folded = [name.lower() for name in best.names]
    names = [
        name if name and folded.index(name.lower()) == i else f"column {i + 1}" for i, name in enumerate(best.names)
    ]
    return Header(best.line, best.delimiter, tuple(names))


def copy_rows(lines: Iterable[str], header: Header, copy: TextIO) -> None:
    """Copy the data rows. Every other line is left blank, so that line numbers still hold."""
    heading = None
    nothing = f"{header.delimiter} \n"
    for number, line in enumerate(lines):
        if number == header.line:
            heading = line.strip()
        is_data = number > header.line and line.strip(nothing) and line.strip().lstrip("\ufeff") != heading
        copy.write(line if is_data else "\n")


def first_rows(copy: TextIO, header: Header, count: int) -> list[Row]:
    csv.field_size_limit(1 << 27)
    rows = filter(None, csv.reader(copy, delimiter=header.delimiter, skipinitialspace=True))
    return [
        {name: cell or None for name, cell in zip(header.names, cells, strict=False)} for cells in islice(rows, count)
    ]
