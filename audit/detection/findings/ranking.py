"""Which findings come first, and which keep `--check` from passing?"""

from collections.abc import Iterable
from dataclasses import replace

from audit.config import Config
from audit.core import findings
from audit.core.findings import Finding
from audit.core.rows import SEVERITIES
from audit.detection.counts.blind_spots import FEWEST_UNJUDGED, has_too_many_unread_rows, has_too_many_untimed
from audit.store.scoped import ScopedLogs


def ranked(found: Iterable[Finding], config: Config) -> list[Finding]:
    """Each finding once, with its owner, the most urgent first."""
    owned = [
        replace(finding, owner=finding.owner or config.route(finding.route_id).owner) if finding.route_id else finding
        for finding in dict.fromkeys(found)
    ]
    return sorted(owned, key=lambda finding: (SEVERITIES.index(finding.severity), -finding.affected))


def doubts(logs: ScopedLogs, found: Iterable[Finding]) -> list[Finding]:
    """The warnings that could hide a problem, so that --check must not pass."""
    return [item for item in found if item.severity == "warning" and _could_hide_a_problem(logs, item)]


def _could_hide_a_problem(logs: ScopedLogs, finding: Finding) -> bool:
    kind = findings.DECLARED[finding.id]
    if kind in (findings.CANNOT_JUDGE, findings.MISSING_REASONS, findings.REASONS_LOST):
        return finding.affected >= FEWEST_UNJUDGED
    if kind in (findings.UNREADABLE_LINES, findings.UNREAD_REASONS):
        return has_too_many_unread_rows(logs)
    if kind in (findings.UNTIMED_RECORDS, findings.NO_TIMESTAMPS):
        return has_too_many_untimed(logs)
    if kind is findings.FILTER_MATCHES_NOTHING:  # a route that was asked about by name
        return finding.affected > 0
    return kind in (findings.STALE_LOGS, findings.FILE_PASSED_OVER, findings.UNFINISHED_INGEST)
