"""The store file: sanitized records that outlive their logs.

It holds `meta`, and the `sources` and `records` of tables.py. Its other tables
follow from those, and are worked out again whenever `meta` does not say that they are current.
"""

import json
import os
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, fields, replace
from datetime import datetime
from pathlib import Path

from audit.config import FieldPath, Reading
from audit.core.accounts import Source, Unread
from audit.core.errors import AuditError, QueryError
from audit.core.scratch import Scratch, copy_access
from audit.core.workspace import Resources
from audit.store.additions import apply_additions, work_out_additions
from audit.store.context import give_back
from audit.store.database import Database, as_json, damaged_store, literal_path
from audit.store.derived import KEPT_IN_A_STORE, settle, unsettle
from audit.store.library import Library
from audit.store.sql import sql
from audit.store.tables import VERSION, add_missing_columns, create_tables

_APPLICATION = "truncation-audit"
_OPENING_TRIES = 3
_DERIVATION = "4"  # raise it when the rule for copies or a tally changes, and the next ingest derives them again


# DuckDB shares one instance, and so its settings, among a process's connections to a file. And closing any other handle
# on the file would drop the process's lock on it.
_OPEN: dict[Path, list["StoreFile"]] = {}


class StoreFile:
    def __init__(self, path: str, resources: Resources, *, writable: bool = False) -> None:
        self.path, self._writable = path, writable
        # The sources added since this process last brought the store up to date, or None if more may have changed.
        self._added: list[int] | None = None
        self._file = file = Path(path).resolve()
        if str(file) != str(file).encode(errors="replace").decode():
            raise AuditError(f"DuckDB cannot open {file}, whose path is not UTF-8; rename it")
        self._borrowed: Scratch | None = None
        if others := _OPEN.get(file):
            if writable or others[0]._writable:
                raise AuditError(f"the store {path} is open elsewhere in this program; close it there first")
            resources = others[0].database.resources
        else:
            self._require_duckdb(resources)
        self.database: Database = self._connected(resources)
        if others and resources.owner:
            self._borrowed = resources.owner
            self._borrowed.hold()
        _OPEN.setdefault(file, []).append(self)
        try:
            self.version = self._checked_version()
        except AuditError:
            self.close()
            raise

    def _require_duckdb(self, resources: Resources) -> None:
        try:
            if self._writable and not os.path.lexists(self.path):
                _create(self._file, resources)
            with self._file.open("rb") as opened:
                is_duckdb = opened.read(12)[8:] == b"DUCK"
        except FileNotFoundError:
            path = self.path
            raise AuditError(f"there is no store at {path}; make one with `audit ingest PATH --db {path}`") from None
        except OSError as error:
            raise AuditError(f"cannot open the store {self.path}: {error.strerror}") from None
        if not is_duckdb:
            raise self._foreign()
        try:
            if self._writable:  # DuckDB keeps its log of changes beside the store
                tempfile.TemporaryFile(dir=self._file.parent).close()
        except OSError as error:
            raise AuditError(f"cannot write in the folder of the store {self.path}: {error.strerror}") from None

    def close(self) -> None:
        if self in _OPEN.get(self._file, ()):
            _OPEN[self._file].remove(self)
            self.database.close()
            if self._borrowed:
                self._borrowed.remove()

    @property
    def reading(self) -> Reading | None:
        """The mapping by which the store reads its files. None if it is new, or from before stores kept one."""
        if not (text := self._meta().get("reading")):
            return None
        kept = json.loads(text)
        for table in ("fields", "labels"):
            kept[table] = {name: FieldPath(tuple(item["paths"]), item["pattern"]) for name, item in kept[table].items()}
        return Reading(**kept)

    def keep_reading(self, reading: Reading) -> None:
        self._set("reading", as_json(asdict(replace(reading, input_format=None))))

    @property
    def sources(self) -> list[Source]:
        known = {field.name for field in fields(Source)}
        stored = (json.loads(row["details"]) for row in self.database.rows("store/file:sources"))
        return [Source(**{key: details[key] for key in details.keys() & known}) for details in stored]

    @property
    def unread(self) -> dict[str, Unread]:
        """The files that may hold calls and could not be read, by their full paths."""
        return {path: Unread(**file) for path, file in json.loads(self._meta().get("unread", "{}")).items()}

    def note_unread(self, forgotten: Collection[str], unread: Sequence[Unread] = ()) -> None:
        """Forget the files of these names, with all that they contain, and remember others."""
        before, gone = self.unread, {Path(name).resolve() for name in forgotten}
        kept = {
            path: file
            for path, file in before.items()
            if file.name not in forgotten and gone.isdisjoint((Path(path), *Path(path).parents))
        }
        kept |= {str(Path(file.name).resolve()): file for file in unread if file.may_be_a_log}
        if kept != before:
            self._set("unread", as_json({path: vars(file) for path, file in kept.items()}))

    @property
    def holds_deleted(self) -> bool:
        return bool(self._meta().get("holds_deleted"))

    @property
    def older_digests(self) -> set[str]:
        """Those of the sources that version 1 stored, which lack users and costs."""
        return {row["digest"] for row in self.database.rows("store/file:older_sources", version=2)}

    @property
    def is_finished(self) -> bool:
        """Whether the last ingest ran to its end."""
        return bool(self._meta().get("settled"))

    @property
    def is_up_to_date(self) -> bool:
        """Whether a report can rely on the stored copies, kinds and tallies."""
        return self.version == VERSION and self._meta().get("settled") == _DERIVATION

    def prepare_to_report(self) -> None:
        """A report never writes to a store, so one that is not up to date is read through a temporary copy."""
        if not self.is_up_to_date:
            self.database.run("store/file:private_copy")
            add_missing_columns(self.database)
            unsettle(self.database)

    def add(
        self,
        staged: Path | None,
        sources: Sequence[Source],
        staged_ids: Sequence[int],
        replaced: Sequence[int],
        superseded: Sequence[tuple[Source, Source]] = (),
    ) -> int:
        """Add whole sources and drop those that they replace, all or nothing.

        ``staged`` is a Parquet file, or None for the load on a sibling connection.
        Of each pair in ``superseded``, the older source loses the calls that the newer one holds too.
        Returns the number of records kept, which leaves out any from before the last pruning.
        """
        database = self.database
        with database.transaction():
            if superseded:  # records are compared as they were logged
                give_back(database)
            database.run("store/file:drop_sources", source_ids=list(replaced))
            ids = {"staged_ids": list(staged_ids), "source_ids": [source.source_id for source in sources]}
            file = literal_path(staged, database.resources.scratch) if staged else None
            adding = sql("store/file:add_records").format(staged=sql(f"store/file:from_{'worker' if file else 'load'}"))
            database.execute(adding, file=file, **ids)
            added: int = database.row("store/file:calls_in", before=None, **ids)["held"]
            details = [vars(source) | {"store_version": VERSION} for source in sources]
            database.run("store/file:add_sources", sources=as_json(details))
            for older, newer in superseded:
                database.run("store/runs")
                pair = {"older": older.source_id, "newer": newer.source_id}
                database.run("store/file:supersede", **pair, is_remapped=older.reading != newer.reading)
            self._set("settled", "")
        if replaced or superseded or self._added is None:
            self._added = None
        else:
            self._added += [source.source_id for source in sources]
        return added

    def remove(self, source_ids: Sequence[int]) -> None:
        self._added = None
        with self.database.transaction():
            self.database.run("store/file:drop_sources", source_ids=list(source_ids))
            self.ask_for_rewrite()
            self._set("settled", "")

    def readmit_from(self, moment: datetime) -> None:
        """Move an earlier pruning's cut-off back to ``moment``, so that older calls can be ingested again."""
        if (bar := self._meta().get("pruned_before")) and moment < datetime.fromisoformat(bar):
            self._set("pruned_before", moment.isoformat())

    def prune(self, before: datetime) -> int:
        self._added = None
        with self.database.transaction():
            pruned: int = self.database.row("store/file:calls_in", before=before, source_ids=[])["earlier"]
            is_changed = self.database.row("store/file:prune", before=before)["Count"]
            self._set("pruned_before", before.isoformat())
            if is_changed:
                self.ask_for_rewrite()
            self._set("settled", "")
        return pruned

    def derive_tables(self) -> None:
        """Work out, once, what every report would otherwise work out for itself."""
        if self._added and work_out_additions(self.database, self.sources, self._added):
            with self.database.transaction():
                apply_additions(self.database, self._added)
                self._set("settled", _DERIVATION)
        elif not self.is_up_to_date:
            self._settle_everything()
        self._added = []

    def ask_for_rewrite(self) -> None:
        """Deleted rows stay in the file's bytes. The mark outlasts a crash, so the next ingest finishes the job."""
        self._set("holds_deleted", "yes")

    def rewrite_if_asked(self) -> None:
        """Put a fresh copy in the file's place, in one step. Nothing more may be done with this connection."""
        if not self.holds_deleted:
            return
        draft = self._file.with_name(f".{self._file.name}.rewrite")
        with _removed_around(draft):
            self.database.run("store/file:checkpoint")  # a log of changes must not outlive the file that it belongs to
            self.database.copy_to(draft, lambda: copy_access(self._file, draft))
            with closing(Database(self.database.resources, str(draft))) as copy:
                copy.run("store/file:set_meta", key="holds_deleted", value="")
            draft.replace(self._file)

    def _settle_everything(self) -> None:
        """An older store is upgraded in the same transaction, so that a crash leaves it wholly old or wholly new."""
        database = self.database
        with database.transaction():
            add_missing_columns(database)
            database.run("store/file:recount")
            unsettle(database)
            settle(database, self.sources, can_be_undone=True)
            library = Library(database)
            for name in KEPT_IN_A_STORE:
                library.store(name, temporary=False)
            self._set("settled", _DERIVATION)
            self._set("schema_version", str(VERSION))
        self.version = VERSION

    def _meta(self) -> dict[str, str]:
        return {row["key"]: row["value"] for row in self.database.rows("store/file:meta")}

    def _set(self, key: str, value: str) -> None:
        self.database.run("store/file:set_meta", key=key, value=value)

    def _checked_version(self) -> int:
        try:
            meta = self._meta()
        except QueryError:
            raise self._foreign() from None
        if meta.get("application") != _APPLICATION:
            raise self._foreign()
        version = meta.get("schema_version", "")
        if not version.isdecimal() or int(version) < 1:
            raise damaged_store(self.path)
        if int(version) > VERSION:
            raise AuditError(
                f"{self.path} is a newer store (version {version}) than this audit reads (version {VERSION}); "
                "upgrade audit"
            )
        return int(version)

    def _foreign(self) -> AuditError:
        return AuditError(f"{self.path} is not an audit store, and was left untouched; give --db a store or a new name")

    def _connected(self, resources: Resources) -> Database:
        for _ in range(_OPENING_TRIES):  # another process may let go of the lock just after it turned this one away
            try:
                return Database(resources, str(self._file), read_only=not self._writable)
            except QueryError:
                self._require_access()
        raise damaged_store(self.path)

    def _require_access(self) -> None:
        """The cause comes from the system, as a file's name can mimic DuckDB's words."""
        try:
            with self._file.open("rb+" if self._writable else "rb") as opened:
                if sys.platform != "win32":
                    import fcntl

                    fcntl.lockf(opened, (fcntl.LOCK_EX if self._writable else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"the store {self.path} is locked by another process; try again when that has finished"
            raise AuditError(message) from None
        except OSError as error:
            raise AuditError(f"cannot write to the store {self.path}: {error.strerror}") from None


def _create(file: Path, resources: Resources) -> None:
    """Built under another name, so that a crash never leaves half a store."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}.new")
    with _removed_around(draft):
        try:
            database = Database(resources, str(draft))
        except QueryError:
            raise AuditError(f"cannot create a store in {file.parent}; check that the folder is writable") from None
        create_tables(database)
        database.run("store/file:create", application=_APPLICATION, version=str(VERSION))
        database.close()
        if not file.exists():
            draft.rename(file)


@contextmanager
def _removed_around(draft: Path) -> Iterator[None]:
    """A crash may have left one behind."""

    def remove() -> None:
        draft.unlink(missing_ok=True)
        Path(f"{draft}.wal").unlink(missing_ok=True)

    remove()
    try:
        yield
    finally:
        remove()
