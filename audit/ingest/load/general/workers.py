"""Processes that read parts of files. Each writes no file, and ends when its parent does.

They are started as programs: multiprocessing would run the caller's own script again, or fork DuckDB's threads.
"""

import gc
import marshal
import os
import pickle
import sys
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, Popen

from audit.config import Reading
from audit.ingest.load.general.calls import CallReader, Origin, Tally
from audit.ingest.load.general.spool import Lines, as_lines
from audit.ingest.open.documents import Document, Documents

Read = tuple[dict[str, Lines], Tally]


@dataclass(frozen=True)
class Packed:
    """Documents, each as bytes so that a part can be cut to size."""

    rows: list[bytes]

    def __iter__(self) -> Documents:
        return (Document(*marshal.loads(row)) for row in self.rows)


class Workers:
    def __init__(self, count: int, reading: Reading) -> None:
        self._reading, self._threads = reading, ThreadPoolExecutor(count)
        self._idle: SimpleQueue[Popen[bytes]] = SimpleQueue()
        self._all: list[Popen[bytes]] = []
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        for _ in range(count):
            self._all.append(Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
            self._idle.put(self._all[-1])

    def submit(self, origin: Origin, part: Iterable[Document]) -> "Future[Read | None]":
        """The result is None if the part holds a piece of a call, or the worker failed: the caller then reads it."""
        return self._threads.submit(self._ask, origin, part)

    def _ask(self, origin: Origin, part: Iterable[Document]) -> Read | None:
        worker = self._idle.get()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(pickle.dumps((self._reading, origin, part)))
            worker.stdin.flush()
            read: Read | None = pickle.load(worker.stdout)
            return read
        except (OSError, EOFError, pickle.PickleError):
            return None
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._all:
            with suppress(OSError), worker:
                pass


def serve() -> None:
    gc.set_threshold(100_000)  # a parsed document has no cycles
    while True:
        reading, origin, part = pickle.load(sys.stdin.buffer)
        reader = CallReader(reading, origin, Tally())
        lines = as_lines(reader.read(part))
        sys.stdout.buffer.write(pickle.dumps(None if reader.is_joining else (lines, reader.tally)))
        sys.stdout.buffer.flush()
