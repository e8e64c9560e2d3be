"""Which stop reasons are not recognized?"""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

import tomlkit

from audit.core import findings
from audit.core.phrases import counted, percent
from audit.core.rows import Row, as_row, meanings
from audit.detection.counts.unmapped import Unmapped, reasoned_calls
from audit.detection.findings.rates import unmapped_findings
from audit.endings.spelling import folded
from audit.endings.states import CAUSES_OF
from audit.endings.vocabulary import COMMON
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.reports.messages import worded
from audit.store.scoped import ScopedLogs

_COLUMNS = (
    Column("native_reason", "Stop reason"),
    Column("provider_family", "Provider"),
    Column("count", "Count", "count"),
    Column("first_seen", "First seen", "time"),
    Column("last_seen", "Last seen", "time"),
    Column("routes", "Routes", "list"),
    Column("models", "Models", "list"),
    Column("_evidence", "Evidence"),
    Column("owners", "Owner", "list"),
    Column("_handled", "The gateway", "text"),
)


def present_unmapped(logs: ScopedLogs, values: list[Unmapped]) -> Report:
    reasoned = reasoned_calls(logs)
    if values:
        verdict = (
            f"audit does not recognize {counted(len(values), 'stop reason')}, on "
            f"{counted(sum(value.count for value in values), 'call')}. They count as unknown, and never as complete."
        )
        command = logs.command("records", "--cause", "unmapped")
    elif reasoned:
        verdict, command = f"Every stop reason is recognized, on {counted(reasoned, 'call')}.", logs.command("baseline")
    else:
        verdict, command = "Cannot judge: no record has a stop reason.", logs.command("inspect")
    found = findings.in_a_section(worded(logs, unmapped_findings(values)), findings.UNMAPPED_VALUE)
    return Report("unmapped", verdict, _sections(values), found, logs.coverage(), command, reasoned > 0)


def _sections(values: list[Unmapped]) -> list[Section]:
    toml = [{"text": _toml([(value.provider_family, value.word) for value in values])}] if values else []
    return [
        replace(value_rows(values), title="Unrecognized stop reasons", columns=_COLUMNS).as_cards(),
        Section(None, "Add to audit.toml, once you have chosen a cause", toml, layout="code"),
    ]


def value_rows(values: list[Unmapped]) -> Section:
    return Section(
        "values", "", [as_row(value) | _words(value) for value in values], header=[*meanings(Unmapped), "toml"]
    )


def _words(value: Unmapped) -> Row:
    handled = [f"chose {name} ({count:,})" for name, count in value.actions.items()]
    handled += [f"logged it as {name} ({count:,})" for name, count in value.logged_states.items()]
    usual, share, median = value.median_complete, value.share_at_cap, value.median_output
    evidence = [
        share is not None
        and f"{percent(share)} used their whole cap" + (", as truncated responses do" if share >= 0.9 else ""),
        median is not None
        and f"Their median length is {median:,} tokens"
        + (f", against {usual:,} for complete responses" if usual else ""),
    ]
    return {
        "toml": _toml([(value.provider_family, value.word)]),
        "_handled": ", ".join(handled) or "did not log its decision",
        "_evidence": " ".join(f"{part}." for part in evidence if part) or None,
    }


def _toml(values: Sequence[tuple[str | None, str]]) -> str:
    tables: dict[str, dict[str, None]] = {}
    for sender, word in values:
        tables.setdefault(folded(sender or COMMON), {})[word] = None
    lines = ["# Choose a cause. A state alone stands for the first of its causes."]
    for state, causes in CAUSES_OF.items():
        lines += textwrap.wrap(f"{state}: {', '.join(causes)}", 72, initial_indent="#   ", subsequent_indent="#     ")
    for provider, words in tables.items():
        # Left as comments, so that pasting alone decides nothing.
        lines += [
            f"[reasons.{tomlkit.key(provider).as_string()}]",
            *(f'# {tomlkit.key(word).as_string()} = "CHOOSE_A_CAUSE"' for word in words),
        ]
    return "\n".join(lines)
