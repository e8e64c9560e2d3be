"""JSON lines in batches, each a private file that begins with the plan's template.

DuckDB proves that a batch fits the template as it reads, and one odd row slows only its own batch. Small files share a
batch, since DuckDB spends milliseconds on each file that it opens.
"""

import codecs
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle
from pathlib import Path

from audit.ingest.load.account import FileLoad
from audit.ingest.open.documents import RECORD_LIMIT

SOURCE_KEY = "audit source"  # as in queries/load/read.sql
BATCH_BYTES = 256 << 20
_BLOCK = 1 << 20


def shared_batch(loads: Sequence[FileLoad], template: bytes, folder: Path) -> Generator[Path, None, None]:
    """Each row gets its file's number as its first key. A line that is clearly no object keeps only that."""
    with (folder / "shared").open("wb") as batch:
        batch.write(template)
        for load in loads:
            tag = f'\n{{"{SOURCE_KEY}":{load.source_id}'.encode()
            with load.opened.binary() as stream:
                lines = filter(None, map(bytes.strip, chain([next(stream, b"").removeprefix(codecs.BOM_UTF8)], stream)))
                rows = [b"," + line[1:] if line[:2] == b'{"' and line[-1:] == b"}" else b"}" for line in lines]
            batch.write(tag.join([b"", *rows]))
    yield folder / "shared"


def own_batches(load: FileLoad, template: bytes, folder: Path) -> Generator[Path, None, None]:
    """The batches of one file, in order. The next is written while DuckDB reads the last."""
    paths = cycle((folder / "odd", folder / "even"))  # writing over a file is twice as quick as filling a new one
    with load.opened.binary() as stream, ThreadPoolExecutor(1) as writer:

        def write(path: Path, size: int) -> Path | None:
            if not (block := stream.read(_BLOCK).removeprefix(codecs.BOM_UTF8)):
                return None
            with path.open("r+b" if path.exists() else "wb") as batch:
                batch.write(template + b"\n" + block)
                while batch.tell() < size and (block := stream.read(_BLOCK)):
                    batch.write(block)
                batch.write(stream.readline(RECORD_LIMIT + 1))
                batch.truncate()
            return path

        path = write(next(paths), BATCH_BYTES // 3)  # DuckDB waits for the first, and it must outlast the next copy
        while path:
            following = writer.submit(write, next(paths), BATCH_BYTES)
            yield path
            path = following.result()
