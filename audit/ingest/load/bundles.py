"""Many small JSONL files as one, since the engine spends milliseconds on each file that it opens."""

from collections.abc import Callable
from pathlib import Path

from audit.ingest.load.account import FileLoad
from audit.ingest.load.plan import Plan
from audit.ingest.open.files import scratch_file
from audit.ingest.open.layouts import LINES

SOURCE_KEY = "audit source"  # as in queries/load/read.sql
FEWEST_FILES = 20
_FULL = 128 << 20  # bytes


class Bundles:
    """One for each plan. ``load`` is given each when it is full, or at the end."""

    def __init__(self, load: Callable[[Plan, list[FileLoad], Path], None], scratch: Path) -> None:
        self._load, self._scratch = load, scratch
        self._open: dict[Plan, tuple[list[FileLoad], Path]] = {}

    def take(self, plan: Plan, load: FileLoad, content: bytes) -> bool:
        """Add a file, with its number as the first key of each row. False unless each line looks like an object."""
        lines = content.rstrip().split(b"\n")
        rows = [line[1:] for line in lines if line.startswith(b'{"') and line.endswith((b"}", b"}\r"))]
        if plan.layout != LINES or len(rows) < len(lines):
            return False
        if plan not in self._open:
            self._open[plan] = [], scratch_file(self._scratch)
        loads, path = self._open[plan]
        loads.append(load)
        tag = f'{{"{SOURCE_KEY}":{load.source_id},'.encode()
        with path.open("ab") as bundle:
            bundle.writelines([tag, (b"\n" + tag).join(rows), b"\n"])
            is_full = bundle.tell() >= _FULL
        if is_full:
            self._send(plan)
        return True

    def finish(self) -> None:
        for plan in list(self._open):
            self._send(plan)

    def _send(self, plan: Plan) -> None:
        loads, path = self._open.pop(plan)
        self._load(plan, loads, path)
        path.unlink()
