"""What did you read, and what is missing?"""

import json
from collections.abc import Sequence

from audit.model import FIELDS, Column, Coverage, Finding, Report, Row, Section, Source, Survey
from audit.phrases import counted, listed, percent
from audit.store.logs import Logs

_UNLOCKS = {
    "native_reason": "every rate",
    "timestamp": "changes, review, trends and time filters",
    "route_id": "rates per route and not per model",
    "request_id": "removing copies across exports",
    "output_units": "hidden cuts and cap advice",
    "max_output_units": "hidden cuts without inference, and the cap_lowered explanation",
    "model_alias": "caps per model, and the traffic_mix explanation",
    "provider_family": "the provider's own vocabulary and numeric reasons",
    "input_units": "the longer_inputs explanation and the unchanged_retry rule",
    "latency_ms": "the time_limit explanation",
    "reasoning_units": "the reasoning explanation",
    "stream_started": "telling dropped streams from missing reasons",
    "action_scope": "rates per user action, and the rules that compare attempts",
    "selected_action": "most rules, and mapping shadow",
    "normalized_state": "the state_mismatch and native_reason_lost rules",
    "schema_valid": "the accepted_invalid rule",
    "bytes_emitted": "the spliced_stream rule",
    "fallback_attempt": "the attempt_counter_reset rule",
}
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


def inspection(logs: Logs, surveys: Sequence[Survey] = ()) -> Report:
    filled = {row["source_id"]: row for row in logs.database.rows("reports/source_fields")}
    by_name = {survey.name: survey for survey in surveys}
    rows = [_row(source, filled.get(source.source_id, {}), by_name.get(source.name)) for source in logs.sources]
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
        sections.append(
            Section(None, f"For {row['source']}, try this in audit.toml", [{"text": "\n".join(lines)}], layout="code")
        )
    findings = []
    if private := sorted({path for survey in surveys for path in survey.sensitive_paths}):
        message = (
            "these paths look like prompts, replies, headers or user ids, which a decision log should not hold: "
            f"{listed(private, 8)}"
        )
        findings.append(Finding("sensitive_paths", "note", message + ". audit does not keep them"))
    coverage = logs.coverage() if logs.sources else Coverage()
    verdict = f"{counted(coverage.records, 'record')} in {counted(len(logs.sources), 'input')}"
    verdict += f", read as {listed(sorted({source.format for source in logs.sources}))}." if logs.sources else "."
    if refused:
        verdict += (
            f" {counted(len(refused), 'input')} not read, "
            f"so no rate can be given for {'it' if len(refused) == 1 else 'them'}."
        )
    proposed = next(iter(proposals.values()), {}).get("proposed_fields", {})
    options = [word for field, path in proposed.items() for word in ("--field", f"{field}={path}")]
    command = logs.context.command("baseline", *options) if proposed or logs.sources else None
    return Report("inspect", verdict, sections, findings, coverage, command, judged=coverage.records > 0)


def _row(source: Source, filled: Row, survey: Survey | None) -> Row:
    records = filled.get("records", 0)
    fields = {
        field: {"path": source.paths.get(field), "filled": filled[field] / records}
        for field in FIELDS
        if filled.get(field)
    }
    parts = [counted(records, "record")]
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
    }
