"""The calls that Python found, as private JSONL files of each format, for DuckDB to read."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from audit.ingest.load.general.calls import Calls
from audit.ingest.open.documents import json_bytes
from audit.ingest.open.files import scratch_file

_FILE_BYTES = 4 << 20  # DuckDB gives up to 32 MB of one file to one thread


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
        self.files: dict[str, tuple[list[Path], set[str]]] = {}  # by format

    def add(self, lines: dict[str, Lines]) -> None:
        for format, own in lines.items():
            paths, names = self.files.setdefault(format, ([], set()))
            if not paths or paths[-1].stat().st_size > _FILE_BYTES:
                paths.append(scratch_file(self._scratch))
            names |= own.names
            with paths[-1].open("ab") as file:
                file.write(own.text)
