"""The records of a load.

Nulls take as long to store as values, so the table `main.records` has only the columns that are filled. Queries read
`records`, a view that has them all.
"""

from collections.abc import Collection, Sequence

from audit.config import Reading
from audit.core.errors import AuditError, QueryError
from audit.core.privacy import ADDRESS, PRIVATE_KEY, SECRET
from audit.endings.bodies.errors import LIMIT_ERROR
from audit.ingest.load.account import FileLoad
from audit.ingest.load.formats import Format
from audit.ingest.load.statement import TextFields, filled_fields, insert, selects, stored_columns
from audit.store.database import Database
from audit.store.sql import identifier
from audit.store.tables import RECORD_COLUMNS

# A load needs the last two to account for every row. A store never holds them.
_COLUMNS = RECORD_COLUMNS | {
    "is_doubtful": "boolean",  # the general reader must read its row again
    "misread": "bigint",  # one bit per field of the wrong type, in the order of FIELDS; and the three of `date_order`
}
_UNLESS_FILLED = {"is_copy": "false", "is_call": "true"}
_TEXT_PER_TABLE_BYTE = 3  # in a log with no prompts; one with prompts has too few rows for the choice to matter


class RecordsTable:
    def __init__(self, database: Database, reading: Reading, only: Sequence[str] | None) -> None:
        self.database, self.only, self._reading = database, only, reading
        database.set_zone(reading.log_tz)
        database.set_variables(time_format=reading.time_format, time_pattern=reading.time_format or "%Y")
        database.set_variables(limit_error=LIMIT_ERROR.pattern, address=ADDRESS, secret=SECRET, private_key=PRIVATE_KEY)
        database.define("load/casts")
        database.define("load/labels")
        database.define("formats/_shared")
        database.run("load/account:attach", file=str(database.resources.scratch / f"load-{id(database)}"))
        database.run("store/file:create_sources")
        self._stored = {"source_id"}
        self._named: dict[tuple[str, ...], list[str]] = {}
        self.make_room_for(["timestamp", "is_copy"])
        self._room_for_text = _TEXT_PER_TABLE_BYTE * database.row("store/session:resources")["memory_bytes"]

    def expect(self, size: int) -> None:
        """Allow for one more file. Compressing takes time, so it begins only once the rows would not fit in memory."""
        had_room = self._room_for_text >= 0
        self._room_for_text -= size
        if had_room and self._room_for_text < 0:
            self.database.run("load/account:compress")

    def insert(self, format: Format, text: TextFields, loads: Sequence[FileLoad]) -> None:
        if (steps := tuple(selects(format, text))) not in self._named:
            self._named[steps] = self.database.row("load/read:names_given", selects=list(steps))["names"] or []
        filled = filled_fields(self._named[steps], text, self._reading)
        columns = stored_columns(filled, self.only)
        self.make_room_for(columns)
        statement = insert(format, text, self._reading, filled, columns)
        names = {"named_ids": [load.source_id for load in loads], "names": [load.opened.file.name for load in loads]}
        try:
            self.database.execute(statement, **text.values, **names)
        except QueryError as error:
            if error.kind in ("Binder", "Parser") and "files" not in text.values:  # no log text is in such a message
                raise AuditError(f"queries/formats/{format.name}.sql: {error.detail.splitlines()[0]}") from None
            raise

    def make_room_for(self, columns: Collection[str]) -> None:
        added = [
            f"alter table main.records add column {_definition(name)};" for name in columns if name not in self._stored
        ]
        if added:
            self._stored.update(columns)
            padded = (
                identifier(name)
                if name in self._stored
                else f"{_UNLESS_FILLED.get(name, 'null')}::{kind} as {identifier(name)}"
                for name, kind in _COLUMNS.items()
            )
            view = f"create or replace view records as select rowid as rowid, {', '.join(padded)} from main.records"
            self.database.execute("".join([*added, view]))


def _definition(name: str) -> str:
    return f"{identifier(name)} {_COLUMNS[name]} default {_UNLESS_FILLED.get(name, 'null')}"
