"""Which rows? What do I re-run?"""

from collections.abc import Sequence
from dataclasses import replace

from audit.core import findings
from audit.core.findings import Finding
from audit.core.phrases import counted
from audit.core.rows import Row
from audit.detection.calls.listings import Listing
from audit.detection.findings.quality import action_findings
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports.messages import worded
from audit.store.scoped import ScopedLogs

_TIME, _ROUTE = Column("timestamp", "Time", "time"), Column("route_id", "Route", "name")
_REQUEST, _ENDING = Column("request_id", "Request", "name"), Column("native_reason", "Ending", "ending")
_PLAIN = (_TIME, _ROUTE, _REQUEST, _ENDING, Column("output_units", "Tokens", "count"))
_RERUN = (_TIME, _ROUTE, Column("action_scope", "Action", "identity"), _ENDING, Column("ran_tool", "Already", "marks"))
_ATTEMPT = (
    Column("request_id", "Request"),
    _TIME,
    Column("route_id", "Route", "route"),
    Column("native_reason", "Ending", "ending"),
    Column("output_units", "Tokens", "tokens"),
    Column("schema_valid", "Valid"),
    Column("selected_action", "Decision"),
    Column("bytes_emitted", "Bytes delivered", "count"),
    Column("source", "Found in", "place"),
)


def present_records(logs: ScopedLogs, listing: Listing) -> Report:
    wanted = listing.wanted
    columns = _RERUN if wanted.unrecovered else _ATTEMPT if wanted.by_id else _PLAIN
    section = Section("records", "", (), columns, streamed=listing.rows)
    section = replace(section, header=[f"labels.{name}" for name in logs.dataset.labels])
    has_reasons = logs.size > 0 and any(kind.has_reason for kind in logs.kinds)
    return Report(
        "records",
        _verdict(listing, has_reasons),
        [replace(section.as_cards(), show_all=True) if columns is _ATTEMPT else section],
        [*worded(logs, action_findings(logs)), *_doubts(listing)] if wanted.unrecovered else [],
        logs.coverage(listing.rows.total),
        logs.command("records", "--request", listing.example) if listing.example and not wanted.by_id else None,
        listing.rows.total > 0 or (wanted.unrecovered and has_reasons),
    )


def attempts(key: str, calls: Sequence[Row]) -> Section:
    return Section(key, "Calls", calls, _ATTEMPT, "cards")


def _doubts(listing: Listing) -> list[Finding]:
    lacks = (
        (
            listing.without_ids,
            "with no action id (action_scope) for each request, retries cannot be told apart from new requests",
        ),
        (listing.without_sizes, "with no input size, retries cannot be told apart from later requests"),
        (listing.in_a_sample, "these logs are a sample, which leaves out retries too"),
    )
    return [
        findings.RERUN_UPPER_BOUND(
            f"{why}, so the list is an upper bound: {count:,} of {listing.rows.total:,} may have been recovered",
            affected=count,
        )
        for count, why in lacks
        if count
    ]


def _verdict(listing: Listing, has_reasons: bool) -> str:
    total = listing.rows.total
    if listing.wanted.unrecovered:
        if not total:
            return "Nothing to re-run." if has_reasons else "Cannot judge: no record has a stop reason."
        marks = (
            (listing.reached_user, "already reached the user"),
            (listing.ran_tool, "already ran a tool"),
            (listing.from_cache, "came from a cache, which needs purging first"),
        )
        already = [f"{count:,} {what}" for count, what in marks if count]
        bound = ", as an upper bound" if _doubts(listing) else ""
        of_these = f" Of these, {', '.join(already)}." if already else ""
        return f"{counted(total, 'request')} to re-run{bound}.{of_these}"
    if listing.wanted.by_id:
        return f"{counted(total, 'record')} of that action, in order." if total else "No record has that id."
    return f"{counted(total, 'record')}."
