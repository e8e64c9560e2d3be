"""Runs the general reader over files, part by part. The parts may be read on other cores, and are kept in order."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from audit.config import Reading
from audit.ingest.load.account import FileLoad
from audit.ingest.load.general.calls import CallReader, Origin
from audit.ingest.load.general.spool import Spool, as_lines
from audit.ingest.load.general.workers import Packed, Part, Read, Workers, documents_of
from audit.ingest.open.documents import Document, in_parts
from audit.ingest.open.layouts import LINES, SSE

PART_BYTES = 1 << 20
WORTH_WORKERS = 8 << 20  # bytes. Less is read before they would have started
_MOST_WORKERS = 8  # one process cannot feed more
_ROWS_AT_ONCE = 10_000


class GeneralReader:
    def __init__(self, reading: Reading, spool: Spool, threads: int) -> None:
        self._reading, self._spool, self._count = reading, spool, min(threads, _MOST_WORKERS)
        self._workers: Workers | None = None
        self._bytes_seen = 0
        self._waiting: deque[tuple[CallReader, Part | None, Future[Read | None] | None]] = deque()

    def read(self, load: FileLoad, documents: Iterable[Document] | None = None, is_one_document: bool = False) -> None:
        """Read a file, or just these ``documents`` of it. Its tally is whole only after ``finish``."""
        file = load.opened
        origin = Origin(file.file, load.source_id, file.layout == SSE, file.has_prose, is_one_document)
        reader = CallReader(self._reading, origin, load.tally)
        can_share = self._count > 1 and not (origin.is_sse or origin.has_prose or is_one_document)
        self._bytes_seen += file.text_size if can_share and (documents is None or isinstance(documents, list)) else 0
        if self._bytes_seen > WORTH_WORKERS and not self._workers:
            self._workers = Workers(self._count, self._reading)
        if not (can_share and self._workers):
            self._keep(0)
            for calls in in_parts(
                reader.read(file.documents() if documents is None else documents), lambda _: 1, _ROWS_AT_ONCE
            ):
                self._spool.add(as_lines(calls))
        else:
            is_lines = documents is None and file.layout == LINES
            for part in (
                file.line_parts(PART_BYTES)
                if is_lines
                else _packed(file.documents() if documents is None else documents)
            ):
                is_sent = not reader.is_joining and type(part) is not list
                self._waiting.append((reader, part, self._workers.submit(origin, part) if is_sent else None))
                self._keep(4 * self._count)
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
                self._spool.add(as_lines(reader.close() if part is None else reader.read(documents_of(part))))


def _packed(documents: Iterable[Document]) -> Iterator[Part]:
    part, size = Packed(), 0
    for document in documents:
        try:
            part.append(pickle.dumps(document))
            size += len(part[-1])
        except RecursionError:
            yield from (part, [document])
            part, size = Packed(), 0
        if size > PART_BYTES:
            yield part
            part, size = Packed(), 0
    yield part
