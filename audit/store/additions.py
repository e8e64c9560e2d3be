"""Update copies and tallies for just the records that added sources can affect. The result equals a full pass."""

from collections.abc import Sequence

from audit.core.accounts import Source
from audit.store.context import has_changed_what_was_stored, keep_what_was_taken
from audit.store.database import Database
from audit.store.derived import KEPT_IN_A_STORE, settle, unsettle
from audit.store.library import Library
from audit.store.sql import identifier

# Past these limits, settling everything is about as quick.
_MOST_ROUNDS = 8
_LARGEST_SHARE = 0.1
_ALWAYS_FEW = 50_000

_SUMMED = ("kinds", "tally_hours", "tally_lengths")


def work_out_additions(database: Database, sources: Sequence[Source], added: Sequence[int]) -> bool:
    """Work out what would change, in temporary tables. False if the added sources touch too much of the store."""
    if not _gather(database, added):
        return False
    database.run("store/additions:stand_in")
    _tally(database, "before")
    unsettle(database)
    settle(database, sources, can_be_undone=True)
    _tally(database, "after")
    database.run("store/additions:stand_down")
    return not has_changed_what_was_stored(database)


def apply_additions(database: Database, added: Sequence[int]) -> None:
    """Write to the store what was worked out."""
    Library(database, KEPT_IN_A_STORE).ready("from logged_routes")
    database.run("store/additions:apply", source_ids=list(added))
    keep_what_was_taken(database)


def _gather(database: Database, added: Sequence[int]) -> bool:
    database.run("store/additions:begin", source_ids=list(added))
    for number in range(_MOST_ROUNDS):
        sizes = database.row("store/additions:sizes")
        if not sizes["reached"]:
            return True
        if sizes["touched"] > max(_ALWAYS_FEW, _LARGEST_SHARE * sizes["stored"]):
            break
        database.run("store/additions:gather", round=number)
    return False


def _tally(database: Database, when: str) -> None:
    for name in _SUMMED:
        Library(database).store(name)
        table, renamed = identifier(name), identifier(f"{name}_{when}")
        database.execute(f"drop table if exists temp.{renamed}; alter table temp.{table} rename to {renamed}")
