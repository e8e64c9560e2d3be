"""The keys that a plan allows for, and what each value must be like for the flat reader to be right about its row."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from audit.core.phrases import squashed
from audit.core.rows import Row
from audit.ingest.load.general.finder import LOG_LINES, is_searched
from audit.ingest.load.general.held_bodies import DEEPEST
from audit.ingest.load.general.reasons import is_flag
from audit.ingest.load.paths import EVERY, Steps, segments

# The general reader tells one kind of object from another by the values of these keys.
_TAGS = frozenset({"type", "object", "role", "event", "eventtype", "schematype", "done", "stop", "isfinished"})
_MOST_KEYS = 300  # an object with more is keyed by its data, and has no shape


@dataclass(frozen=True)
class Leaf:
    """A value that is read as text, whatever it holds."""

    only: frozenset[str] | None = None  # if set, any other value makes the row odd
    is_searched: bool = False  # the general reader would look for a call inside it
    is_log_line: bool = False
    is_other_reason: bool = False  # it is named like a stop reason, and the plan does not read it


Shape: TypeAlias = "Leaf | dict[str, Shape] | list[Shape]"  # a list holds the one shape of its items


class Shaper:
    """Merges examples into one shape. Paths are compared in any spelling, with `*` for a list's item."""

    def __init__(self, read: Iterable[Steps]) -> None:
        """``read`` are the paths to values."""
        self._read = {_general(steps) for steps in read}
        self._on_the_way = {steps[:length] for steps in self._read for length in range(len(steps))}

    def shape(self, values: Sequence[Any], place: Steps = (), beside: Collection[str] = ()) -> Shape:
        """``beside`` are the keys of the object that holds the values."""
        values, name = [value for value in values if value is not None], place[-1] if place else ""
        is_read, is_on_the_way = place in self._read, place in self._on_the_way
        is_in_reach = is_searched(name, beside)
        if (is_on_the_way or is_in_reach) and not is_read and len(place) < DEEPEST:
            if has_plain_keys(values):
                keys = dict.fromkeys(key for value in values for key in value)
                return {
                    key: self.shape([row.get(key) for row in values], (*place, squashed(key)), keys) for key in keys
                }
            items = [item for value in values if isinstance(value, list) for item in value]
            if all(isinstance(value, list) for value in values) and has_plain_keys(items):
                return [self.shape(items, (*place, EVERY))]
        only = None
        if name in _TAGS and not any(isinstance(value, dict | list) for value in values):
            only = frozenset(str(value).lower() for value in values)
        elif not values and (not is_read or "reason" in name):
            only = frozenset()
        is_open = (is_on_the_way and not is_read) or is_in_reach
        is_other_reason = (
            not is_read
            and is_in_reach
            and ("reason" in name.replace("reasoning", "") or name == "finish" or is_flag(name))
        )
        return Leaf(only, is_open, is_open and name in LOG_LINES, is_other_reason)


def has_plain_keys(values: Sequence[Any]) -> bool:
    """Whether these are objects whose keys DuckDB and the general reader both take as they stand."""
    if not all(isinstance(value, dict) for value in values):
        return False
    keys = {key for value in values for key in value}
    is_plain = all(key.isprintable() and squashed(key) and segments(key) == (key,) for key in keys)
    is_distinct = len({key.lower() for key in keys}) == len(keys)
    return is_plain and is_distinct and 0 < len(keys) <= _MOST_KEYS and keys != {"key", "value"}


def structure(shape: Shape) -> Any:
    """A shape as json_transform takes it. It is also a row from which DuckDB detects that shape."""
    if isinstance(shape, Leaf):
        return "VARCHAR"
    return [structure(shape[0])] if isinstance(shape, list) else {key: structure(inner) for key, inner in shape.items()}


def merged(rows: Sequence[Row]) -> Row:
    """One row that has every key of these."""
    whole: Row = {}
    for key in dict.fromkeys(key for row in rows for key in row):
        values = [row[key] for row in rows if row.get(key) is not None]
        objects = [value for value in values if isinstance(value, dict)]
        whole[key] = merged(objects) if objects else next(iter(values), None)
    return whole


def _general(steps: Steps) -> Steps:
    return tuple(EVERY if step.lstrip("-").isdecimal() else squashed(step) for step in steps)
