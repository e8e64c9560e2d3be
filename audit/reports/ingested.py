"""What did an ingest do to the store?"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from audit.model import Column, Coverage, Finding, Report, Row, Section, Source
from audit.phrases import counted
from audit.reports.quality import source_findings
from audit.store.archive import Archive
from audit.store.logs import Context
from audit.times import brief, spoken

_COLUMNS = (
    Column("source", "Source", "name"),
    Column("status", "Status", "word"),
    Column("format", "Format", "word"),
    Column("rows", "Rows", "count"),
)


def ingested(
    archive: Archive,
    context: Context,
    outcomes: list[Row],
    read: Sequence[Source],
    before: int,
    pruned: int,
    cutoff: datetime | None,
) -> Report:
    """``before`` is the number of records that the store held."""
    totals = archive.database.row("archive/totals")
    statuses = Counter(row["status"] for row in outcomes)
    done = [f"{counted(count, 'file')} {status}" for status, count in statuses.items()]
    done += [f"{counted(pruned, 'record')} from before {spoken(cutoff, context.zone)} pruned"] if cutoff else []
    new = totals["records"] - before
    verdict = (
        f"{', '.join(done) or 'Nothing changed'}. The store holds {counted(totals['records'], 'record')} ({new:+,})"
    )
    if totals["first_seen"]:
        verdict += f", from {brief(totals['first_seen'], context.zone)} to {brief(totals['last_seen'], context.zone)}"
    calls = sum(source.calls for source in read)
    kept = archive.database.row("archive/distinct_in", source_ids=[source.source_id for source in read])["records"]
    coverage = Coverage(
        len(read), kept, calls - kept, sum(source.unreadable for source in read), sum(source.skipped for source in read)
    )
    section = Section("sources", "", sorted(outcomes, key=lambda row: row["status"] == "unchanged"), _COLUMNS)
    findings: list[Finding] = source_findings(read)
    details = {"stored_records": totals["records"], "pruned": pruned, "pruned_before": cutoff}
    return Report("ingest", f"{verdict}.", [section], findings, coverage, context.command("review"), details=details)
