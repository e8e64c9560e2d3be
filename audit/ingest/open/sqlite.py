"""A SQLite database's tables as JSON lines. The database is never written to, and no file is left beside it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from audit.ingest.open.compression import damaged
from audit.ingest.open.documents import NotALog
from audit.ingest.open.files import InputFile, scratch_file
from audit.store.sql import identifier, sql

MAGIC = b"SQLite format 3\0"
_WAL_MODE_AT, _WAL_MODE = 18, 2  # a byte of the header
_OF_MLFLOW = {"spans", "trace_tags", "trace_request_metadata"}
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=lambda blob: blob.decode(errors="replace"))


def tables_as_jsonl(file: InputFile, scratch: Path) -> list[tuple[str, Path]]:
    """The name and the copy of each table that has rows."""
    try:
        with closing(sqlite3.connect(f"{_readable(file, scratch).as_uri()}?mode=ro", uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("begin")  # all tables as of one moment
            names = [name for (name,) in database.execute(sql("load/read:sqlite_tables"))]
            queries = {name: f"select * from {identifier(name)}" for name in names}
            if queries.keys() >= _OF_MLFLOW:
                queries["spans"] = sql("load/read:mlflow_spans")
            copies = [(name, _copy(database.execute(query), scratch)) for name, query in queries.items()]
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise NotALog(f"{file.name} is locked by another program; try again, or give a copy") from None
        raise damaged(file.name, "SQLite") from None
    return [(name, path) for name, path in copies if path.stat().st_size]


def _readable(file: InputFile, scratch: Path) -> Path:
    """SQLite makes a -shm and a -wal file even to read in WAL mode. Unless a writer has made them, read a copy."""
    with file.path.open("rb") as stream:
        is_in_wal_mode = _WAL_MODE in stream.read(_WAL_MODE_AT + 1)[_WAL_MODE_AT:]
    own = file.path.resolve()
    wal = file.beside(f"{Path(file.name).name}-wal") if file.container else Path(f"{own}-wal")
    if not is_in_wal_mode or (Path(f"{own}-shm").exists() and wal.exists()):
        return own
    copy = shutil.copyfile(own, scratch_file(scratch))
    if wal.exists():
        shutil.copyfile(wal, f"{copy}-wal")
    return copy


def _copy(rows: sqlite3.Cursor, scratch: Path) -> Path:
    names, path = [column[0] for column in rows.description], scratch_file(scratch)
    with path.open("w", encoding="utf-8", newline="\n") as copy:
        copy.writelines(_ENCODER.encode(dict(zip(names, row, strict=True))) + "\n" for row in rows)
    return path
