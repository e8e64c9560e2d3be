"""What a report holds, whichever format it is written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from audit.core.accounts import Coverage
from audit.core.rows import Row, Severity, StreamedRows, as_row, meanings

if TYPE_CHECKING:
    from audit.render.charts import RouteChart


@dataclass(frozen=True)
class Finding:
    id: Annotated[str, "Which kind of finding it is."]
    severity: Annotated[Severity, "`alert`, `warning` or `note`. Only an alert fails `--check`."]
    message: Annotated[str, "What was found, for people."]
    route_id: Annotated[str | None, "The route that it is about."] = None
    owner: Annotated[str | None, "That route's configured owner."] = None
    next_command: Annotated[str | None, "A command that shows more."] = None
    affected: float = 0  # records or actions, to rank findings of one severity
    rule: Annotated[str | None, "The gateway rule that was broken, for `rule_violated`."] = None
    waived: Annotated[str | None, "Until when and why, if a waiver made it a note."] = None
    rate: float | None = None  # what a waiver's `up_to` is held against
    where: tuple[tuple[str, str], ...] = ()  # the dimensions and values to which it is confined
    remark: str | None = None  # on its waiver; people see it after the message
    is_in_a_section: bool = False  # a section of the report gives it in full
    routes: tuple[str, ...] = ()  # if it is about more than one

    @property
    def all_routes(self) -> tuple[str, ...]:
        return self.routes or tuple(filter(None, [self.route_id]))


@dataclass(frozen=True)
class Column:
    """One column for people. ``style`` names a way of showing it, from ``render.cells``."""

    key: str
    heading: str
    style: str = "text"


@dataclass(frozen=True)
class Section:
    """Rows that answer one question.

    ``key`` is its JSON key; a section without one only shows rows to people. One without ``columns``
    is only for programs. One with too many rows to hold has ``streamed`` in place of ``rows``.
    """

    key: str | None
    title: str
    rows: Sequence[Row]
    columns: Sequence[Column] = ()
    layout: Literal["table", "cards", "code"] = "table"  # code shows one row's "text"
    streamed: StreamedRows | None = None
    header: Sequence[str] = ()  # the keys of a row, for CSV when there is none
    show_all: bool = False  # whatever the limit

    @property
    def size(self) -> int:
        return self.streamed.total if self.streamed else len(self.rows)

    def head(self, limit: int | None) -> Sequence[Row]:
        count = self.size if limit is None or self.show_all else min(limit, self.size)
        return self.streamed.first(count) if self.streamed else self.rows[:count]

    @classmethod
    def of(
        cls, key: str | None, title: str, kind: type, values: Sequence[Any], columns: Sequence[Column] = ()
    ) -> Section:
        """A section of measurements of one kind."""
        return cls(key, title, [as_row(value) for value in values], columns, header=list(meanings(kind)))

    def held(self) -> Section:
        """With all its rows in memory, so that it needs no connection."""
        if self.streamed is None:
            return replace(self, rows=list(self.rows))
        import pyarrow as pa

        table = pa.concat_tables(self.streamed.batches())
        held = StreamedRows(
            len(table),
            lambda count: table[:count].to_pylist(maps_as_pydicts="lossy"),
            lambda: iter([table[:0], table]),
        )
        return replace(self, streamed=held)

    def as_cards(self) -> Section:
        return replace(self, layout="cards")


@dataclass(frozen=True, repr=False)
class Content:
    command: str
    verdict: str
    sections: list[Section]
    findings: list[Finding] = field(default_factory=list)
    coverage: Coverage = Coverage()
    next_command: str | None = None
    judged: bool = True  # false if --check had nothing to judge
    details: Row = field(default_factory=dict)  # further JSON keys
    is_digest: bool = False  # it opens with what needs attention, and holds its own warnings
    footnote: str | None = None
    draw_charts: Callable[[], list[RouteChart]] = list  # called only for a page, since charts are slow
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
