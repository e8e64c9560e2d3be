"""What became of the files and rows that were read."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated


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
    unread_reasons: int = 0  # rows that seem to hold a stop reason that was not counted
    first_unread_reason: int = 0  # its line
    # When the rows that may hold a call were lost: [from, to, rows], in hours since 1970. Null before version 4.
    losses: list[list[float | None]] | None = None
    bad_values: dict[str, list[int]] = field(default_factory=dict)  # field -> [count, first position]
    paths: dict[str, str] = field(default_factory=dict)  # field -> where it was read from
    unmatched_paths: list[str] = field(default_factory=list)  # the user's, with no value in it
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
        word = "lines" if self.unreadable > 1 else "line"
        return f"{self.unreadable:,} {word} could not be read ({word} {lines}{more})"


@dataclass(frozen=True)
class Survey:
    """What a file's first rows suggest. It holds paths, never values."""

    name: str
    sensitive_paths: list[str] = field(default_factory=list)
    proposed_fields: dict[str, str] = field(default_factory=dict)
    would_count: dict[str, int] | None = None  # with those fields, in the sample
    refusal: str | None = None  # why the file was not loaded
    name_paths: dict[str, int] = field(default_factory=dict)  # those that hold short names or ids, and how many
    number_paths: list[str] = field(default_factory=list)
    time_paths: list[str] = field(default_factory=list)
    response_id_paths: list[str] = field(default_factory=list)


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
