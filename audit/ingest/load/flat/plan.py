"""How DuckDB can read the usual rows of a large file by itself.

A sample chooses the plan, and so the speed. It never decides the result: a row with a key or a value that the plan's
examples did not show is read by the general reader.
"""

import json
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from audit.config import Reading
from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.ingest.load.flat.shapes import Shape, Shaper, has_plain_keys, merged
from audit.ingest.load.formats import RECORD, formats
from audit.ingest.load.general.finder import Finder
from audit.ingest.load.general.reasons import maps_a_flag
from audit.ingest.load.paths import EVERY, FILE_NAME, Steps, segments
from audit.ingest.open.compression import PARQUET
from audit.ingest.open.documents import Document
from audit.ingest.open.layouts import ARRAY, CSV, LINES, OpenedFile

_ROWS_LOOKED_AT = 12  # of those that hold a call


@dataclass(frozen=True)
class Plan:
    shape: dict[str, Shape]
    as_text: frozenset[str]  # the keys whose objects are saved as JSON text
    fields: dict[str, list[Steps]]  # for each name that the format or the user reads, the places to try
    examples: list[Row]


class Planner:
    def __init__(self, reading: Reading) -> None:
        self._finder = Finder(reading)
        mapped = (*reading.fields.values(), *reading.labels.values())
        self._mapped = [[segments(path) for path in item.paths if path != FILE_NAME] for item in mapped]
        self._maps_a_flag = maps_a_flag(reading)

    def look_of(self, file: OpenedFile, sample: Sequence[Document]) -> Hashable | None:
        """Equal for files that may share a plan. None for a file that is left to the general reader."""
        if file.layout not in (LINES, ARRAY, CSV, PARQUET) or (file.layout != CSV and file.encoding != "utf-8-sig"):
            return None
        is_split_by_returns = file.layout == LINES and file.newline is None
        steps = {step for paths in self._mapped for steps in paths for step in steps}
        if (
            is_split_by_returns
            or self._maps_a_flag
            or any(step == EVERY or step.lstrip("-").isdecimal() for step in steps)
        ):
            return None
        first = islice((row for row in sample if self._finder.matches(row)), _ROWS_LOOKED_AT)
        if sum(1 if self._is_flat(row.value) else -1 for row in first) <= 0:
            return None
        return file.layout, file.codec if file.layout == ARRAY else None, file.columns()

    def plan(self, sample: Sequence[Document]) -> Plan | None:
        examples = self._compatible([row.value for row in sample if row.value and self._is_flat(row.value)])
        if not examples:
            return None
        fields = {name: [*map(segments, paths)] for name, paths in formats()[RECORD].paths.items()}
        fields |= {f"mapped_{i}": places for i, places in enumerate(self._mapped)}
        shape = Shaper(steps for places in fields.values() for steps in places).shape([*map(_opened, examples)])
        assert isinstance(shape, dict)
        as_text = {key for row in examples for key, value in row.items() if isinstance(value, str)}
        return Plan(shape, frozenset(as_text), fields, examples)

    def _is_flat(self, row: Row | None) -> bool:
        """Whether the general reader takes the row for one call, by the usual names alone."""
        found = self._finder.matches(Document(0, 0, row)) if has_plain_keys([row]) else []
        if len(found) != 1 or found[0].format.name != RECORD:
            return False
        return len(found[0].frames) == 1 and not (found[0].implied or found[0].frames[0].pairs)

    def _compatible(self, examples: list[Row]) -> list[Row]:
        """Keys that never met in one example may meet in a later row. So all of them together must be flat too."""
        alike: dict[frozenset[Steps], list[Row]] = {}
        for row in examples:
            alike.setdefault(frozenset(_filled_paths(_opened(row))), []).append(row)
        kept: list[Row] = []
        whole: Row = {}
        for rows in sorted(alike.values(), key=len, reverse=True):
            if self._is_flat(wider := merged([whole, *map(_opened, rows)])):
                kept, whole = kept + rows, wider
        return kept


def _opened(row: Row) -> Row:
    return {key: _from_json_text(value) for key, value in row.items()}


def _from_json_text(value: Any) -> Any:
    """A column's JSON text, saved once or twice, as its value."""
    if isinstance(value, str) and value.startswith(("{", "[", '"{', '"[')):
        with suppress(ValueError, RecursionError):
            return _from_json_text(json.loads(value))
    return value


def _filled_paths(value: Any, place: Steps = ()) -> Iterator[Steps]:
    if isinstance(value, dict):
        yield from (path for key, inner in value.items() for path in _filled_paths(inner, (*place, squashed(key))))
    elif isinstance(value, list):
        yield from (path for item in value for path in _filled_paths(item, place))
    elif value is not None:
        yield place
