"""What a report holds, whichever format it is written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo

from audit.core.accounts import Coverage
from audit.core.findings import Finding
from audit.core.rows import Row, StreamedRows, as_row, meanings

if TYPE_CHECKING:
    from audit.core.charts import RouteChart, TaskChart


@dataclass(frozen=True)
class Column:
    """One column for people. ``style`` names a way of showing it, from ``render.cells``."""

    key: str
    heading: str
    style: str = "text"


@dataclass(frozen=True, kw_only=True)
class Card:
    """One problem, as people read it. An empty part is left out."""

    title: str
    badge: str  # a severity, `ended` or `waived`
    route_id: str | None
    since: str | None = None
    timeline: Sequence[str] = ()
    routes: Sequence[str] = ()
    cause: str | None = None
    impact: str | None = None
    fix: Sequence[str] = ()
    status: str | None = None
    also: Sequence[str] = ()
    waived: str | None = None
    owner: str | None = None
    command: str | None = None
    waiver: Sequence[str] = ()


_CARD_COLUMNS = (
    Column("title", "Problem"),
    Column("since", "Since"),
    Column("timeline", "Timeline", "lines"),
    Column("routes", "Routes", "lines"),
    Column("cause", "Cause"),
    Column("impact", "Impact"),
    Column("fix", "Fix", "lines"),
    Column("status", "Status"),
    Column("also", "Also", "lines"),
    Column("waived", "Waived"),
    Column("owner", "Owner"),
    Column("command", "List", "command"),
    Column("waiver", "To waive it", "toml"),
)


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

    @classmethod
    def of_cards(cls, title: str, cards: Sequence[Card]) -> Section:
        return cls(None, title, [vars(card) for card in cards], _CARD_COLUMNS, "cards")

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
    task_charts: Sequence[TaskChart] = ()
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
