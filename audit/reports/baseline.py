"""How often is each route cut?"""

from collections.abc import Sequence

from audit.endings.states import STATES
from audit.model import FIELDS, SHORT_NAMES, Column, Finding, Report, Row, Section
from audit.phrases import counted, percent
from audit.reports.groups import BY_ROUTE, Grouping, group_rows, require_few_groups
from audit.reports.hidden_cuts import hidden_cut_findings, infer_caps
from audit.reports.quality import route_findings
from audit.reports.unmapped import unmapped_findings
from audit.store.logs import Logs

FIELDS_NEEDED = tuple(
    field for field in FIELDS if field not in ("schema_valid", "policy_class", "reasoning_units", "custom_id")
)
_HEADER = ("route_id", "records", "generations", "truncated", "interrupted", "no_reason", "suspected", "rate")


def baseline(logs: Logs, by: Sequence[str] = ()) -> Report:
    grouping = Grouping.named(logs, by)
    for wanted in {grouping, Grouping()}:
        require_few_groups(logs, wanted)
    infer_caps(logs)
    routes = group_rows(logs, Grouping())
    findings = [
        *_against_max_rate(logs, routes),
        *hidden_cut_findings(logs),
        *unmapped_findings(logs),
        *route_findings(logs, routes),
    ]
    rows = routes if grouping.keys == BY_ROUTE else group_rows(logs, grouping)
    if grouping.keys[0] in ("day", "hour", "week"):
        rows.sort(key=lambda row: row["group"])
    short = {field: name for name, field in SHORT_NAMES.items()}
    heading = " / ".join(short.get(key, key) for key in grouping.keys).capitalize()
    gated = [row for row in routes if logs.config.route(row["route_id"]).max_rate is not None]
    return Report(
        "baseline",
        _verdict(routes),
        _sections(rows, heading),
        findings,
        logs.coverage(),
        _next_command(logs, routes),
        judged=any(row["rate_high" if gated else "rate"] is not None for row in gated or routes),
        details={"by": list(grouping.keys)},
    )


def _sections(rows: list[Row], heading: str) -> list[Section]:
    name = Column("group", heading, "name")
    has_trend = any(len(row["_trend"]) > 1 for row in rows)
    rates = [
        name,
        Column("generations", "Answers", "count"),
        Column("truncated", "Cut", "count"),
        Column("suspected", "Suspected", "count"),
        Column("rate", "Rate", "judged_rate"),
        Column("rate_low", "95% range", "interval"),
        *([Column("_trend", "Trend", "spark")] if has_trend else []),
    ]
    endings = [
        name,
        Column("interrupted", "Interrupted", "count"),
        Column("no_reason", "No reason", "count"),
        Column("mix", "States", "mix"),
    ]
    sections = [
        Section("routes", "Truncation", rows, rates, header=_HEADER),
        Section(
            None,
            "How answers ended",
            [{**row, "mix": {state: row[state] for state in STATES}} for row in rows],
            endings,
        ),
    ]
    lengths = [Column(f"output_{level}", level, "count") for level in ("p50", "p95", "p99")]
    if any(row["actions"] for row in rows):
        per_action = [Column("actions", "Actions", "count"), Column("action_rate", "With a cut", "rate")]
        sections.append(
            Section(None, "Output tokens, and the rate per user action", rows, [name, *lengths, *per_action])
        )
    elif any(row["output_p50"] is not None for row in rows):
        sections.append(Section(None, "Output tokens", rows, [name, *lengths]))
    return sections


def _against_max_rate(logs: Logs, routes: list[Row]) -> list[Finding]:
    findings = []
    for row in routes:
        route, most = row["route_id"], logs.config.route(row["route_id"]).max_rate
        if most is None or not row["generations"]:
            continue
        if row["rate"] is not None and row["rate_low"] > most:
            message = (
                f"{percent(row['rate'])} of answers were cut off ({row['truncated']:,} of {row['generations']:,}), "
                f"surely above the max_rate of {percent(most)}"
            )
            command = logs.context.command("changes" if row["_trend"] else "caps", "--route", route)
            findings.append(Finding("rate_above_max", "alert", message, route, None, command, row["truncated"]))
        elif row["rate_high"] is None:
            message = f"too many reasons are missing to show that the rate is within the max_rate of {percent(most)}"
            findings.append(Finding("max_rate_unverified", "warning", message, route))
    return findings


def _verdict(routes: list[Row]) -> str:
    judged = [row for row in routes if row["rate"] is not None]
    everything = sum(row["generations"] for row in routes)
    if not everything:
        return "Cannot judge: no answer was generated in these records."
    if not judged:
        return f"Cannot judge: no stop reason is logged for {counted(everything, 'answer')}."
    cut, total, missing = (sum(row[key] for row in judged) for key in ("truncated", "generations", "no_reason"))
    bound = "At least " if any(row["rate_is_lower_bound"] for row in judged) and missing > 0.01 * total else ""
    verdict = (
        f"{bound}{cut:,} of {counted(total, 'answer')} ({percent(cut / total)}) "
        f"{'was' if cut == 1 else 'were'} cut off."
    )
    if cut and len(judged) > 1:
        verdict += f" The worst route is {judged[0]['route_id']}, at {percent(judged[0]['rate'])}."
    if suspected := sum(row["suspected"] or 0 for row in routes):
        verdict += f" {suspected:,} more used the whole cap without saying so."
    if interrupted := sum(row["interrupted"] for row in routes):
        verdict += f" {interrupted:,} {'was' if interrupted == 1 else 'were'} interrupted."
    if everything > total:
        verdict += f" Cannot judge {counted(everything - total, 'other answer')}, on routes that log no reason."
    return verdict


def _next_command(logs: Logs, routes: list[Row]) -> str:
    if all(row["rate"] is None for row in routes):
        return logs.context.command("inspect")
    if any(len(row["_trend"]) > 1 for row in routes):
        return logs.context.command("changes")
    if any(row["truncated"] or row["suspected"] or row["interrupted"] for row in routes):
        return logs.context.command("records", "--unrecovered")
    return logs.context.command("inspect")
