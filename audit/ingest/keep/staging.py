"""One share of an ingest: loaded beside the store, or by a cluster's worker, which hands it over as Parquet."""

import hashlib
import re
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from audit.config import Reading
from audit.core.accounts import Source
from audit.core.errors import AuditError
from audit.core.scratch import Scratch
from audit.core.workspace import Resources
from audit.ingest.load.account import Loaded
from audit.ingest.load.loader import Loader
from audit.ingest.load.paths import FILE_NAME
from audit.ingest.open import compression
from audit.ingest.open.containers import unpack
from audit.ingest.open.files import TABLE, InputFile, reading_errors
from audit.store.database import Database
from audit.store.reading import reading_digest
from audit.store.sql import sql

_LARGEST_SHARE = 256 << 20
_MOST_FILES = 500


@dataclass(frozen=True)
class Known:
    """A source that the store already holds."""

    digest: str
    head: str
    text_digest: str
    text_size: int

    @classmethod
    def of(cls, source: Source) -> "Known":
        text = source.text_digest or source.digest, source.text_size or source.size
        return cls(source.digest, source.head, *text)


@dataclass(frozen=True)
class Task:
    files: Sequence[InputFile]
    reading: Reading
    known: Sequence[Known]
    reread: bool
    folder: Path
    threads: int | None
    memory_limit: str | None


@dataclass
class Staged:
    file: Path | None = None  # of a worker's records
    loaded: Loaded = field(default_factory=Loaded)
    unchanged: dict[str, str] = field(default_factory=dict)  # name -> digest
    extends: dict[int, list[str]] = field(default_factory=dict)  # digests of the stored files that it extends
    repacks: dict[int, str] = field(default_factory=dict)  # source id -> digest of a source with the same text
    tables: set[int] = field(default_factory=set)  # the source ids of a database's tables


def shares(files: Sequence[InputFile], at_least: int, smallest: int = 0) -> Iterator[list[InputFile]]:
    """Split the files, in order, into groups that are each large enough for one task."""
    target = min(max(sum(file.size for file in files) // at_least, smallest), _LARGEST_SHARE)
    share: list[InputFile] = []
    size = 0
    for file in files:
        if share and (size + file.size > target or len(share) == _MOST_FILES):
            yield share
            share, size = [], 0
        share.append(file)
        size += file.size
    if share:
        yield share


def stage_as_file(task: Task) -> Staged:
    with Scratch() as own, closing(Database(Resources(own.path, task.threads, task.memory_limit))) as database:
        staged = _stage(task, database)
        if staged.loaded.sources:
            # A task that is run again, after its worker died, must not meet the first try's half-written file.
            staged.file = task.folder / f"{uuid.uuid4().hex}.parquet"
            database.execute(sql("load/read:stage").format(records=sql("store/file:from_load")), file=str(staged.file))
    return staged


@contextmanager
def staged_beside(store: Database, task: Task) -> Iterator[Staged]:
    with tempfile.TemporaryDirectory(dir=store.resources.scratch) as folder:
        try:
            with closing(store.sibling()) as database:
                database.resources = replace(store.resources, scratch=Path(folder))
                try:
                    staged = _stage(task, database)
                finally:
                    store.run("load/account:before_keeping")
            yield staged
        finally:
            with suppress(AuditError):  # a fatal error has closed the database, and is the one to report
                store.run("load/account:detach")


def _stage(task: Task, database: Database) -> Staged:
    unpacked = unpack(task.files, database.resources.scratch)
    staged = _stage_files(replace(task, files=unpacked.files), database)
    staged.loaded.passed_over += unpacked.refused
    staged.loaded.excuse_other_tables(file for file in unpacked.files if file.name in staged.unchanged)
    return staged


def _stage_files(task: Task, database: Database) -> Staged:
    staged = Staged()
    held = set() if task.reread else {known.digest for known in task.known}
    # Only up to the size first seen, since a live log may grow while it is read.
    folders = [file for file in task.files if file.path.is_dir()]
    digests = dict.fromkeys(folders, "") | {
        file: _digests(file, compression.PLAIN, [file.size], task.reading).popitem()[1]
        for file in task.files
        if file not in folders
    }
    staged.unchanged = {file.name: digest for file, digest in digests.items() if digest in held}
    fresh = [file for file in task.files if digests[file] not in held]
    if not fresh:
        return staged
    staged.loaded = Loader(database, task.reading).load(fresh)
    by_name = {file.name: file for file in fresh}
    for source in staged.loaded.sources:
        file = by_name[source.name]
        source.digest, source.size, source.reading = digests[file], file.size, reading_digest(task.reading)
        staged.tables |= {source.source_id} if file.kind == TABLE else set()
        # Rotation compresses a log, so its earlier versions are recognised by their text and not by their bytes.
        related = [known for known in task.known if known.head == source.head]
        codec = compression.codec_of(file.path)
        is_packed = codec not in (compression.PLAIN, compression.PARQUET)
        if not is_packed and not related:
            staged.extends[source.source_id] = []
            continue
        sizes = [*(known.text_size for known in related), sys.maxsize if is_packed else file.size]
        prefixes = _digests(file, codec if is_packed else compression.PLAIN, sizes, task.reading)
        text_size = max(prefixes) if is_packed else file.size
        if is_packed:
            source.text_digest, source.text_size = prefixes[text_size], text_size
        earlier = [known for known in related if prefixes.get(known.text_size) == known.text_digest]
        staged.extends[source.source_id] = [known.digest for known in earlier if known.text_size < text_size]
        staged.repacks[source.source_id] = next((known.digest for known in earlier if known.text_size == text_size), "")
    return staged


def _digests(file: InputFile, codec: str, sizes: Sequence[int], reading: Reading) -> dict[int, str]:
    """A digest of the file up to each size, or to its end. Any field taken from its name is part of it."""
    digest = hashlib.sha256()
    for _, mapped in sorted(reading.fields.items()):
        if FILE_NAME in mapped.paths and (found := re.search(mapped.pattern or ".*", file.name)):
            digest.update((found[min(found.re.groups, 1)] or "").encode())
    digests, done = {}, 0
    with reading_errors(file), compression.opened(file.name, file.path, codec) as stream:
        for size in sorted(sizes):
            while block := stream.read(min(size - done, 1 << 20)):
                digest.update(block)
                done += len(block)
            digests[done] = digest.hexdigest()
    return digests
