"""Find the sound JSON objects in text that DuckDB could not parse. Clean files never come here."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from audit.model import Row

BETWEEN_ROWS = " \t\r\n,[]\ufeff\x1e\x00"
_GAP = re.compile(f"[{re.escape(BETWEEN_ROWS)}]*")
_OPENING = re.compile(r'\{\s*"([^"]{0,200})')
_DECODER = json.JSONDecoder(strict=False)


class Found(NamedTuple):
    start: int
    end: int
    row: Row


def sound_objects(text: str, examples: Sequence[Row] = ()) -> Iterator[Found]:
    """Each top-level object. After damage, ``examples`` help to tell the next row from a nested object."""
    known = {tuple(row) for row in examples}
    first = max(text.find("{"), 0)
    indent = first - text.rfind("\n", 0, first)
    position = 0
    while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        found = _object_at(text, position) or _next_row(text, position + 1, known, indent)
        if found is None:
            return
        known.add(tuple(found.row))
        position = found.end
        yield found


def as_line(row: Row) -> bytes:
    """A row that DuckDB can parse: a lone surrogate, as a cut reply often ends in, becomes "?"."""
    return json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n"


def _object_at(text: str, start: int) -> Found | None:
    if text[start] != "{":
        return None
    try:
        row, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return Found(start, end, row)


def _next_row(text: str, position: int, known: set[tuple[str, ...]], indent: int) -> Found | None:
    first_keys = {keys[0] for keys in known if keys}
    for opening in _OPENING.finditer(text, position):
        before = text[max(opening.start() - 80, 0) : opening.start()]
        margin = before[before.rfind("\n") :] if "\n" in before else before
        # A nested object always follows one of these marks, and is indented further than a row.
        is_outermost = not before.rstrip().endswith((":", "[", ",")) or (
            margin.startswith("\n") and margin.isspace() and len(margin) <= indent
        )
        if is_outermost or opening[1] in first_keys:
            found = _object_at(text, opening.start())
            if found and (is_outermost or tuple(found.row) in known):
                return found
    return None
