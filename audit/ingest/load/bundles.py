"""Many small JSONL files as one, since DuckDB spends some milliseconds on each file that it opens."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from audit.ingest.load.inserter import FileLoad
from audit.ingest.load.plan import Plan
from audit.ingest.open.examine import LINES
from audit.ingest.open.files import scratch_file
from audit.ingest.open.paths import FILE_NAME

FEWEST_FILES = 20
_LARGEST = 96 << 20


@dataclass
class _Bundle:
    path: Path
    jobs: list[FileLoad] = field(default_factory=list)
    edges: list[int] = field(default_factory=lambda: [0])  # rows before each file, and after the last


class Bundler:
    """Fills one bundle while the one before it loads."""

    def __init__(self, load: Callable[[Path, list[FileLoad], list[int]], None], scratch: Path) -> None:
        self._load, self._scratch = load, scratch
        self._open: dict[Plan, _Bundle] = {}
        self._pool = ThreadPoolExecutor(1)
        self._loading: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with self._pool:
            if error is None:
                for plan in list(self._open):
                    self._send(plan)
                self.wait()

    @property
    def is_loading(self) -> bool:
        return self._loading is not None and not self._loading.done()

    def wait(self) -> None:
        if self._loading:
            self._loading.result()

    def take(self, job: FileLoad) -> bool:
        """False if the file must be read apart: it is large or untidy, or its name or its edges matter."""
        content, plan = job.examined.content, job.plan
        uses_name = any((FILE_NAME,) in item.candidates for item in plan.extractions)
        if not content or plan.layout != LINES or plan.format.name == "stream" or uses_name:
            return False
        text = np.frombuffer(content, np.uint8)
        starts = np.flatnonzero(text[:-1] == ord("\n")) + 1
        if not content.startswith(b"{") or (text[starts] != ord("{")).any():
            return False
        if plan not in self._open:
            self._open[plan] = _Bundle(scratch_file(self._scratch))
        bundle = self._open[plan]
        bundle.jobs.append(job.lightened())
        bundle.edges.append(bundle.edges[-1] + len(starts) + 1)
        with bundle.path.open("ab") as file:
            file.write(content if content.endswith(b"\n") else content + b"\n")
            is_full = file.tell() >= _LARGEST
        if is_full:
            self._send(plan)
        return True

    def _send(self, plan: Plan) -> None:
        self.wait()
        bundle = self._open.pop(plan)
        self._loading = self._pool.submit(self._load, bundle.path, bundle.jobs, bundle.edges[:-1])
