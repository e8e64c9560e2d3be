"""The relations of queries/library and queries/reports, made on one connection as statements need them.

Nothing here is ever replaced, so no query depends on which ran before it.
"""

from collections.abc import Callable, Iterable

from audit.store.database import Database, as_json
from audit.store.sql import identifier, relations, relations_used


class Library:
    def __init__(self, database: Database, present: Iterable[str] = ()) -> None:
        """``present`` names the stored relations that the database already holds."""
        self.database = database
        self.suppliers: dict[str, Callable[[], object]] = {}  # the rows of each relation that Python supplies
        self._made = set(present)
        self._kept: dict[str, str] = {}

    def ready(self, statement: str) -> str:
        """The statement, once all that it uses exists."""
        for name in relations_used(statement):
            if name not in self._made:
                self._make(name)
        return statement

    def keep(self, statement: str, **values: object) -> str:
        """The name of a table that holds a statement's result for these values."""
        key = repr((statement, values))
        if key not in self._kept:
            self.ready(statement)
            table = f"kept_{len(self._kept)}"
            self.database.execute(f"create temp table {table} as {statement}", **values)
            self._kept[key] = table
        return self._kept[key]

    def store(self, name: str, *, temporary: bool = True) -> None:
        self._define(name)
        call, values = f"{identifier(name)}()", {}
        if name in self.suppliers:
            call, values = f"{identifier(name)}($rows)", {"rows": as_json(self.suppliers[name]())}
        kind = "temp table" if temporary else "table"
        self.database.execute(f"create or replace {kind} {identifier(name)} as from {call}", **values)
        self._made.add(name)

    def _make(self, name: str) -> None:
        if relations()[name].is_stored:
            self.store(name)
        else:
            self._define(name)
            self._made.add(name)

    def _define(self, name: str) -> None:
        statement = relations()[name].statement
        self.ready(statement.partition(name)[2])
        self.database.execute(statement.replace("create temp", "create or replace temp", 1))
