"""What the formats for people show, in what order, and how much of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from audit.core.accounts import Coverage
from audit.core.findings import Finding
from audit.core.phrases import counted
from audit.core.rows import Row, Severity
from audit.render.cells import cell, printable
from audit.render.content import Content, Section

BADGES = {"alert": "ALERT", "warning": "WATCH", "note": "NOTE", "ended": "ENDED", "waived": "WAIVED"}  # of a problem
_MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class View:
    zone: ZoneInfo
    limit: int | None = None  # rows per section; None for all


@dataclass(frozen=True)
class Shown:
    """A section as text."""

    section: Section
    rows: Sequence[Row]
    cells: list[list[str]]
    left_out: int

    @property
    def more(self) -> str:
        return f"… and {self.left_out:,} more; --limit 0 shows all." if self.left_out else ""


def shown_sections(report: Content, view: View) -> list[Shown]:
    shown = []
    for section in report.sections:
        if (section.columns or section.layout == "code") and section.size:
            rows = section.head(view.limit)
            cells = [[cell(column, row, view.zone) for column in section.columns] for row in rows]
            if section.layout == "code":
                cells = [[printable(line) for line in rows[0]["text"].split("\n")]]
            shown.append(Shown(section, rows, cells, section.size - len(rows)))
    return shown


def findings_of(report: Content, severity: Severity, view: View) -> list[Finding]:
    """Ranked, with only the first few of each kind."""
    findings = [item for item in report.findings if item.severity == severity and not item.is_in_a_section]
    if view.limit is None:
        return findings
    most = view.limit if severity == "alert" else _MOST_OF_A_KIND
    seen: Counter[str] = Counter()
    kept = []
    for finding in findings:
        seen[finding.id] += 1
        if seen[finding.id] <= most:
            kept.append(finding)
    return kept + [
        Finding(name, severity, f"… and {count - most:,} more of this kind; --limit 0 shows all")
        for name, count in seen.items()
        if count > most
    ]


def sentence(finding: Finding) -> str:
    return printable(f"{finding.route_id}: {finding.message}" if finding.route_id else finding.message)


def account(coverage: Coverage) -> str:
    if not coverage.files:
        return ""
    parts: Sequence[tuple[int, str]] = (
        (coverage.duplicates, "copies"),
        (coverage.unreadable, "unreadable"),
        (coverage.skipped, "not model calls"),
        (coverage.filtered, "filtered out"),
    )
    rest = "".join(f", {count:,} {what}" for count, what in parts if count)
    return (
        f"Read {counted(coverage.read, 'row')} from {counted(coverage.files, 'file')}: "
        f"{coverage.records:,} counted{rest}."
    )
