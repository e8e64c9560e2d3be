"""Rows of results, and how a measurement becomes one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache
from typing import Any, Literal, get_type_hints

Row = dict[str, Any]  # in a report, a key that starts with _ is shown to people and kept from programs
Severity = Literal["alert", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("alert", "warning", "note")


@dataclass(frozen=True)
class StreamedRows:
    """A result with too many rows to hold: people see the first few, and exports stream the rest."""

    total: int
    first: Callable[[int], list[Row]]
    batches: Callable[[], Iterator[Any]]  # Arrow tables


class LazyRows(Sequence[Row]):
    """Rows that are costly, and that only some formats show."""

    def __init__(self, make: Callable[[], list[Row]]) -> None:
        self._rows = cache(make)

    def __len__(self) -> int:
        return len(self._rows())

    def __getitem__(self, place: Any) -> Any:
        return self._rows()[place]


@cache
def meanings(kind: type) -> dict[str, str]:
    """A measurement's JSON keys: those of its fields that are annotated with a meaning."""
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}


def as_row(measurement: Any) -> Row:
    """A measurement as a section's row. Its other fields are there for people only."""
    public = meanings(measurement.__class__)
    return {
        name if name in public else f"_{name}": _as_json_value(value) if name in public else value
        for name, value in vars(measurement).items()
    }


def _as_json_value(value: Any) -> Any:
    if is_dataclass(value):
        return {name: _as_json_value(getattr(value, name)) for name in meanings(value.__class__)}
    return [_as_json_value(item) for item in value] if isinstance(value, list | tuple) else value
