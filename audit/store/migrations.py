"""How a store of an earlier version becomes today's: in its file for an ingest, and only in appearance for a report."""

from dataclasses import dataclass

from audit.store.database import Database
from audit.store.sql import identifier


@dataclass(frozen=True)
class Migration:
    """The columns that one version adds at the end of each table, with their types. Older rows hold null there."""

    records: dict[str, str]
    kinds: dict[str, str]


# The first leads from version 1 to 2, and so on. A step that was released never changes.
MIGRATIONS = (
    Migration(
        records={
            "user_key": "varchar",
            "cost_usd": "double",
            "response_id": "varchar",
            "output_began": "boolean",
            "logged_by": "varchar",
        },
        kinds={"logged_by": "varchar"},
    ),
)
VERSION = len(MIGRATIONS) + 1


def migrate_records(database: Database, version: int) -> None:
    """Alter `records`, step by step. What follows from them must then be worked out again."""
    for step in MIGRATIONS[version - 1 :]:
        for name, kind in step.records.items():
            database.execute(f"alter table records add column {identifier(name)} {kind}")


def view_as_current(database: Database, version: int) -> None:
    """Hide a settled store's tables behind temporary views of today's shape, which copy and write nothing."""
    if not (steps := MIGRATIONS[version - 1 :]):
        return
    store = identifier(database.row("store/file:catalog")["name"])
    for table, added in (("records", [step.records for step in steps]), ("kinds", [step.kinds for step in steps])):
        nulls = [f"null::{kind} as {identifier(name)}" for columns in added for name, kind in columns.items()]
        # A view has no rowid of its own.
        selected = ", ".join(["*", *nulls, *["rowid"] * (table == "records")])
        database.execute(f"create temp view {table} as select {selected} from {store}.main.{table}")
