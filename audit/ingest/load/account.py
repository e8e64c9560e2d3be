"""What became of each file of a load, and of each of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from audit.config import Reading
from audit.core.accounts import Source, Unread
from audit.core.errors import AuditError
from audit.core.fields import FIELDS
from audit.ingest.load.formats import RECORD, RESPONSE, STREAM
from audit.ingest.load.general.calls import Tally
from audit.ingest.load.paths import FILE_NAME
from audit.ingest.open.documents import HasNoCalls, NotALog
from audit.ingest.open.files import TABLE, InputFile
from audit.ingest.open.layouts import OpenedFile
from audit.store.database import Database, as_json

_LINES_NAMED = 20
_UNSIGNED = (RECORD, RESPONSE, STREAM)


@dataclass
class Loaded:
    sources: list[Source] = field(default_factory=list)
    passed_over: list[tuple[InputFile, NotALog]] = field(default_factory=list)

    def excuse_other_tables(self, logs: Iterable[InputFile]) -> None:
        """A database that keeps its calls in one table has many others, which need no warning."""
        databases = {file.container for file in logs if file.kind == TABLE}
        for file, why in self.passed_over:
            if file.container in databases and isinstance(why, HasNoCalls):
                why.harmless = why.quiet = True

    def require_logs(self) -> None:
        """A stray file in a folder is passed over. One that was named, or the only one, is an error."""
        for file, why in self.passed_over:
            if file.named and not why.harmless:
                raise why
        if not self.sources:
            raise min((why for _, why in self.passed_over), key=lambda why: why.harmless)

    @property
    def has_unread_named_log(self) -> bool:
        return any(file.named and not why.harmless for file, why in self.passed_over)

    def require_everything(self, strict: bool) -> None:
        for _, why in self.passed_over if strict else ():
            if not why.harmless:
                raise AuditError(f"--strict: {why}")
        require_every_line(self.sources, strict)

    @property
    def unread(self) -> list[Unread]:
        return [
            Unread(file.name, str(why), not why.harmless, file.named or not why.quiet) for file, why in self.passed_over
        ]


def require_every_line(sources: Sequence[Source], strict: bool) -> None:
    for source in sources if strict else ():
        if source.unreadable:
            raise AuditError(f"--strict: {source.name}: {source.damage}")


@dataclass
class FileLoad:
    source_id: int
    opened: OpenedFile
    head: str
    tally: Tally = field(default_factory=Tally)  # of the rows that passed through Python
    sampled: Tally = field(default_factory=Tally)  # of the examples in its plan, if DuckDB read it


def account(database: Database, reading: Reading, loads: list[FileLoad]) -> list[Source]:
    """Each file's account. Rows that are no calls are counted here, and then dropped."""
    counts = {row.pop("source_id"): row for row in database.rows("load/account:count")}
    if any(row["has_slashed_dates"] for row in counts.values()):
        database.run("load/account:order_dates")
    has_misread = any(row["misread"] for row in counts.values())
    misread = database.rows("load/account:misread_values", fields=list(FIELDS)) if has_misread else []
    if any(row["skipped"] for row in counts.values()):
        database.run("load/account:drop_skipped")
    lost = [{"source_id": load.source_id, "positions": sorted(load.tally.lost_positions)} for load in loads]
    lost = [item for item in lost if item["positions"]]
    rows = database.rows("load/account:losses", lost=as_json(lost)) if lost else []
    losses = {row["source_id"]: row["losses"] for row in rows}
    mapped = {**reading.labels, **reading.fields}
    sources = []
    for load in loads:
        tally, count = load.tally, counts.get(load.source_id, {"calls": 0, "without_id": 0, "skipped": 0})
        seen, matched = load.sampled.formats + tally.formats, load.sampled.matched | tally.matched
        name, *others = sorted(seen, key=lambda name: (name in _UNSIGNED[:1], -seen[name]))
        source = Source(load.source_id, load.opened.file.name, name, load.head, count["calls"], count["without_id"])
        sources.append(
            replace(
                source,
                skipped=count["skipped"] + tally.skipped,
                unreadable=len(tally.unreadable_lines),
                unreadable_lines=sorted(tally.unreadable_lines)[:_LINES_NAMED],
                mended=tally.mended,
                unread_reasons=len(tally.lines_with_unread_reasons),
                first_unread_reason=min(tally.lines_with_unread_reasons, default=0),
                losses=losses.get(load.source_id, []),
                bad_values={row["field"]: row["first"] for row in misread if row["source_id"] == load.source_id},
                paths=tally.paths | load.sampled.paths | {key: item.paths[0] for key, item in reading.fields.items()},
                unmatched_paths=[
                    item.paths[0] for item in mapped.values() if {FILE_NAME, *matched}.isdisjoint(item.paths)
                ],
                also_read=[other for other in others if not {name, other} <= {*_UNSIGNED, "batch"}],
            )
        )
    return sources
