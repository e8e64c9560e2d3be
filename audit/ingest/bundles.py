"""Many small JSONL files as one, since DuckDB spends some milliseconds on each file that it opens."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from audit.ingest.examine import LINES, Examined
from audit.ingest.paths import FILE_NAME
from audit.ingest.plan import Plan
from audit.model import Row

FEWEST_FILES = 20
_LARGEST = 256 << 20


@dataclass
class Bundle:
    path: Path
    parts: list[Row] = field(default_factory=list)  # as queries/store/unbundle.sql takes them
    rows: int = 0
    size: int = 0

    @property
    def is_full(self) -> bool:
        return self.size >= _LARGEST

    def add(self, source_id: int, content: bytes, rows: int) -> None:
        with self.path.open("ab") as file:
            file.write(content if content.endswith(b"\n") else content + b"\n")
        self.parts.append({"source_id": source_id, "rows_before": self.rows})
        self.rows += rows
        self.size += len(content)


def rows_to_bundle(examined: Examined, plan: Plan) -> int:
    """The file's number of rows, or 0 if it must be read apart: its name or its edges matter, or it is untidy."""
    content = examined.content
    uses_name = any((FILE_NAME,) in item.candidates for item in plan.extractions)
    if not content or not content.startswith(b"{") or plan.layout != LINES or plan.format.name == "stream" or uses_name:
        return 0
    text = np.frombuffer(content, np.uint8)
    starts = np.flatnonzero(text[:-1] == ord("\n")) + 1
    return len(starts) + 1 if (text[starts] == ord("{")).all() else 0
