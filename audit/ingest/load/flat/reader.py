"""Runs the flat reader over the files that share a plan."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from audit.core.errors import NO_ROOM, QueryError
from audit.ingest.load.account import FileLoad
from audit.ingest.load.flat.batches import own_batches, shared_batch
from audit.ingest.load.flat.plan import Plan
from audit.ingest.load.flat.query import STRICT, TOLERANT, flat_fields, template
from audit.ingest.load.formats import RECORD, formats
from audit.ingest.load.statement import unwanted_names
from audit.ingest.load.table import RecordsTable
from audit.ingest.open import compression
from audit.ingest.open.documents import NotALog
from audit.ingest.open.files import scratch_file
from audit.ingest.open.layouts import ARRAY, LINES
from audit.store.database import as_json, literal_path

SMALLEST_TO_HALVE = 1 << 20  # bytes. A group that fails is halved; below this, the general reader is quicker


class FlatReader:
    def __init__(self, table: RecordsTable) -> None:
        self._table, self._database = table, table.database
        self._scratch = table.database.resources.scratch
        self._proven: dict[int, tuple[Plan, bool]] = {}  # holding a plan keeps its id its own

    def read(self, plan: Plan, loads: Sequence[FileLoad]) -> list[int]:
        """Returns the sources that DuckDB could not read, of which nothing is kept."""
        large = [load for load in loads if load.opened.layout == LINES and load.opened.content is None]
        shared = [load for load in loads if load.opened.layout != LINES or load.opened.content is not None]
        return [source for part in (shared, *([load] for load in large)) if part for source in self._read(plan, part)]

    def _read(self, plan: Plan, loads: Sequence[FileLoad]) -> list[int]:
        ids = [load.source_id for load in loads]
        try:
            if loads[0].opened.layout != LINES or not self._in_batches(plan, loads):
                self._whole_files(plan, loads)
        except (QueryError, NotALog):  # a damaged file or array, or a row too long for DuckDB's buffer
            self._drop(loads)
            if len(loads) == 1 or sum(load.opened.file.size for load in loads) < SMALLEST_TO_HALVE:
                return ids
            return self._read(plan, loads[: len(loads) // 2]) + self._read(plan, loads[len(loads) // 2 :])
        return []

    def _drop(self, loads: Sequence[FileLoad]) -> None:
        self._database.run("store/file:drop_sources", source_ids=[load.source_id for load in loads])

    def _in_batches(self, plan: Plan, loads: Sequence[FileLoad]) -> bool:
        """False if the temporary folder has no room for a batch. The files can then be read in place, more slowly."""
        try:
            with TemporaryDirectory(dir=self._scratch) as folder:
                how = as_json(template(plan)).encode(), Path(folder)
                with closing(own_batches(loads[0], *how) if len(loads) == 1 else shared_batch(loads, *how)) as batches:
                    for path in batches:
                        self._batch(plan, loads, path)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            self._drop(loads)
            return False
        return True

    def _batch(self, plan: Plan, loads: Sequence[FileLoad], path: Path) -> None:
        values: dict[str, object] = {"source_id": loads[0].source_id if len(loads) == 1 else None, "source_ids": None}
        values |= {"files": literal_path(path, self._scratch), "layout": LINES, "codec": compression.PLAIN}
        with suppress(QueryError):
            if self._refuses_other_keys(plan, values):
                return self._insert(plan, STRICT, loads, values)
        return self._insert(plan, TOLERANT, loads, values)

    def _refuses_other_keys(self, plan: Plan, values: dict[str, object]) -> bool:
        """The strict read is trusted only once it has been seen to fail on a key that the plan lacks."""
        if id(plan) not in self._proven:
            path, rows = scratch_file(self._scratch), (template(plan), {"audit other key": 1})
            path.write_text("".join(f"{as_json(row)}\n" for row in rows))
            text = flat_fields(self._database, plan, STRICT, {}, ())
            steps = ", ".join(f"{name} as ({step})" for name, step in text.steps.items())
            given = values | text.values | {"source_id": 0, "files": literal_path(path, self._scratch)}
            try:
                self._database.fetch(f"with {steps} select {text.columns['is_odd']} from shaped", **given)
                self._proven[id(plan)] = plan, False
            except QueryError as error:
                self._proven[id(plan)] = plan, "audit other key" in error.detail
        return self._proven[id(plan)][1]

    def _whole_files(self, plan: Plan, loads: Sequence[FileLoad]) -> None:
        first = loads[0].opened
        is_json = first.layout in (LINES, ARRAY)
        for file in (load.opened for load in loads if is_json and load.opened.codec != compression.PLAIN):
            compression.verify(file.file.name, file.file.path, file.codec)
        paths = [literal_path(load.opened.for_duckdb(), self._scratch) for load in loads]
        values = {"source_id": None, "source_ids": [load.source_id for load in loads], "files": paths}
        source = TOLERANT if is_json else first.layout
        self._insert(plan, source, loads, {**values, "layout": first.layout, "codec": first.codec})

    def _insert(self, plan: Plan, source: str, loads: Sequence[FileLoad], values: dict[str, object]) -> None:
        types = dict(loads[0].opened.columns())
        text = flat_fields(self._database, plan, source, types, unwanted_names(self._table.only))
        text.values = {"columns": types} | text.values | values
        self._table.insert(formats()[RECORD], text, loads)
