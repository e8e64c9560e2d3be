"""Findings about the data itself: what was not read, and what a route's log cannot show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from audit.endings.spelling import folded
from audit.endings.states import CAUSES, FINISHED, STATES
from audit.endings.vocabulary import COMMON, vocabulary_names
from audit.model import Finding, Row, Source
from audit.phrases import counted, listed, percent
from audit.store.kinds import Kind
from audit.store.logs import Logs

_TIME_HELP = (
    '; for an ambiguous time, such as 01/02/2026 or one in BST, set time_format (like "%d/%m/%Y %H:%M") '
    "and log_tz in audit.toml"
)


def source_findings(sources: Sequence[Source]) -> list[Finding]:
    findings = [finding for source in sources for finding in _of_source(source)]
    unmatched = set.intersection(*({*source.unmatched_paths} for source in sources)) if sources else set()
    for path in sorted(unmatched):
        message = (
            f"the mapped path {path} has no value in the rows sampled from any file; check it with `audit inspect`"
        )
        findings.append(Finding("unmatched_path", "warning", message))
    return findings


def input_findings(logs: Logs) -> list[Finding]:
    """What every report says of its input and its filters."""
    findings = [*logs.load_findings, *source_findings(logs.sources), *_overlaps(logs), *_config_slips(logs)]
    scope = logs.scope
    for option, wanted, key in (("--route", scope.routes, "route_id"), ("--model", scope.models, "model_alias")):
        known = sorted({kind.logged[key] for kind in logs.kinds} - {None}) if wanted else []
        if missing := [name for name in wanted if name not in known]:
            message = f"{option} {listed(missing)} matches no record; the logs have {listed(known, 12) or 'none'}"
            findings.append(Finding("filter_matches_nothing", "warning", message))
    if untimed := logs.scope_counts["untimed"] * scope.is_timed:
        message = f"the time filter left out {counted(untimed, 'record')} with no timestamp"
        findings.append(Finding("untimed_records", "warning", message, affected=untimed))
    if logs.stray_records:
        message = (
            f"the logs end before {counted(logs.stray_records, 'record')} dated in the future or far past all others; "
            "check the clock that wrote them"
        )
        findings.append(Finding("stray_times", "warning", message, affected=logs.stray_records))
    if any(kind.logged["route_is_model"] for kind in logs.selected_kinds):
        message = "where no route is logged, the model stands in; map one with --field route_id=PATH"
        findings.append(Finding("model_as_route", "note", message))
    return findings


def route_findings(logs: Logs, routes: Sequence[Row]) -> list[Finding]:
    kinds: dict[str, list[Kind]] = {}
    for kind in logs.selected_kinds:
        kinds.setdefault(kind.route_id, []).append(kind)
    return [finding for row in routes for finding in _of_route(logs, row, kinds[row["route_id"]])]


def _of_source(source: Source) -> Iterator[Finding]:
    if source.unreadable:
        lines = listed(source.unreadable_lines, 20).split(" and ")[0]
        more = " and more" if source.unreadable > len(source.unreadable_lines) else ""
        where = f"line{'s' if source.unreadable > 1 else ''} {lines}{more}"
        message = f"{source.name}: {counted(source.unreadable, 'line')} could not be read ({where})"
        yield Finding("unreadable_lines", "warning", message, affected=source.unreadable)
    for field, (count, position) in source.bad_values.items():
        message = (
            f"{source.name}: {counted(count, 'value')} of {field} had the wrong type and "
            f"{'is' if count == 1 else 'are'} left out, first in row {position:,}"
        )
        yield Finding("wrong_type", "warning", message + (_TIME_HELP if field == "timestamp" else ""), affected=count)
    if source.other_formats:
        message = (
            f"{source.name} was read as {source.format} but also holds {listed(source.other_formats)} rows; split it"
        )
        yield Finding("mixed_formats", "warning", message)
    if source.mended:
        message = (
            f"{source.name}: {counted(source.mended, 'row')} had broken Unicode or framing, and were mended and counted"
        )
        yield Finding("mended_rows", "note", message, affected=source.mended)


def _overlaps(logs: Logs) -> Iterator[Finding]:
    has_copies = sum(source.calls for source in logs.sources) > sum(kind.records for kind in logs.kinds)
    if has_copies and (weak := logs.database.row("store/weak_copies")["records"]):
        message = (
            f"{counted(weak, 'record')} with no time and no token counts were taken for copies on their id and reason "
            "alone; if calls share ids, map a time or a unique id with --field"
        )
        yield Finding("doubtful_copies", "warning", message, affected=weak)
    several_formats = len({source.format for source in logs.sources}) > 1
    some_without_id = sum(source.without_id > 0 for source in logs.sources) > 1
    if not several_formats and not some_without_id:
        return
    for row in logs.database.rows("store/overlaps", several_formats=several_formats, some_without_id=some_without_id):
        if row["basis"] == "formats":
            evidence = f"are in different formats and cover the same model in {counted(row['count'], 'hour')}"
        else:
            evidence = f"share {counted(row['count'], 'record')} with no id but the same time and counts"
        message = f"{row['one']} and {row['other']} {evidence}; if they log the same calls, those count twice"
        yield Finding("possible_overlap", "warning", message)


def _config_slips(logs: Logs) -> Iterator[Finding]:
    """Names that cannot be checked until there are logs. A slip in one turns its setting off."""
    config, mapping = logs.config, logs.config.mapping
    routes = {kind.route_id for kind in logs.kinds}
    unset = {folded(route): route for route in routes - {*config.routes}}
    slips = [
        f"routes.{name} matches no route, but the logs have {unset[near[0]]}"
        for name in config.routes.keys() - routes
        if (near := get_close_matches(folded(name), unset, 1, 0.85))
    ]
    providers = {
        COMMON,
        *vocabulary_names(),
        *mapping.aliases,
        *(folded(kind.logged["provider_family"] or "") for kind in logs.kinds),
    }
    slips += [f"reasons.{name} matches no known or logged provider" for name in mapping.by_provider.keys() - providers]
    known = {*STATES, *CAUSES, *(kind.entry.word for kind in logs.kinds)}
    known.update(*mapping.by_provider.values(), *mapping.by_route.values())
    accepted = {name for settings in (config.defaults, *config.routes.values()) for name in settings.accept}
    slips += [
        f"accept lists {name}, which is no state, cause or known reason"
        for name in accepted
        if folded(name) not in known and mapping.look_up(name).cause == "unmapped"
    ]
    return (Finding("config_unmatched", "warning", f"{config.path}: {slip}") for slip in sorted(slips))


def _of_route(logs: Logs, row: Row, kinds: list[Kind]) -> Iterator[Finding]:
    route, generations = row["route_id"], row["generations"]
    inspect = logs.context.command("inspect")

    def warning(name: str, message: str, affected: int, command: str | None = None) -> Finding:
        return Finding(name, "warning", message, route, next_command=command, affected=affected)

    if generations and row["rate"] is None:
        yield warning(
            "cannot_judge",
            f"cannot judge: no stop reason is logged for {counted(generations, 'answer')}",
            generations,
            inspect,
        )
    elif row["rate_is_lower_bound"]:
        message = (
            f"{percent(row['no_reason'] / generations)} of answers have no stop reason, so the rate is a lower bound"
        )
        yield warning("missing_reasons", message, row["no_reason"], inspect)
    if row["records"] > row["no_reason"] and not any(cause in row["causes"] for cause in FINISHED):
        message = f"no successful ending among {counted(row['records'], 'record')}: this log may hold only failures"
        yield warning("no_successful_ending", message, row["records"])

    reasoned = [kind for kind in kinds if kind.entry.cause != "not_logged"]
    if reasoned and all(kind.logged["reason_rewritten"] for kind in reasoned):
        message = "every reason is LiteLLM's rewrite, which turns unknown endings and several errors into stop"
        yield warning("rewritten_reasons", message, generations)
    streams: Counter[str] = Counter()
    for kind in kinds:
        if kind.logged["stream_started"]:
            is_stub = kind.entry.cause == "not_logged" and not kind.logged["output_began"]
            is_open = kind.cause == "not_logged" and not kind.logged["stream_finished"]
            streams.update(all=kind.records, stubs=kind.records * is_stub, silent=kind.records * is_open)
    if streams["silent"] >= 20:
        message = "its streams never end with a reason, so a dropped stream cannot be told from a finished one"
        yield warning("silent_backend", message, streams["silent"])
    elif streams["all"] >= 40 and abs(streams["stubs"] / streams["all"] - 0.5) < 0.01:
        message = "there is one empty record for each real stream: probably placeholders, and not dropped streams"
        yield warning("placeholder_records", message, streams["stubs"])
    if row["_probes"]:
        message = (
            f"{counted(row['_probes'], 'call')} with a one-token cap, probably health probes; "
            "leave them out with --exclude-probes"
        )
        yield Finding("health_probes", "note", message, route, affected=row["_probes"])
