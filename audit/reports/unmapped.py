"""Which values does no table know?"""

import json

from audit.endings.spelling import folded
from audit.endings.states import STATES
from audit.endings.vocabulary import COMMON
from audit.model import Column, Finding, Report, Row, Section
from audit.phrases import counted, listed
from audit.store.logs import Logs

_COLUMNS = (
    Column("native_reason", "Value"),
    Column("provider_family", "Provider"),
    Column("count", "Count", "count"),
    Column("first_seen", "First seen", "time"),
    Column("last_seen", "Last seen", "time"),
    Column("routes", "Routes", "list"),
    Column("models", "Models", "list"),
    Column("owners", "Owner", "list"),
    Column("_handled", "The gateway", "text"),
)
_HEADER = ("provider_family", "native_reason", "count", "first_seen", "last_seen", "routes", "models")


def unmapped(logs: Logs) -> Report:
    values = unmapped_values(logs)
    reasoned = logs.database.row("reports/reasoned_count")["records"]
    sections = [Section("values", "Unmapped values", values, _COLUMNS, "cards", header=_HEADER)]
    if values:
        total = sum(row["count"] for row in values)
        verdict = (
            f"{counted(len(values), 'value')} that no table knows, in {counted(total, 'record')}. "
            "None counts as complete."
        )
        sections.append(
            Section(None, "Add to audit.toml, once you have chosen a state", [{"text": _toml(values)}], layout="code")
        )
        command = logs.context.command("records", "--cause", "unmapped")
    elif reasoned:
        verdict, command = (
            f"Every stop reason is known, in {counted(reasoned, 'record')}.",
            logs.context.command("baseline"),
        )
    else:
        verdict, command = "Cannot judge: no record has a stop reason.", logs.context.command("inspect")
    return Report("unmapped", verdict, sections, unmapped_findings(logs), logs.coverage(), command, judged=reasoned > 0)


def unmapped_values(logs: Logs) -> list[Row]:
    def query() -> list[Row]:
        if not any(kind.cause == "unmapped" for kind in logs.selected_kinds):
            return []
        return [_described(logs, row) for row in logs.database.rows("reports/unmapped_values")]

    return logs.once_per_scope("unmapped", query)


def unmapped_findings(logs: Logs) -> list[Finding]:
    findings = []
    for row in unmapped_values(logs):
        sender = f" from {row['provider_family']}" if row["provider_family"] else ""
        message = (
            f'no table knows the stop reason "{row["native_reason"]}"{sender}, seen {counted(row["count"], "time")}'
        )
        if len(row["routes"]) > 1:
            message += f" on {listed(row['routes'])}"
        if accepted := row["actions"].get("accept"):
            message += f"; the gateway accepted {accepted:,}"
        findings.append(
            Finding(
                "unmapped_value",
                "alert",
                message,
                row["routes"][0],
                ", ".join(row["owners"]) or None,
                logs.context.command("unmapped"),
                row["count"],
            )
        )
    return findings


def _described(logs: Logs, row: Row) -> Row:
    actions: dict[str, int] = {}
    for logged, count in (row.pop("logged_actions") or {}).items():
        name = logs.config.action(logged) or logged
        actions[name] = actions.get(name, 0) + count
    states = row.pop("logged_states") or {}
    handled = [f"chose {name} ({count:,})" for name, count in actions.items()]
    handled += [f"logged it as {name} ({count:,})" for name, count in states.items()]
    row |= {
        "owners": sorted({owner for route in row["routes"] if (owner := logs.config.route(route).owner)}),
        "actions": actions,
        "logged_states": states,
        "_handled": ", ".join(handled) or "did not log its decision",
    }
    return row | {"toml": _toml([row])}


def _toml(values: list[Row]) -> str:
    tables: dict[str, dict[str, None]] = {}
    for row in values:
        tables.setdefault(folded(row["provider_family"] or COMMON), {})[row["word"]] = None
    lines = [f"# States: {', '.join(STATES[:4])},", f"#   {', '.join(STATES[4:])}"]
    for provider, words in tables.items():
        # Left as comments, so that pasting alone decides nothing.
        lines += [f"[reasons.{_key(provider)}]", *(f'# {_key(word)} = "CHOOSE_A_STATE"' for word in words)]
    return "\n".join(lines)


def _key(name: str) -> str:
    is_bare = name.isascii() and name.replace("_", "").isalnum()
    return name if is_bare else json.dumps(name, ensure_ascii=not name.isprintable())
