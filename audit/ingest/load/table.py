"""The `records` table of a load. Nulls take as long to store as values, so a column is virtual until it is filled."""

from collections.abc import Collection

from audit.store.database import Database
from audit.store.sql import identifier

_UNLESS_FILLED = {"is_copy": "false", "is_call": "true", "opens_row": "true"}


class RecordsTable:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.run("load/account:attach", file=str(database.resources.scratch / f"load-{id(database)}"))
        database.run("store/tables")
        database.run("load/account:prepare")
        self._types = {row["column_name"]: row["column_type"] for row in database.rows("load/account:columns")}
        self._stored: set[str] | None = None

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
