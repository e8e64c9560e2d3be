"""The `records` table of a load. Nulls take as long to store as values, so a column is virtual until it is filled."""

from collections.abc import Collection

from audit.store.database import Database
from audit.store.sql import identifier

_UNLESS_FILLED = {"is_copy": "false", "is_call": "true", "opens_row": "true"}
_TEXT_PER_TABLE_BYTE = 3  # in a log with no prompts; one with prompts has too few rows for the choice to matter
_TEXT_PER_PACKED_BYTE = 8


class RecordsTable:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.run("load/account:attach", file=str(database.resources.scratch / f"load-{id(database)}"))
        database.run("store/tables")
        database.run("load/account:prepare")
        self._types = {row["column_name"]: row["column_type"] for row in database.rows("load/account:columns")}
        self._stored: set[str] | None = None
        self._room_for_text = _TEXT_PER_TABLE_BYTE * database.row("store/session:resources")["memory_bytes"]

    def expect(self, size: int, *, is_packed: bool) -> None:
        """Allow for one more file. Compressing takes time, so it begins only once the rows would not fit in memory."""
        had_room = self._room_for_text >= 0
        self._room_for_text -= size * (_TEXT_PER_PACKED_BYTE if is_packed else 1)
        if had_room and self._room_for_text < 0:
            self._database.run("load/account:compress")

    def make_room_for(self, columns: Collection[str]) -> None:
        if self._stored is None:
            self._stored = {*columns, "is_copy"}
            listed = ", ".join(self._definition(name) for name in self._types)
            self._database.execute(f"create or replace table records ({listed})")
        for name in (name for name in columns if name not in self._stored):
            self._stored.add(name)
            self._database.execute(
                f"alter table records drop column {identifier(name)}; "
                f"alter table records add column {self._definition(name)}"
            )

    def _definition(self, name: str) -> str:
        column = f"{identifier(name)} {self._types[name]}"
        value = _UNLESS_FILLED.get(name, "null")
        is_stored = name in (self._stored or ())
        return f"{column} default {value}" if is_stored else f"{column} generated always as ({value}) virtual"
