"""JSON lines in batches, each a private file that begins with the plan's template.

DuckDB proves that a batch fits the template as it reads, and one odd row slows only its own batch. Small files share a
batch, since DuckDB spends milliseconds on each file that it opens.
"""

import codecs
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from audit.ingest.load.account import FileLoad
from audit.ingest.open.documents import RECORD_LIMIT
from audit.ingest.open.files import scratch_file

SOURCE_KEY = "audit source"  # as in queries/load/read.sql
BATCH_BYTES = 256 << 20
_BLOCK = 1 << 20


def shared_batch(loads: Sequence[FileLoad], template: bytes, scratch: Path) -> Path:
    """Each row gets its file's number as its first key. A line that is clearly no object keeps only that."""
    with _new_batch(scratch) as (path, batch):
        batch.write(template)
        for load in loads:
            tag = f'\n{{"{SOURCE_KEY}":{load.source_id}'.encode()
            with load.opened.binary() as stream:
                lines = filter(None, map(bytes.strip, chain([next(stream, b"").removeprefix(codecs.BOM_UTF8)], stream)))
                rows = [b"," + line[1:] if line[:2] == b'{"' and line[-1:] == b"}" else b"}" for line in lines]
            batch.write(tag.join([b"", *rows]))
    return path


def own_batches(load: FileLoad, template: bytes, scratch: Path) -> Generator[Path, None, None]:
    """The batches of one file, in order. The next is written while DuckDB reads the last."""
    with load.opened.binary() as stream, ThreadPoolExecutor(1) as writer:

        def write(size: int) -> Path | None:
            if not (block := stream.read(_BLOCK).removeprefix(codecs.BOM_UTF8)):
                return None
            with _new_batch(scratch) as (path, batch):
                batch.write(template + b"\n" + block)
                while batch.tell() < size and (block := stream.read(_BLOCK)):
                    batch.write(block)
                batch.write(stream.readline(RECORD_LIMIT + 1))
            return path

        path = write(BATCH_BYTES // 8)  # DuckDB waits for the first
        while path:
            following = writer.submit(write, BATCH_BYTES)
            try:
                yield path
            finally:
                writer.submit(path.unlink)
            path = following.result()


@contextmanager
def _new_batch(scratch: Path) -> Iterator[tuple[Path, BinaryIO]]:
    path = scratch_file(scratch)
    try:
        with path.open("wb") as batch:
            yield path, batch
    except BaseException:
        path.unlink()  # the disk may be full
        raise
