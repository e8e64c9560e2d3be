"""Reaching into logged values, which may have any shape or type."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

Object = Mapping[str, Any]

_NOTHING: Object = {}
_EXACT = 2**53  # as a float
_BLANKS = frozenset({"", "null", "none", "nan", "n/a", "na", "<na>", "nat", "-", "undefined", "\\n"})


def as_object(value: object) -> Object:
    # Asking the abstract class is slow, so the usual cases come first.
    return value if value is not None and isinstance(value, (dict, Mapping)) else _NOTHING


def objects(value: object) -> list[Object]:
    return [as_object(item) for item in value] if value is not None and isinstance(value, (list, tuple)) else []


def first(*values: Any) -> Any:
    """The first value that is there. Zero and empty text are values."""
    for value in values:
        if value is not None:
            return value
    return None


def either(value: Object, *keys: str) -> Any:
    for key in keys:
        if (found := value.get(key)) is not None:
            return found
    return None


def has(value: Object, *keys: str) -> bool:
    for key in keys:  # noqa: SIM110  any() would take three times as long, dozens of times a body
        if value.get(key) is not None:
            return True
    return False


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def starts_with(value: object, prefix: str) -> bool:
    return isinstance(value, str) and value.startswith(prefix)


def as_number(value: object) -> float | None:
    if value is None or (type(value) is int and abs(value) < _EXACT):
        return value
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() else number


def as_seconds(time: object) -> float | None:
    """A time in ISO 8601, for comparing with another of the same log."""
    try:
        return datetime.fromisoformat(str(time).replace("/", "-")).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def index_of(choice: Object, place: int) -> int:
    index = as_number(choice.get("index"))
    return place if index is None else round(index)
