"""How often is each route truncated?"""

from collections.abc import Iterator, Sequence

from audit.core.charts import RouteChart
from audit.core.fields import FIELDS, short_name
from audit.core.phrases import counted, listed, percent, sentences
from audit.core.rows import Row, as_row, meanings
from audit.core.times import from_epoch, spoken
from audit.detection.calls.hotspots import Hotspot, measure_hotspots
from audit.detection.counts.groups import BY_ROUTE, Group, measure_groups, newest_in_scope
from audit.detection.findings.rates import baseline_findings, can_judge
from audit.detection.incidents.present import Present, present_rates
from audit.render.content import Column, Section
from audit.render.names import slice_words
from audit.render.report import Report
from audit.store.scoped import ScopedLogs

FIELDS_NEEDED = tuple(
    field
    for field in (*FIELDS, "labels")
    if field not in ("normalized_state", "schema_valid", "policy_class", "custom_id", "cost_usd", "score")
)
_MOST_NAMED = 3
_NEGLIGIBLE = 0.01
_HOTSPOT_COLUMNS = (
    Column("route_id", "Route", "name"),
    Column("_words", "Where"),
    Column("share_of_truncated", "Share of truncations", "rate"),
    Column("share_of_calls", "Share of calls", "rate"),
    Column("rate", "Rate", "rate"),
    Column("rate_elsewhere", "The rest", "rate"),
)


def baseline(logs: ScopedLogs, names: Sequence[str] = (), *, detail: bool = False) -> Report:
    by = tuple(dict.fromkeys(logs.dimension("--by", name) for text in names for name in text.split(","))) or BY_ROUTE
    groups = measure_groups(logs, by)
    routes = groups if by == BY_ROUTE else measure_groups(logs)
    if by[0].name in ("day", "hour", "hour_of_day", "week"):
        groups = sorted(groups, key=lambda group: group.group)
    heading, found = " / ".join(short_name(item.name) for item in by).capitalize(), baseline_findings(logs, routes)
    hotspots = [as_row(item) | {"_words": slice_words(item.where)} for item in measure_hotspots(logs, routes)]

    def charts() -> list[RouteChart]:
        from audit.detection.charts import route_charts  # these are slow to import, and only a page needs them
        from audit.detection.incidents.analysis import analyse

        return route_charts(analyse(logs), found)

    return Report(
        "baseline",
        " ".join([*_present(logs, present_rates(logs, routes)), summary(routes)]),
        [
            *_sections(groups, Column("group", heading, "name"), detail),
            Section(
                "hotspots",
                "Who gets most of a route's truncations, over the whole period",
                hotspots,
                _HOTSPOT_COLUMNS,
                header=[*meanings(Hotspot)],
            ),
        ],
        found,
        logs.coverage(),
        _next_command(logs, routes),
        can_judge(logs, routes),
        {"by": [item.name for item in by], "newest": newest_in_scope(logs)},
        draw_charts=charts,
    )


def _sections(groups: list[Group], name: Column, detail: bool) -> list[Section]:
    rows = [group.row() for group in groups]
    has_trend = any(len(group.trend) > 1 for group in groups)
    has_suspected = detail or any(group.suspected for group in groups)
    has_interrupted = not detail and any(group.interrupted for group in groups)
    is_full = has_trend and has_suspected and has_interrupted  # one more column would not fit a terminal
    columns = [
        (name, True),
        (Column("generations", "Responses", "count"), True),
        (Column("truncated", "Truncated", "count"), True),
        (Column("rate", "Rate", "judged_rate"), True),
        (Column("rate_low", "95% range", "interval"), not is_full),
        (Column("_trend", "Trend", "spark"), has_trend),
        (Column("suspected", "Suspected", "count"), has_suspected),
        (Column("interrupted", "Interrupted", "count"), has_interrupted),
    ]
    shown = [column for column, is_shown in columns if is_shown]
    rates = Section(
        "routes",
        "Truncated responses: those that stopped at a token limit before finishing",
        rows,
        shown,
        header=("route_id", *meanings(Group)),
    )
    return [rates, *_detail_sections(groups, rows, name)] if detail else [rates]


def _detail_sections(groups: list[Group], rows: list[Row], name: Column) -> list[Section]:
    endings = [
        name,
        Column("interrupted", "Interrupted", "count"),
        Column("no_reason", "No reason", "count"),
        Column("mix", "States", "mix"),
    ]
    mixes = [{"mix": group.mix, **row} for group, row in zip(groups, rows, strict=True)]
    sections = [Section(None, "How calls ended", mixes, endings)]
    lengths = [Column(f"output_{level}", level, "count") for level in ("p50", "p95", "p99")]
    if any(group.actions for group in groups):
        per_action = [Column("actions", "Actions", "count"), Column("action_rate", "With a truncation", "rate")]
        sections.append(
            Section(None, "Output tokens, and the rate per user action", rows, [name, *lengths, *per_action])
        )
    elif any(group.output_p50 is not None for group in groups):
        sections.append(Section(None, "Output tokens", rows, [name, *lengths]))
    return sections


def _present(logs: ScopedLogs, moved: list[Present]) -> Iterator[str]:
    """The present comes first, where the whole period's rate would hide it."""
    for now in moved[:_MOST_NAMED]:
        rate = f"{'at least ' if now.is_lower_bound else ''}{percent(now.count.rate)} truncated"
        way = "risen" if now.excess > 0 else "fallen"
        yield f"Route {now.route_id} has {way} to {rate} since {spoken(from_epoch(now.since), logs.zone)}."
    for words, has_risen in (("The rate has also risen on", True), ("The rate has fallen on", False)):
        if rest := [now.route_id for now in moved[_MOST_NAMED:] if (now.excess > 0) == has_risen]:
            yield f"{words} {listed(rest, _MOST_NAMED)}."
    if moved:
        yield "Over the whole period:"


def summary(groups: list[Group]) -> str:
    routes = [row for row in groups if not row.capped_by_design]
    return sentences(_totals(routes) if routes or not groups else "No truncation is a problem here.", left_out(groups))


def left_out(routes: Sequence[Group]) -> str | None:
    names = [row.route_id for row in routes if row.capped_by_design]
    return f"That leaves out {listed(names)}, which {'are' if names[1:] else 'is'} capped by design." if names else None


def share_truncated(routes: Sequence[Group], *, is_lower_bound: bool) -> str:
    hit, total = sum(row.traffic.events for row in routes), sum(row.traffic.calls for row in routes)
    of = "of an estimated" if total != sum(row.generations for row in routes) else "of"
    start = "at least " if is_lower_bound else "about " if hit != sum(row.truncated for row in routes) else ""
    verb = "was" if hit == 1 else "were"
    return f"{start}{hit:,} {of} {counted(total, 'response')} ({percent(hit / total)}) {verb} truncated"


def _totals(routes: list[Group]) -> str:
    judged, everything = [row for row in routes if row.rate is not None], sum(row.generations for row in routes)
    suspected = sum(row.suspected or 0 for row in routes)
    hit_a_limit = f"hit a limit, but {'was' if suspected == 1 else 'were'} not logged as truncated."
    if not everything:
        return "Cannot judge: these calls generated no response."
    if not judged:
        return sentences(
            f"Cannot judge: {counted(everything, 'response has', 'responses have')} no recognized stop reason.",
            suspected and f"{suspected:,} {hit_a_limit}",
        )
    hit, total = (sum(getattr(row, key) for row in judged) for key in ("truncated", "generations"))
    is_lower_bound = sum(row.generations for row in judged if row.rate_is_lower_bound) > _NEGLIGIBLE * total
    interrupted, unjudged = sum(row.interrupted for row in routes), everything - total
    share = share_truncated(judged, is_lower_bound=is_lower_bound)
    return sentences(
        f"{share[0].upper()}{share[1:]}.",
        hit
        and judged[1:]
        and f"The highest overall rate is on {judged[0].route_id}, at {percent(judged[0].rate or 0)}.",
        suspected and f"Another {suspected:,} {hit_a_limit}",
        interrupted and f"{counted(interrupted, 'response was', 'responses were')} interrupted (cancelled or dropped).",
        unjudged and f"Cannot judge {counted(unjudged, 'other response')}, on routes with no recognized stop reason.",
    )


def _next_command(logs: ScopedLogs, routes: list[Group]) -> str:
    if all(row.rate is None for row in routes):
        return logs.command("inspect")
    if any(len(row.trend) > 1 for row in routes):
        return logs.command("changes")
    if any(row.truncated or row.suspected or row.interrupted for row in routes):
        return logs.command("records", "--unrecovered")
    return logs.command("inspect")
