"""Runs the general reader over files, part by part. The parts may be read on other cores, and are kept in order."""

import marshal
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import chain, islice

from audit.config import Reading
from audit.ingest.load.account import FileLoad
from audit.ingest.load.general.calls import CallReader, Origin
from audit.ingest.load.general.spool import Spool, as_lines
from audit.ingest.load.general.workers import Packed, Read, Workers
from audit.ingest.open.documents import Document, in_parts
from audit.ingest.open.layouts import LINES, SSE, OpenedFile

PART_BYTES = 1 << 20
WORTH_WORKERS = 8 << 20  # bytes. Less is read before they would have started
_MOST_WORKERS = 8  # one process cannot feed more
_ROWS_AT_ONCE = 10_000


class GeneralReader:
    def __init__(self, reading: Reading, spool: Spool, threads: int) -> None:
        self._reading, self._spool, self._count = reading, spool, min(threads, _MOST_WORKERS)
        self._workers: Workers | None = None
        self._bytes_seen = 0
        self._waiting: deque[tuple[CallReader, Iterable[Document] | None, Future[Read | None] | None]] = deque()

    def read(self, load: FileLoad, documents: Iterable[Document] | None = None, is_one_document: bool = False) -> None:
        """Read a file, or just these ``documents`` of it. Its tally is whole only after ``finish``."""
        file = load.opened
        origin = Origin(file.file, load.source_id, file.layout == SSE, file.has_prose, is_one_document)
        reader = CallReader(self._reading, origin, load.tally)
        can_share = self._count > 1 and not (
            origin.is_sse or origin.has_prose or is_one_document or isinstance(documents, Iterator)
        )
        self._bytes_seen += file.text_size * can_share
        if self._bytes_seen > WORTH_WORKERS and not self._workers:
            self._workers = Workers(self._count, self._reading)
        workers = self._workers if can_share else None
        for part in _parts(file, documents, is_sent=workers is not None):
            is_sent = not (reader.is_joining or isinstance(part, list))
            self._waiting.append((reader, part, workers.submit(origin, part) if workers and is_sent else None))
            self._keep(4 * self._count if workers else 0)
        self._waiting.append((reader, None, None))

    def finish(self) -> None:
        self._keep(0)

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def _keep(self, left_waiting: int) -> None:
        while len(self._waiting) > left_waiting:
            reader, part, sent = self._waiting.popleft()
            if sent and not reader.is_joining and (read := sent.result()):
                self._spool.add(read[0])
                reader.tally.add(read[1])
            else:
                self._spool.add(as_lines(reader.close() if part is None else reader.read(part)))


def _parts(file: OpenedFile, documents: Iterable[Document] | None, *, is_sent: bool) -> Iterable[Iterable[Document]]:
    if is_sent and file.layout == LINES:
        return file.line_parts(PART_BYTES)
    rows = iter(file.documents() if documents is None else documents)
    if is_sent:
        return map(Packed, in_parts((marshal.dumps(tuple(row)) for row in rows), len, PART_BYTES))
    return (chain([first], islice(rows, _ROWS_AT_ONCE)) for first in rows)
