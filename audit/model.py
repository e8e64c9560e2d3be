"""The values that pass between the layers: a record's fields, a source, a report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import polars as pl

Row = dict[str, Any]  # in a report, a key that starts with _ is shown to people and kept from programs
Severity = Literal["alert", "warning", "note"]

FIELDS = (
    "timestamp",
    "request_id",
    "action_scope",
    "route_id",
    "provider_family",
    "model_alias",
    "http_status",
    "stream_started",
    "bytes_emitted",
    "native_reason",
    "normalized_state",
    "schema_valid",
    "selected_action",
    "fallback_attempt",
    "latency_ms",
    "input_units",
    "output_units",
    "policy_class",
    "max_output_units",
    "reasoning_units",
    "stream_finished",
    "error_code",
    "ending_hint",
    "cache_hit",
    "choice",
    "custom_id",
)
SHORT_NAMES = {
    "route": "route_id",
    "model": "model_alias",
    "provider": "provider_family",
    "reason": "native_reason",
    "cap": "max_output_units",
    "action": "selected_action",
}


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
    other_formats: list[str] = field(default_factory=list)  # seen in its sample, but not read
    # Only a store keeps these, to know a file when it comes again.
    digest: str = ""
    size: int = 0
    reading: str = ""
    text_digest: str = ""  # of a compressed file, once unpacked
    text_size: int = 0


@dataclass(frozen=True)
class Survey:
    """What a file's first rows suggest. It holds paths, never values."""

    name: str
    sensitive_paths: list[str]
    proposed_fields: dict[str, str]
    refusal: str | None  # why the file was not loaded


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
class Finding:
    id: str
    severity: Severity
    message: str
    route_id: str | None = None
    owner: str | None = None
    next_command: str | None = None
    affected: float = 0  # records or actions, to rank findings of one severity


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

    def as_cards(self) -> Section:
        return replace(self, layout="cards", show_all=True)


@dataclass(frozen=True)
class RatePoint:
    start: datetime
    end: datetime
    total: int
    rate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Onset:
    moment: datetime
    earliest: datetime
    latest: datetime


@dataclass(frozen=True)
class RouteChart:
    """What a page draws for one route."""

    route_id: str
    series: dict[str, list[RatePoint]]  # by metric
    onsets: dict[str, list[Onset]]
    states: dict[str, int]
    bin_width: int
    lengths: list[tuple[int, int]]  # finished and cut answers in each bin
    cap: int | None


@dataclass
class Report:
    command: str
    verdict: str
    sections: list[Section]
    findings: list[Finding] = field(default_factory=list)
    coverage: Coverage = Coverage()
    next_command: str | None = None
    judged: bool = True  # false if --check had nothing to judge
    details: Row = field(default_factory=dict)  # further JSON keys
    is_digest: bool = False  # it opens with its findings, warnings included
    charts: list[RouteChart] = field(default_factory=list)

    def rows(self, key: str) -> Sequence[Row]:
        return next(section.rows for section in self.sections if section.key == key)
