"""What did an ingest do to the store?"""

import shlex
from collections import Counter
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from audit.config import Config
from audit.core import findings
from audit.core.accounts import FileOutcome, Ingested
from audit.core.phrases import counted, listed
from audit.core.times import brief, spoken
from audit.detection.findings.quality import read_differently, source_findings, unread_findings
from audit.detection.findings.ranking import ranked
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports.messages import about_files

_COLUMNS = (
    Column("source", "Source", "name"),
    Column("status", "Status", "word"),
    Column("format", "Format", "word"),
    Column("rows", "Calls", "count"),
)


def present_ingest(done: Ingested, zone: ZoneInfo, same_store: Sequence[str]) -> Report:
    statuses = Counter(outcome.status for outcome in done.outcomes)
    parts = [f"{counted(count, 'file')} {status}" for status, count in statuses.items()]
    if done.pruned_before:
        parts.append(f"{counted(done.pruned, 'call')} from before {spoken(done.pruned_before, zone)} pruned")
    verdict = f"{', '.join(parts) or 'Nothing changed'}. The store holds {counted(done.records, 'call')}"
    verdict += f" ({done.records - done.records_before:+,})"
    if done.first_seen and done.last_seen:
        verdict += f", from {brief(done.first_seen, zone)} to {brief(done.last_seen, zone)}"
    found = about_files(
        [*unread_findings(done.unread), *source_findings(done.sources), *read_differently(done.read_otherwise)]
    )
    if done.read_earlier:
        message = f"{listed(done.read_earlier)} went into an earlier version of the store, which kept fewer fields"
        found.append(findings.READ_DIFFERENTLY(f"{message}; --replace reads them again, with users and costs"))
    if done.too_old:
        message = f"{counted(done.too_old, 'call')} from before the store's last --prune-before were left out"
        found.append(findings.OLDER_THAN_PRUNING(message))
    outcomes = sorted(done.outcomes, key=lambda outcome: outcome.status == "unchanged")
    details = {"stored_records": done.records, "pruned": done.pruned, "pruned_before": done.pruned_before}
    section, command = (
        Section.of("sources", "", FileOutcome, outcomes, _COLUMNS),
        shlex.join(["audit", "review", *same_store]),
    )
    return Report(
        "ingest",
        f"{verdict}.",
        [section],
        ranked(found, Config()),
        done.coverage,
        command,
        details=details,
        zone=zone,
    )
