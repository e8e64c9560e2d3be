"""The calls that Python found, as one private JSONL file per format, for DuckDB to read."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from audit.ingest.load.general.calls import Calls
from audit.ingest.open.documents import json_bytes
from audit.ingest.open.files import scratch_file


@dataclass
class Lines:
    text: bytearray = field(default_factory=bytearray)
    names: set[str] = field(default_factory=set)  # that any of them has


def as_lines(calls: Calls) -> dict[str, Lines]:
    lines: dict[str, Lines] = defaultdict(Lines)
    for format, row in calls:
        own = lines[format.name]
        own.names.update(row)
        own.text += json_bytes(row) + b"\n"
    return lines


class Spool:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.files: dict[str, tuple[Path, set[str]]] = {}  # by format

    def add(self, lines: dict[str, Lines]) -> None:
        for format, own in lines.items():
            path, names = self.files.get(format) or self.files.setdefault(format, (scratch_file(self._scratch), set()))
            names |= own.names
            with path.open("ab") as file:
                file.write(own.text)
