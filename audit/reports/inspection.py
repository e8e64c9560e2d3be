"""What did you read, and what is missing?"""

import json
import shlex
from collections.abc import Sequence
from itertools import takewhile

from audit.core import findings
from audit.core.accounts import Coverage, Source, Survey
from audit.core.fields import FIELDS
from audit.core.phrases import counted, listed, percent
from audit.core.rows import Row
from audit.detection.counts.blind_spots import filled_fields
from audit.render.content import Column, Section
from audit.render.report import Report
from audit.store.scoped import ScopedLogs

_UNLOCKS = {name: field.unlocks for name, field in FIELDS.items() if field.unlocks}
_COLUMNS = (
    Column("source", "Input"),
    Column("number", "Number"),
    Column("format", "Format"),
    Column("_account", "Rows"),
    Column("refusal", "Why"),
    Column("first_seen", "From", "time"),
    Column("last_seen", "To", "time"),
    Column("fields", "Fields", "roles"),
    Column("sensitive_paths", "Private paths", "list"),
)
_MISSING_COLUMNS = (
    Column("field", "Field", "word"),
    Column("missing_from", "Inputs", "count"),
    Column("unlocks", "Would unlock"),
)
_HEADER = ("source", "format", "records")


def inspection(logs: ScopedLogs, surveys: Sequence[Survey] = ()) -> Report:
    filled = filled_fields(logs)
    by_name = {survey.name: survey for survey in surveys}
    rows = [_row(source, filled.get(source.source_id, {}), by_name.get(source.name)) for source in logs.dataset.sources]
    missing = [
        {"field": field, "missing_from": count, "unlocks": unlocks}
        for field, unlocks in _UNLOCKS.items()
        if (count := sum(field in row["missing"] for row in rows))
    ]
    refused = [survey for survey in surveys if survey.refusal]
    rows += [
        {"source": survey.name, "format": None, "_account": "not read", "records": 0}
        | {
            "sensitive_paths": survey.sensitive_paths,
            "proposed_fields": survey.proposed_fields,
            "would_count": survey.would_count,
            "refusal": survey.refusal,
        }
        for survey in refused
    ]
    sections = [
        Section("sources", "Inputs", rows, _COLUMNS, "cards", header=_HEADER),
        Section("missing", "Missing fields", missing, _MISSING_COLUMNS, show_all=True),
    ]
    proposals = {json.dumps(row["proposed_fields"]): row for row in reversed(rows) if row["proposed_fields"]}
    for row in list(proposals.values())[:3]:
        lines = ["[fields]", *(f"{field} = {json.dumps(path)}" for field, path in row["proposed_fields"].items())]
        tried = row["would_count"]
        finds = f"{counted(tried['answers'], 'response')}, {tried['cut']:,} of them truncated"
        lines.append(f"# In {counted(tried['rows'], 'sampled row')}, this finds {finds}.")
        title = f"For {row['source']}, try this in audit.toml"
        sections.append(Section(None, title, [{"text": "\n".join(lines)}], layout="code"))
    found = []
    if private := sorted({path for survey in surveys for path in survey.sensitive_paths}):
        message = (
            "these paths look like prompts, responses, headers or user ids, which a decision log should not hold: "
            f"{listed(private, 8)}"
        )
        found.append(findings.SENSITIVE_PATHS(message + ". audit does not keep them"))
    coverage = logs.coverage() if logs.dataset.sources else Coverage()
    verdict = f"{counted(coverage.records, 'call')} in {counted(len(logs.dataset.sources), 'input')}"
    verdict += (
        f", read as {listed(sorted({source.format for source in logs.dataset.sources}))}."
        if logs.dataset.sources
        else "."
    )
    if refused:
        verdict += (
            f" {counted(len(refused), 'input')} not read, "
            f"so no rate can be given for {'it' if len(refused) == 1 else 'them'}."
        )
    if not proposals and (refused or any("native_reason" in row["missing"] for row in rows if row["format"])):
        verdict += " No field there holds stop reasons, so there is no mapping to propose."
    proposed = next(iter(proposals.values()), {}).get("proposed_fields", {})
    options = [word for field, path in proposed.items() for word in ("--field", f"{field}={path}")]
    command = logs.command("baseline", *options) if proposed or logs.dataset.sources else None
    if surveys and not proposed and any(kind.logged.route_is_model for kind in logs.kinds):
        command = shlex.join(["audit", "init", *takewhile(lambda word: not word.startswith("--"), logs.input_words)])
    return Report("inspect", verdict, sections, found, coverage, command, judged=coverage.records > 0)


def _row(source: Source, filled: Row, survey: Survey | None) -> Row:
    records = filled.get("records", 0)
    fields = {
        field: {"path": source.paths.get(field), "filled": filled[field] / records}
        for field in FIELDS
        if filled.get(field)
    }
    parts = [counted(records, "call")]
    parts += [
        f"{count:,} {what}"
        for count, what in (
            (source.calls - records, "copies"),
            (source.skipped, "skipped"),
            (source.unreadable, "unreadable"),
        )
        if count > 0
    ]
    reasoned = fields.get("native_reason", {}).get("filled", 0)
    return {
        "source": source.name,
        "number": source.source_id if source.digest else None,
        "format": source.format,
        "records": records,
        "duplicates": source.calls - records,
        "skipped": source.skipped,
        "unreadable": source.unreadable,
        "unreadable_lines": source.unreadable_lines,
        "wrong_type": {field: count for field, (count, _) in source.bad_values.items()},
        "_account": ", ".join(parts) + (f"; {percent(reasoned)} with a reason" if records else ""),
        "first_seen": filled.get("first_seen"),
        "last_seen": filled.get("last_seen"),
        "fields": fields,
        "missing": [field for field in _UNLOCKS if records and field not in fields],
        "sensitive_paths": survey.sensitive_paths if survey else [],
        "proposed_fields": survey.proposed_fields if survey and records and not reasoned else {},
        "would_count": survey.would_count if survey and records and not reasoned else None,
    }
