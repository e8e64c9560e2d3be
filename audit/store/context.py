"""A record takes what it lacks from the records that are linked to it: its copies, and the spans around it."""

from collections.abc import Iterable

from audit.store.database import Database, as_json
from audit.store.sql import identifier, sql
from audit.store.tables import COPIED, FILLED, INHERITED, RECORD_COLUMNS

_CHANGEABLE = (*FILLED, "kind")


def fill(database: Database, *, can_be_undone: bool) -> None:
    """Fill the gaps of each taker in the table `links`."""
    if not database.fetch(_statement("offers"))[0]["Count"]:
        return
    database.execute(_statement("gifts"), can_be_undone=can_be_undone)
    gains = database.fetch(_statement("gains"))[0]
    if names := [name for name in _CHANGEABLE if gains[name]]:  # in a load, a column with no value cannot be set
        database.execute(_statement("take", [*names, *["own"] * can_be_undone]))


def give_back(database: Database) -> None:
    """Leave each record as it was logged."""
    types = as_json({name: RECORD_COLUMNS[name] for name in _CHANGEABLE})
    database.execute(_statement("give_back", _CHANGEABLE), types=types)


def has_changed_what_was_stored(database: Database) -> bool:
    """Whether, among the records that an addition touched, a stored one has taken other values than it had."""
    return bool(database.fetch(_statement("refilled")))


def keep_what_was_taken(database: Database) -> None:
    """Write to the store what the added records took. Their row ids may change."""
    database.execute(_statement("keep", [*_CHANGEABLE, "own"]))


def _statement(name: str, taken: Iterable[str] = ()) -> str:
    def each(form: str, names: Iterable[str]) -> str:
        return ", ".join(form.format(identifier(name)) for name in names)

    return sql(f"store/context:{name}").format(
        names=each("{0}", _CHANGEABLE),
        filled=each("{0}", FILLED),
        logged=each("{0} := mine.{0}", _CHANGEABLE),
        named=each("{0} := {0}", _CHANGEABLE),
        nearest=each("arg_min({0}, place) as {0}", INHERITED),
        of_copies=each("arg_min({0}, place) filter (where is_same_call) as {0}", COPIED),
        coalesced=each("coalesce(mine.{0}, given.{0}) as {0}", (*INHERITED, *COPIED)),
        gains=each("bool_or(gifts.{0} is distinct from records.{0}) as {0}", _CHANGEABLE),
        taken=each("{0} = gifts.{0}", taken),
    )
