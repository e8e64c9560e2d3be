"""How often is each route cut?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audit.fields import FIELDS
from audit.model import Column, Finding, Report, Section, meanings
from audit.phrases import counted, percent
from audit.reports import findings
from audit.reports.charts import route_charts
from audit.reports.groups import BY_ROUTE, Group, measure_groups
from audit.reports.hidden_cuts import hidden_cut_findings
from audit.reports.quality import route_findings
from audit.reports.unmapped import Unmapped, measure_unmapped, unmapped_findings
from audit.store.scope import Dimension
from audit.store.scoped import ScopedLogs

FIELDS_NEEDED = tuple(
    field for field in FIELDS if field not in ("schema_valid", "policy_class", "custom_id", "user_key", "cost_usd")
)


@dataclass(frozen=True)
class Baseline:
    by: tuple[Dimension, ...]
    groups: list[Group]
    routes: list[Group]
    unmapped: list[Unmapped]
    findings: list[Finding]
    judged: bool


def measure_baseline(logs: ScopedLogs, names: Sequence[str] = ()) -> Baseline:
    by = tuple(dict.fromkeys(logs.dimension("--by", name) for text in names for name in text.split(","))) or BY_ROUTE
    groups = measure_groups(logs, by)
    routes = groups if by == BY_ROUTE else measure_groups(logs)
    if by[0].name in ("day", "hour", "week"):
        groups = sorted(groups, key=lambda group: group.group)
    unmapped = measure_unmapped(logs)
    found = [
        *_against_max_rate(logs, routes),
        *hidden_cut_findings(logs),
        *unmapped_findings(logs, unmapped),
        *route_findings(logs, routes),
    ]
    gated = [route for route in routes if logs.config.route(route.route_id).max_rate is not None]
    judged = any((route.rate_high if gated else route.rate) is not None for route in gated or routes)
    return Baseline(by, groups, routes, unmapped, found, judged)


def present_baseline(logs: ScopedLogs, measured: Baseline) -> Report:
    short = [FIELDS[item.name].short_name if item.name in FIELDS else None for item in measured.by]
    heading = " / ".join(name or item.name for name, item in zip(short, measured.by, strict=True)).capitalize()
    return Report(
        "baseline",
        summary(measured.routes),
        _sections(measured.groups, heading),
        measured.findings,
        logs.coverage(),
        _next_command(logs, measured.routes),
        measured.judged,
        {"by": [item.name for item in measured.by]},
        draw_charts=lambda: route_charts(logs, measured.findings, [route.route_id for route in measured.routes]),
    )


def _sections(groups: list[Group], heading: str) -> list[Section]:
    rows = [group.row() for group in groups]
    name = Column("group", heading, "name")
    has_trend = any(len(group.trend) > 1 for group in groups)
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
        Section("routes", "Truncation", rows, rates, header=("route_id", *meanings(Group))),
        Section(
            None,
            "How answers ended",
            [{"mix": group.states, **row} for group, row in zip(groups, rows, strict=True)],
            endings,
        ),
    ]
    lengths = [Column(f"output_{level}", level, "count") for level in ("p50", "p95", "p99")]
    if any(group.actions for group in groups):
        per_action = [Column("actions", "Actions", "count"), Column("action_rate", "With a cut", "rate")]
        sections.append(
            Section(None, "Output tokens, and the rate per user action", rows, [name, *lengths, *per_action])
        )
    elif any(group.output_p50 is not None for group in groups):
        sections.append(Section(None, "Output tokens", rows, [name, *lengths]))
    return sections


def _against_max_rate(logs: ScopedLogs, routes: list[Group]) -> Iterator[Finding]:
    for route in routes:
        name, most = route.route_id, logs.config.route(route.route_id).max_rate
        if most is None or not route.generations:
            continue
        if route.rate is not None and (route.rate_low or 0) > most:
            message = (
                f"{percent(route.rate)} of answers were cut off ({route.truncated:,} of {route.generations:,}), "
                f"surely above the max_rate of {percent(most)}"
            )
            command = logs.command("changes" if route.trend else "caps", "--route", name)
            yield findings.RATE_ABOVE_MAX(message, name, command=command, affected=route.truncated)
        elif route.rate_high is None:
            message = f"too many reasons are missing to show that the rate is within the max_rate of {percent(most)}"
            yield findings.MAX_RATE_UNVERIFIED(message, name)


def summary(routes: list[Group]) -> str:
    judged = [row for row in routes if row.rate is not None]
    everything = sum(row.generations for row in routes)
    if not everything:
        return "Cannot judge: no answer was generated in these records."
    if not judged:
        return f"Cannot judge: no stop reason is logged for {counted(everything, 'answer')}."
    cut, total, missing = (
        sum(getattr(row, key) for row in judged) for key in ("truncated", "generations", "no_reason")
    )
    bound = (
        "At least "
        if any(row.rate_is_lower_bound for row in judged) and (missing > 0.01 * total or not missing)
        else ""
    )
    verdict = (
        f"{bound}{cut:,} of {counted(total, 'answer')} ({percent(cut / total)}) "
        f"{'was' if cut == 1 else 'were'} cut off."
    )
    if cut and len(judged) > 1:
        verdict += f" The worst route is {judged[0].route_id}, at {percent(judged[0].rate or 0)}."
    if suspected := sum(row.suspected or 0 for row in routes):
        verdict += f" {suspected:,} more used the whole cap without saying so."
    if interrupted := sum(row.interrupted for row in routes):
        verdict += f" {interrupted:,} {'was' if interrupted == 1 else 'were'} interrupted."
    if everything > total:
        verdict += f" Cannot judge {counted(everything - total, 'other answer')}, on routes that log no reason."
    return verdict


def _next_command(logs: ScopedLogs, routes: list[Group]) -> str:
    if all(row.rate is None for row in routes):
        return logs.command("inspect")
    if any(len(row.trend) > 1 for row in routes):
        return logs.command("changes")
    if any(row.truncated or row.suspected or row.interrupted for row in routes):
        return logs.command("records", "--unrecovered")
    return logs.command("inspect")
