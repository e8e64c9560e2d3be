"""The values that pass between the layers: a source, a finding, a report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_type_hints
from zoneinfo import ZoneInfo

from audit.phrases import counted

if TYPE_CHECKING:
    import polars as pl

    from audit.charts import RouteChart

Row = dict[str, Any]  # in a report, a key that starts with _ is shown to people and kept from programs
Severity = Literal["alert", "warning", "note"]


@dataclass
class Source:
    """One input file, and what became of its rows."""

    source_id: int
    name: str
    format: str
    head: str  # digest of its first row: only files that share it can extend one another
    calls: int = 0
    without_id: int = 0
    skipped: int = 0
    unreadable: int = 0
    unreadable_lines: list[int] = field(default_factory=list)  # the first few
    mended: int = 0
    bad_values: dict[str, list[int]] = field(default_factory=dict)  # field -> [count, first position]
    paths: dict[str, str] = field(default_factory=dict)  # field -> where it was read from
    unmatched_paths: list[str] = field(default_factory=list)  # the user's, with no value in its sample
    other_formats: list[str] = field(default_factory=list)  # seen but not read, by version 1 of the store
    also_read: list[str] = field(default_factory=list)  # other formats that some of its rows had
    # Only a store keeps these, to know a file when it comes again.
    digest: str = ""
    size: int = 0
    reading: str = ""
    text_digest: str = ""  # of a compressed file, once unpacked
    text_size: int = 0

    @property
    def damage(self) -> str:
        lines = ", ".join(map(str, self.unreadable_lines))
        more = " and more" if self.unreadable > len(self.unreadable_lines) else ""
        return f"{counted(self.unreadable, 'line')} could not be read (line{'s' * (self.unreadable > 1)} {lines}{more})"


@dataclass(frozen=True)
class Survey:
    """What a file's first rows suggest. It holds paths, never values."""

    name: str
    sensitive_paths: list[str] = field(default_factory=list)
    proposed_fields: dict[str, str] = field(default_factory=dict)
    would_count: dict[str, int] | None = None  # with those fields, in the sample
    refusal: str | None = None  # why the file was not loaded


@dataclass(frozen=True)
class Unread:
    """A file that gave no records, and why."""

    name: str
    reason: str
    may_be_a_log: bool
    is_worth_a_note: bool


@dataclass(frozen=True)
class Coverage:
    files: int = 0
    records: int = 0
    duplicates: int = 0
    unreadable: int = 0
    skipped: int = 0
    filtered: int = 0

    @property
    def read(self) -> int:
        return self.records + self.duplicates + self.unreadable + self.skipped + self.filtered


@dataclass(frozen=True)
class FileOutcome:
    source: Annotated[str, "The file's name."]
    status: Annotated[str, "`added`, `grown`, `replaced`, `unchanged` or `removed`."]
    format: Annotated[str | None, "What it was read as."] = None
    rows: Annotated[int | None, "Its calls, copies included."] = None


@dataclass(frozen=True)
class Ingested:
    """What one ingest did to a store."""

    outcomes: list[FileOutcome]
    sources: list[Source]  # those that it read
    unread: list[Unread]
    coverage: Coverage
    read_otherwise: list[str]  # unchanged files that were stored under another mapping
    read_earlier: list[str]  # unchanged files that an earlier version of the store took in
    too_old: int
    pruned: int
    pruned_before: datetime | None
    records_before: int
    records: int
    first_seen: datetime | None
    last_seen: datetime | None


@dataclass(frozen=True)
class Finding:
    id: Annotated[str, "Which kind of finding it is."]
    severity: Annotated[Severity, "`alert`, `warning` or `note`. Only an alert fails `--check`."]
    message: Annotated[str, "One sentence, for people."]
    route_id: Annotated[str | None, "The route that it is about."] = None
    owner: Annotated[str | None, "That route's configured owner."] = None
    next_command: Annotated[str | None, "A command that shows more."] = None
    affected: float = 0  # records or actions, to rank findings of one severity
    rule: Annotated[str | None, "The gateway rule that was broken, for `rule_violated`."] = None
    waived: Annotated[str | None, "Until when and why, if a waiver made it a note."] = None
    rate: float | None = None  # what a waiver's `up_to` is held against
    within: tuple[str, str] | None = None  # the dimension and value to which it is confined
    remark: str | None = None  # on its waiver; the message ends with it, in brackets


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
    is only for programs. One with too many rows to hold has ``total``, ``first`` and ``batches`` instead.
    """

    key: str | None
    title: str
    rows: Sequence[Row]
    columns: Sequence[Column] = ()
    layout: Literal["table", "cards", "code"] = "table"  # code shows one row's "text"
    total: int | None = None
    first: Callable[[int], list[Row]] | None = None
    batches: Callable[[], Iterator[pl.DataFrame]] | None = None
    header: Sequence[str] = ()  # the keys of a row, for CSV when there is none
    show_all: bool = False  # whatever the limit

    @property
    def size(self) -> int:
        return len(self.rows) if self.total is None else self.total

    def head(self, limit: int | None) -> Sequence[Row]:
        count = self.size if limit is None or self.show_all else min(limit, self.size)
        return self.first(count) if self.first else self.rows[:count]

    @classmethod
    def of(
        cls, key: str | None, title: str, kind: type, values: Sequence[Any], columns: Sequence[Column] = ()
    ) -> Section:
        """A section of measurements of one kind."""
        return cls(key, title, [as_row(value) for value in values], columns, header=list(meanings(kind)))

    def held(self) -> Section:
        """With all its rows in memory, so that it needs no connection."""
        if self.batches is None:
            return self
        import polars as pl

        frame = pl.concat(self.batches())
        return replace(self, first=lambda count: frame.head(count).to_dicts(), batches=lambda: iter([frame[:0], frame]))

    def as_cards(self) -> Section:
        return replace(self, layout="cards")


@dataclass(frozen=True, repr=False)
class Report:
    """The answer to one question. Only `verdict`, `findings`, `to_dict` and `table` are public."""

    command: str
    verdict: str
    sections: list[Section]
    findings: list[Finding] = field(default_factory=list)
    coverage: Coverage = Coverage()
    next_command: str | None = None
    judged: bool = True  # false if --check had nothing to judge
    details: Row = field(default_factory=dict)  # further JSON keys
    is_digest: bool = False  # it opens with what needs attention, and holds its own warnings
    told: frozenset[str] = frozenset()  # the messages of findings that its sections already give in full
    draw_charts: Callable[[], list[RouteChart]] = list  # called only for a page, since charts are slow
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with ``--format json``."""
        from audit.render.data import as_dict

        return as_dict(self)

    def table(self, key: str | None = None) -> pl.DataFrame:
        """One section of the JSON, by default the first, as a Polars frame."""
        from audit.render.data import as_frame

        return as_frame(self, key)

    def _repr_html_(self) -> str:
        from audit.render.notebook import as_html

        return as_html(self)

    def __repr__(self) -> str:
        return f"<Report of {self.command}: {self.verdict!r}>"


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
