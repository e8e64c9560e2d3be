"""One DuckDB connection, set up to stay offline and to leave nothing behind."""

from __future__ import annotations

import glob
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import duckdb

from audit.core.errors import DISK_FULL, NO_ROOM, AuditError, QueryError
from audit.core.rows import Row, StreamedRows
from audit.core.workspace import Resources
from audit.store.sql import identifier, sql

if TYPE_CHECKING:
    from numpy.typing import NDArray

_STORAGE_FORMAT = "v1.4.0"
_DEFAULT_MEMORY_MB = 1300
_MEMORY_MB_PER_THREAD = 200
_SHARE_OF_OFFERED_MEMORY = 0.7  # the rest is for Python and the buffers that DuckDB does not count
_BATCH_ROWS = 100_000
_PARSED: dict[str, list[duckdb.Statement]] = {}  # parsing is a tenth of the time of a question about a small log


class Database:
    def __init__(self, resources: Resources, path: str = ":memory:", *, read_only: bool = False) -> None:
        self.resources = resources
        self._path = path
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # a load writes each batch over an earlier one
            "python_enable_replacements": False,
            "storage_compatibility_version": _STORAGE_FORMAT,
            "temp_directory": str(resources.scratch / f"spill-{id(self) if path == ':memory:' else 'store'}"),
        }
        with _explained():
            self._connection = duckdb.connect(path, read_only=read_only, config=settings)
        self._defined: set[str] = set()
        self._is_open = True
        self.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
        # DuckDB's own defaults allow for a container's limits, so ours never exceed them.
        offered = self.row("store/session:resources")
        room_mb = int(_SHARE_OF_OFFERED_MEMORY * offered["memory_bytes"] / 1e6)
        threads = resources.threads or max(
            min(offered["threads"], _usable_cores(), room_mb // _MEMORY_MB_PER_THREAD), 1
        )
        memory_mb = min(max(_DEFAULT_MEMORY_MB, _MEMORY_MB_PER_THREAD * threads), room_mb)
        self.execute(
            "set threads = $threads; set memory_limit = $memory",
            threads=threads,
            memory=resources.memory_limit or f"{memory_mb}MB",
        )

    def sibling(self) -> Database:
        """A second connection, with its own zone, macros and temporary tables. The two share one limit on memory."""
        other = copy(self)
        other._connection, other._defined, other._path = self._connection.cursor(), set(), ":memory:"
        other.execute("set enable_progress_bar = false")
        return other

    def close(self) -> None:
        self._is_open = False
        with _explained():
            self._connection.close()

    def execute(self, statement: str, **values: object) -> duckdb.DuckDBPyConnection:
        """Run SQL text, binding those of ``values`` that each of its statements names."""
        if not self._is_open:
            raise AuditError("these logs are closed; ask inside the `with` block, or open them again")
        with _explained(self._path):
            if statement not in _PARSED:
                _PARSED[statement] = self._connection.extract_statements(statement)
            for part in _PARSED[statement]:
                named = {name: values[name] for name in part.named_parameters}
                self._connection.execute(part, named or None)
        return self._connection

    def run(self, name: str, **values: object) -> None:
        self.execute(sql(name), **values)

    def define(self, name: str) -> None:
        """Run a file of macros or views, once."""
        if name not in self._defined:
            self.run(name)
            self._defined.add(name)

    def set_variables(self, **values: object) -> None:
        for name, value in values.items():
            self.execute(f"set variable {identifier(name)} = $value", value=value)

    def set_zone(self, zone: str) -> None:
        self.execute("set session TimeZone = $zone", zone=zone)

    def fetch(self, statement: str, **values: object) -> list[Row]:
        result = self.execute(statement, **values)
        keys = [column[0] for column in result.description]
        with _explained():
            return [dict(zip(keys, row, strict=True)) for row in result.fetchall()]

    def rows(self, name: str, **values: object) -> list[Row]:
        return self.fetch(sql(name), **values)

    def row(self, name: str, **values: object) -> Row:
        return self.rows(name, **values)[0]

    def arrays(self, statement: str, **values: object) -> dict[str, NDArray[Any]]:
        with _explained():
            return cast("dict[str, NDArray[Any]]", self.execute(statement, **values).fetchnumpy())

    def batches(self, statement: str, **values: object) -> Iterator[Any]:
        """Stream a result as Arrow tables. At least one comes, so that an empty result still has its columns."""
        import pyarrow as pa

        with _explained():
            reader: Any = self._connection.sql(statement, params=values or None).to_arrow_reader(_BATCH_ROWS)
            yield reader.schema.empty_table()
            yield from (pa.table(batch) for batch in reader)

    def each_row(self, statement: str, **values: object) -> Iterator[tuple[Any, ...]]:
        """Stream a result, while other statements run."""
        zone = self.row("store/session:inherited")["zone"]
        with _explained(), self._connection.cursor() as cursor:
            cursor.execute("set TimeZone = $zone", {"zone": zone}).execute(statement, values)
            while rows := cursor.fetchmany(512):
                yield from rows

    def streamed(self, statement: str, total: int, **values: object) -> StreamedRows:
        return StreamedRows(
            total,
            lambda count: self.fetch(f"from ({statement}\n) limit $row_limit", row_limit=count, **values),
            lambda: self.batches(statement, **values),
        )

    def locked_copy(self, statement: str, zone: str, **values: object) -> Database:
        """A database that holds only a statement's rows, as `decisions`. Locking it leaves this one as it was."""
        file = Path(tempfile.mkdtemp(dir=self.resources.scratch)) / "decisions.parquet"
        self.execute(f"copy ({statement}) to $file (format parquet, compression lz4)", file=str(file), **values)
        locked = Database(self.resources)
        locked.set_zone(zone)
        locked.run("store/session:open_copy", file=str(file))
        locked.run("store/session:lock_down")
        return locked

    def copy_to(self, file: Path, while_empty: Callable[[], None]) -> None:
        """Write every table to a new file."""
        self.execute(f"attach $file as audit_copy (storage_version '{_STORAGE_FORMAT}')", file=str(file))
        while_empty()
        own = identifier(self.row("store/session:inherited")["catalog"])
        self.execute(f"copy from database {own} to audit_copy; detach audit_copy")

    def statement_types(self, text: str) -> list[str]:
        with _explained():
            return [part.type.name for part in self._connection.extract_statements(text)]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("begin")
        try:
            yield
        except AuditError:
            # A fatal error has already rolled back, and closed the database.
            try:
                self._connection.rollback()
            except duckdb.Error:
                self._defined.clear()
            raise
        self.execute("commit")

    def track_progress(self) -> None:
        self.execute("set enable_progress_bar = true; set enable_progress_bar_print = false; set progress_bar_time = 0")

    def progress(self) -> float:
        """The finished share of the running statement. Safe to call from another thread."""
        return max(self._connection.query_progress(), 0) / 100


def as_json(value: object) -> str:
    """A table of values as one bound parameter, which is far quicker than binding a list of structs."""
    return json.dumps(value, default=str)


def literal_path(path: Path, scratch: Path) -> str:
    """A name under which DuckDB, which takes every path for a pattern, reads just this file."""
    text = str(path)
    if os.name == "posix" and ("\\" in text or not text.isprintable()):
        link = Path(tempfile.mkdtemp(dir=scratch)) / "link"
        link.symlink_to(path)
        text = str(link)
    return glob.escape(text)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _explained(store: str = ":memory:") -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise AuditError("out of memory; raise --memory-limit or lower --threads") from None
    except duckdb.Error as error:
        is_about_files = isinstance(error, duckdb.IOException | duckdb.TransactionException | duckdb.FatalException)
        # DuckDB passes on the system's error only as text. Names of files stand in quotes, and are left out.
        unquoted = re.sub(r'".*"', "", str(error))
        if is_about_files and any(os.strerror(code) in unquoted for code in NO_ROOM):
            raise AuditError(DISK_FULL) from None
        if store != ":memory:" and isinstance(error, duckdb.IOException | duckdb.SerializationException):
            raise damaged_store(store) from None
        raise QueryError(type(error).__name__.removesuffix("Exception"), str(error)) from None


def damaged_store(path: str) -> AuditError:
    return AuditError(f"the store {path} is damaged; restore it from a backup, or ingest into a new one")
