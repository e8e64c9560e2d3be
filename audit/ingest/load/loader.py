"""Files into `records`. Each goes one way: open, find the calls, load, account.

There are two readers, which give the same records. The one in `flat/` is DuckDB alone: it reads the usual rows of large
logs that have no bodies. The one in `general/` takes their odd rows, and all other files, through Python.
"""

import hashlib
import json
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import PurePath

from audit.config import Reading
from audit.core.errors import AuditError, QueryError
from audit.core.phrases import squashed
from audit.core.progress import Progress
from audit.ingest.load.account import FileLoad, Loaded, account
from audit.ingest.load.flat.plan import Plan, Planner
from audit.ingest.load.flat.reader import FlatReader
from audit.ingest.load.formats import formats, usual_names
from audit.ingest.load.general.calls import CallReader, Origin, Tally
from audit.ingest.load.general.finder import Finder
from audit.ingest.load.general.reader import GeneralReader
from audit.ingest.load.general.side_files import refuse_side_file
from audit.ingest.load.general.spool import Spool
from audit.ingest.load.own_output import refuse_own_output
from audit.ingest.load.paths import segments
from audit.ingest.load.statement import spooled
from audit.ingest.load.table import RecordsTable
from audit.ingest.open import compression
from audit.ingest.open.containers import unpack
from audit.ingest.open.documents import Document, HasNoCalls, NotALog
from audit.ingest.open.files import TABLE, InputFile, reading_errors
from audit.ingest.open.layouts import DOCKER, LINES, OpenedFile, open_file
from audit.ingest.open.pairs import Pairs
from audit.store.database import Database, as_json, literal_path

SAMPLED_ROWS = (8, 20_000, 400)  # at least per file, in all, at most per file
MANY_ODD_ROWS = 20_000  # more than this are worth a second plan, to keep them out of Python
_MOST_EXAMPLES = 600
_MOST_BYTES_HELD = 96 << 20  # of small files that wait for a batch

OnSample = Callable[[OpenedFile, list[Document]], None]


@dataclass
class _Group:
    """Files that share a plan."""

    sample: list[Document] = field(default_factory=list)
    waiting: list[FileLoad] = field(default_factory=list)
    plan: Plan | None = None


class Loader:
    def __init__(
        self,
        database: Database,
        reading: Reading,
        progress: Progress | None = None,
        *,
        only: Sequence[str] | None = None,
        positions: bool = True,
    ) -> None:
        """With ``only``, a load of one file keeps just those fields; it still checks every value."""
        self.database, self.reading, self.progress = database, reading, progress or Progress()
        self.positions = positions
        self._spool = Spool(database.resources.scratch)
        self._general = GeneralReader(reading, self._spool, database.row("store/session:resources")["threads"])
        _check(database, reading)
        self.table = RecordsTable(database, reading, only)
        self._planner = Planner(reading)
        self._finder = Finder(reading)
        self._flat = FlatReader(self.table)
        self._groups: dict[Hashable, _Group] = {}
        self._loaded = Loaded()
        self._loads: dict[InputFile, FileLoad] = {}
        self._failed_ids: list[int] = []
        self._if_no_calls: dict[InputFile, NotALog] = {}

    def load(self, files: Sequence[InputFile], on_sample: OnSample | None = None) -> Loaded:
        unpacked = unpack(files, self.database.resources.scratch)
        files, self._loaded.passed_over = unpacked.files, unpacked.refused
        if len(files) > 1:  # rows with no id are copies only if every field is equal
            self.table.only = None
        least, in_all, most = SAMPLED_ROWS
        self.sample_size = min(max(least, in_all // (len(files) or 1)), most)
        self.progress.begin("Reading", sum(file.size for file in files))
        self._names = {PurePath(file.name).name for file in files}
        held = 0
        with closing(self._general):
            for file in files:
                with self._passing_over(file):
                    held += self._open(file, on_sample)
                if held > _MOST_BYTES_HELD:
                    held = 0
                    self._read_groups()
            self._read_groups()
            self._general.finish()
        self._pass_over_empty(files)
        for format, (paths, names) in self._spool.files.items():
            text = spooled([literal_path(path, self.database.resources.scratch) for path in paths], names)
            self.table.insert(formats()[format], text, list(self._loads.values()))
        self._refuse_garbled_names()
        self._loaded.excuse_other_tables(self._loads)
        if self._failed_ids:
            self.database.run("store/file:drop_sources", source_ids=self._failed_ids)
        self._loaded.sources = sources = account(self.database, self.reading, list(self._loads.values()))
        self.database.run("store/file:add_sources", sources=as_json([vars(source) for source in sources]))
        return self._loaded

    @contextmanager
    def _passing_over(self, file: InputFile) -> Iterator[None]:
        """A file that proves to be no log, or to be damaged, leaves no records and stops no other."""
        try:
            with reading_errors(file):
                yield
        except NotALog as why:
            self._loaded.passed_over.append((file, why))
            if load := self._loads.pop(file, None):
                self._failed_ids.append(load.source_id)

    def _open(self, file: InputFile, on_sample: OnSample | None) -> int:
        """Read a file, or leave it waiting in its group. Returns the bytes that it then holds in memory."""
        refuse_side_file(file)
        own = [squashed(segments(path)[0]) for item in self.reading.fields.values() for path in item.paths]
        opened = open_file(file, self.database, {*usual_names(), *own})
        sample = list(islice(opened.documents(), self.sample_size + 1))
        is_whole = len(sample) <= self.sample_size
        refuse_own_output(file, next((row.value for row in sample if row.value), {}), self._names)
        if on_sample:
            on_sample(opened, sample)
        load = self._loads[file] = FileLoad(
            len(self._loads) + len(self._failed_ids), opened, self._head(opened, sample)
        )
        self.table.expect(opened.text_size)
        if opened.codec == compression.PARQUET:
            compression.verify(file.name, file.path, opened.codec)
        if not is_whole and (look := self._planner.look_of(opened, sample)):
            group = self._groups.setdefault(look, _Group())
            group.waiting.append(load)
            if len(group.sample) < _MOST_EXAMPLES:
                group.sample += [*sample, *opened.probes()]
            return len(opened.content or b"")
        self._if_no_calls[file] = _no_calls(opened, sample)
        self._general.read(load, sample if is_whole else None, len(sample) == 1 and sample[0].position == 1)
        self._finish(load)
        return 0

    def _pass_over_empty(self, files: Sequence[InputFile]) -> None:
        for file, why in self._if_no_calls.items():
            if (load := self._loads.get(file)) and not load.tally.formats:
                with self._passing_over(file):
                    lines = load.tally.lines_with_unread_reasons
                    raise _has_unread_reasons(file, min(lines)) if lines else why
        places = {file: place for place, file in enumerate(files)}
        self._loaded.passed_over.sort(key=lambda item: places.get(item[0], -1))

    def _refuse_garbled_names(self) -> None:
        """A stray byte in a prompt does no harm. In a name, it would merge two routes that differ in an accent."""
        decoded = {load.source_id: load for load in self._loads.values() if load.tally.formats or load.opened.header}
        for row in self.database.rows("load/account:garbled", source_ids=list(decoded)) if decoded else ():
            opened = decoded[row["source_id"]].opened
            with self._passing_over(opened.file):
                opened.require_valid_text()

    def _finish(self, load: FileLoad) -> None:
        load.opened = replace(load.opened, content=None)
        self.progress.advance(load.opened.file.size)

    def _head(self, opened: OpenedFile, sample: list[Document]) -> str:
        """A digest of the first row. Stores keep it, so the way that it is computed must never change."""
        if opened.layout == DOCKER:
            sample = list(islice(replace(opened, layout=LINES).documents(), 1))
        filled = [document for document in sample if document.value]
        first = min(filled, key=lambda document: isinstance(document.value, Pairs), default=None)
        row = first and first.value
        if first and (found := self._finder.matches(first)) and not found[0].format.within:
            row = next((frame.value for frame in found[0].frames[1:] if frame.is_one_of_many and frame.key), row)
        if row and opened.file.kind == TABLE:  # a column that is added later is null in the earlier rows
            row = {key: value for key, value in row.items() if value is not None}
        return hashlib.sha256(json.dumps(row, sort_keys=True, default=str).encode()).hexdigest()[:16]

    def _read_groups(self) -> None:
        for group in (group for group in self._groups.values() if group.waiting):
            group.plan = group.plan or self._planner.plan(group.sample)
            left = self._through_duckdb(group)
            if sum(len(positions or ()) for positions in left.values()) > MANY_ODD_ROWS and self._widened(group, left):
                self.database.run("store/file:drop_sources", source_ids=[load.source_id for load in group.waiting])
                left = self._through_duckdb(group)
            sampled = Tally()
            examples = (Document(2, 2, row) for row in (group.plan.examples if group.plan else ()))
            list(CallReader(self.reading, Origin(group.waiting[0].opened.file), sampled).read(examples))
            for load in group.waiting:
                load.sampled = sampled
                if load.source_id in left:
                    with self._passing_over(load.opened.file):
                        self._read_rows_left(load, left[load.source_id])
                self._finish(load)
            group.waiting = []

    def _through_duckdb(self, group: _Group) -> dict[int, list[int] | None]:
        """Returns the positions of the rows that are left in each file, or None for all its rows."""
        ids = [load.source_id for load in group.waiting]
        failed = self._flat.read(group.plan, group.waiting) if group.plan else ids
        left: dict[int, list[int] | None] = dict.fromkeys(failed)
        if len(failed) == len(ids):
            return left
        flawed = [row["source_id"] for row in self.database.rows("load/account:flawed", source_ids=ids)]
        if numbered := ids if self.positions else flawed:
            self.table.make_room_for(["position"])
            self.database.run("load/account:number_rows", source_ids=numbered)
        doubtful = self.database.rows("load/account:doubtful", source_ids=flawed) if flawed else []
        return left | {row["source_id"]: row["positions"] for row in doubtful}

    def _widened(self, group: _Group, left: dict[int, list[int] | None]) -> bool:
        """Give a group a plan that also has examples of its odd rows. False if it would read few of them."""
        odd = [(load, positions) for load in group.waiting if (positions := left.get(load.source_id))]
        odd = odd[:: len(odd) // 20 + 1]
        step = sum(len(positions) for _, positions in odd) // _MOST_EXAMPLES + 1
        added = [row for load, positions in odd for row in load.opened.documents({*positions[::step]})]
        group.sample += added
        old, wider = group.plan, self._planner.plan(group.sample)
        if not (old and wider) or 4 * (len(wider.examples) - len(old.examples)) < len(added):
            return False
        group.plan = wider
        return True

    def _read_rows_left(self, load: FileLoad, positions: list[int] | None) -> None:
        if positions is not None:
            self.database.run("load/account:drop_rows", source_id=load.source_id, positions=as_json(positions))
            load.tally.has_whole_calls = True
        self._general.read(load, None if positions is None else load.opened.documents({*positions}))


def _has_unread_reasons(file: InputFile, line: int) -> NotALog:
    return NotALog(
        f"{file.name} seems to hold stop reasons, first on line {line:,}, in a form that audit cannot read; "
        "map them with --field native_reason=PATH, or log each call as one JSON object"
    )


def _no_calls(opened: OpenedFile, sample: list[Document]) -> NotALog:
    name = opened.file.name
    if b"slot print_timing:" in (opened.content or b"")[: 1 << 20]:
        return NotALog(f"{name} is llama.cpp's default log, which holds no stop reasons; start the server with -v")
    if not sample:
        return NotALog(f"{name} has no rows", harmless=opened.header is None or opened.header.is_sure)
    if not any(document.value for document in sample):
        return NotALog(f"{name} has no whole JSON object or row in it")
    return HasNoCalls(
        f"{name} has no stop reason field that audit knows, so no rate can be given; "
        "`audit inspect` shows what it holds, and --field native_reason=PATH maps one"
    )


def _check(database: Database, reading: Reading) -> None:
    for name, mapped in (*reading.fields.items(), *reading.labels.items()):
        try:
            if mapped.pattern:
                re.compile(mapped.pattern)
                database.rows("load/read:try_pattern", pattern=mapped.pattern)
        except (re.error, QueryError):
            raise AuditError(f"the pattern for {name} is not a valid regular expression (RE2 syntax)") from None
    try:
        if reading.time_format:
            database.rows("load/read:try_time_format", time_format=reading.time_format)
    except QueryError:
        raise AuditError(f'time_format {reading.time_format!r} is not valid; write one like "%d/%m/%Y %H:%M"') from None
