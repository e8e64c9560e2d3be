"""Findings about the data itself: what was not read, and what a route's log cannot show."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from audit.core.accounts import Source, Unread
from audit.core.phrases import counted, listed, percent
from audit.detection.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.groups import Group
from audit.detection.suspects import measure_suspects
from audit.endings.losses import LOSSES
from audit.endings.spelling import folded
from audit.endings.states import CAUSES, FINISHED, STATES
from audit.endings.vocabulary import COMMON, vocabulary_names
from audit.render.content import Finding
from audit.reports import findings
from audit.store.kinds import Kind
from audit.store.scope import Condition, Scope
from audit.store.scoped import ScopedLogs

_TIME_HELP = (
    '; for an ambiguous time, such as 01/02/2026 or one in BST, set time_format (like "%d/%m/%Y %H:%M") '
    "and log_tz in audit.toml"
)


def source_findings(sources: Sequence[Source]) -> list[Finding]:
    found = _once_each(finding for source in sources for finding in _of_source(source))
    unmatched = set.intersection(*({*source.unmatched_paths} for source in sources)) if sources else set()
    for path in sorted(unmatched):
        message = f"the mapped path {path} has no value in any file; check it with `audit inspect`"
        found.append(findings.UNMATCHED_PATH(message))
    return found


def _once_each(found: Iterable[Finding]) -> list[Finding]:
    """One finding of each kind, since a fault is often in every file of an export. `inspect` lists them all."""
    by_kind: dict[tuple[str, str], list[Finding]] = {}
    for finding in found:
        by_kind.setdefault((finding.id, finding.severity), []).append(finding)
    return [
        replace(
            first,
            message=f"{first.message}; and {len(others):,} more like it, which `audit inspect` lists"
            if others
            else first.message,
            affected=sum(item.affected for item in (first, *others)),
        )
        for first, *others in by_kind.values()
    ]


def unread_findings(files: Sequence[Unread], store: str | None = None) -> list[Finding]:
    """A ``store`` remembers them until they are read or removed."""
    return _once_each(
        findings.FILE_PASSED_OVER(
            f"not read: {file.reason}",
            severity="warning" if file.may_be_a_log else "note",
            command=store and shlex.join(["audit", "ingest", "--db", store, "--remove", file.name]),
        )
        for file in files
        if file.is_worth_a_note
    )


def read_differently(names: Sequence[str]) -> list[Finding]:
    message = (
        f"{listed(names)} went into the store under other [fields] or [labels], so the present ones do not apply to "
        "those calls; give the files to `audit ingest --replace` to read them again"
    )
    return [findings.READ_DIFFERENTLY(message)] if names else []


def input_findings(logs: ScopedLogs) -> list[Finding]:
    """What every report says of its input and its filters."""
    found = [*source_findings(logs.dataset.sources), *_overlaps(logs), *_config_slips(logs), *_idle_filters(logs)]
    if logs.scope.is_timed:
        found += time_findings(logs)
    found += _known_losses(logs)
    if any(kind.logged.route_is_model for kind in logs.kinds):
        message = (
            "the logs name no route (the feature that made a call), so the model stands in. `audit init` can find one"
        )
        found.append(findings.MODEL_AS_ROUTE(message))
    return found


def _known_losses(logs: ScopedLogs) -> Iterator[Finding]:
    lost: Counter[str] = Counter()
    for kind in logs.kinds:
        lost[kind.logged.logged_by or ""] += kind.records
    for name in sorted(lost.keys() & LOSSES.keys()):
        message = f"{LOSSES[name].what} ({counted(lost[name], 'call')} here); {LOSSES[name].cure}"
        yield findings.KNOWN_LOSS(message, affected=lost[name])
    if rewritten := sorted(_wholly_rewritten(logs.kinds)):
        message = (
            f"every reason on {listed(rewritten)} is LiteLLM's rewrite, which turns unknown endings and several errors "
            "into stop; its logging payloads keep the provider's own word, where it differs"
        )
        yield findings.REWRITTEN_REASONS(message, rewritten[0] if len(rewritten) == 1 else None)


def _wholly_rewritten(kinds: Sequence[Kind]) -> set[str]:
    reasoned = [kind for kind in kinds if kind.has_reason]
    return {kind.route_id for kind in reasoned} - {
        kind.route_id for kind in reasoned if not kind.logged.reason_rewritten
    }


def time_findings(logs: ScopedLogs) -> Iterator[Finding]:
    """What a period leaves out."""
    if logs.untimed:
        message = f"the time filter left out {counted(logs.untimed, 'call')} with no timestamp"
        yield findings.UNTIMED_RECORDS(message, affected=logs.untimed)
    if strays := logs.end.strays:
        message = (
            f"the logs end before {counted(strays, 'call')} dated in the future or far past all others; "
            "check the clock that wrote them"
        )
        yield findings.STRAY_TIMES(message, affected=strays)


def _idle_filters(logs: ScopedLogs) -> Iterator[Finding]:
    scope, kinds = logs.scope, logs.dataset.kinds
    models = sorted({kind.logged.model_alias for kind in kinds if kind.logged.model_alias}) if scope.models else []
    for option, wanted, known in (("--route", scope.routes, logs.dataset.routes), ("--model", scope.models, models)):
        if missing := [name for name in wanted if name not in known]:
            message = f"{option} {listed(missing)} matches no call; the logs have {listed(known, 12) or 'none'}"
            yield findings.FILTER_MATCHES_NOTHING(message, affected=len(missing) if option == "--route" else 0)
    for condition in scope.conditions:
        is_user = condition.dimension.name == "user_key"
        for value in condition.values[: 1 if is_user else None]:  # a user is given both as typed and as a key
            alone = Scope(conditions=(Condition(condition.dimension, condition.values if is_user else (value,)),))
            if not replace(logs, scope=alone).size:
                yield findings.FILTER_MATCHES_NOTHING(f"--where: no call has {condition.dimension.name}={value}")


def route_findings(logs: ScopedLogs, routes: Sequence[Group]) -> list[Finding]:
    kinds: dict[str, list[Kind]] = {}
    for kind in logs.kinds:
        kinds.setdefault(kind.route_id, []).append(kind)
    return [finding for row in routes for finding in _of_route(logs, row, kinds[row.route_id])]


def suspect_findings(logs: ScopedLogs) -> Iterator[Finding]:
    for found in (found for found in measure_suspects(logs) if found.severity):
        top, route = found.limits[0], found.route_id
        limit = {
            "logged": f"used the whole cap of {top.cap:,} tokens",
            "inferred": f"stopped at {top.cap:,} tokens, a limit that is not in the log",
            "window": f"stopped where input plus output fills a context window of {top.cap:,} tokens",
        }[top.kind]
        said = f'The stop reason is "{top.reason}"' if top.reason else "No stop reason is logged"
        parts = (
            f"{counted(found.count, 'response was', 'responses were')} probably truncated, but not logged as such",
            f"{'They' if found.count == top.suspected > 1 else f'{top.suspected:,}'} {limit}",
            top.kind == "inferred"
            and (top.requested or 0) > 1.05 * top.cap
            and f"The calls asked for {top.requested:,}",
            said,
            (calls := sum(item.tool_calls for item in found.limits))
            and counted(calls, "is a tool call", "are tool calls"),
        )
        command = logs.command("records", "--route", route, "--suspected")
        message = ". ".join(part for part in parts if part)
        yield findings.HIDDEN_CUTS(message, route, command=command, affected=found.count, severity=found.severity)


def spike_findings(logs: ScopedLogs) -> Iterator[Finding]:
    routes = {kind.logged.route_model: kind.route_id for kind in logs.kinds}
    for ceiling in logs.dataset.ceilings.found:
        if ceiling.is_doubtful and ceiling.route_model in routes:
            message = (
                f"{ceiling.spike.finished:,} responses stop at {ceiling.spike.cap:,} tokens, though many others are "
                "longer. That may be a template, or one caller's cap: map a label for the caller to tell"
            )
            yield findings.LENGTH_SPIKE(message, routes[ceiling.route_model], affected=ceiling.spike.finished)


def _of_source(source: Source) -> Iterator[Finding]:
    if source.unreadable:
        yield findings.UNREADABLE_LINES(f"{source.name}: {source.damage}", affected=source.unreadable)
    if source.unread_reasons:
        message = (
            f"{source.name}: {counted(source.unread_reasons, 'line')} (first on line {source.first_unread_reason:,}) "
            "may hold a stop reason that was not counted, so the rates may be too low; "
            "map it with --field native_reason=PATH, or log each call as one JSON object"
        )
        yield findings.UNREAD_REASONS(message, affected=source.unread_reasons)
    for field, (count, position) in source.bad_values.items():
        message = (
            f"{source.name}: {counted(count, 'value')} of {field} had the wrong type and "
            f"{'is' if count == 1 else 'are'} left out, first in row {position:,}"
        )
        yield findings.WRONG_TYPE(message + (_TIME_HELP if field == "timestamp" else ""), affected=count)
    if source.other_formats:
        message = (
            f"{source.name} was read as {source.format} but also holds {listed(source.other_formats)} rows; split it"
        )
        yield findings.MIXED_FORMATS(message)
    if source.also_read:
        message = (
            f"{source.name} holds {listed([source.format, *source.also_read])} rows, and all were read; "
            "a call that is in two of them with no shared id counts twice"
        )
        yield findings.MIXED_FORMATS(message)
    if source.mended:
        message = (
            f"{source.name}: {counted(source.mended, 'row')} had broken Unicode or framing, "
            "and were repaired and counted"
        )
        yield findings.MENDED_ROWS(message, affected=source.mended)


def _overlaps(logs: ScopedLogs) -> Iterator[Finding]:
    has_copies = sum(source.calls for source in logs.dataset.sources) > sum(kind.records for kind in logs.dataset.kinds)
    if has_copies and (weak := logs.rows("weak_copies")[0]["records"]):
        message = (
            f"{counted(weak, 'call')} with no time and no token counts were taken for copies on their id and reason "
            "alone; if calls share ids, map a time or a unique id with --field"
        )
        yield findings.DOUBTFUL_COPIES(message, affected=weak)
    several_formats = len({source.format for source in logs.dataset.sources}) > 1
    some_without_id = sum(source.without_id > 0 for source in logs.dataset.sources) > 1
    if not several_formats and not some_without_id:
        return
    pairs = []
    for row in logs.rows("overlaps_between", several_formats=several_formats, some_without_id=some_without_id):
        if row["basis"] == "formats":
            evidence = f"are in different formats and cover the same model in {counted(row['count'], 'hour')}"
        else:
            evidence = f"share {counted(row['count'], 'call')} with no id but the same time and counts"
        pairs.append(f"{row['one']} and {row['other']} {evidence}")
    if pairs:
        yield findings.POSSIBLE_OVERLAP(f"{'; '.join(pairs)}; if they log the same calls, those count twice")


def _config_slips(logs: ScopedLogs) -> Iterator[Finding]:
    """Find names in the configuration that match nothing in the logs.

    A misspelt name would silently disable its setting.
    """
    config, mapping = logs.config, logs.config.mapping
    routes = {kind.route_id for kind in logs.dataset.kinds}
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
        *(folded(kind.logged.provider_family or "") for kind in logs.dataset.kinds),
    }
    slips += [f"reasons.{name} matches no known or logged provider" for name in mapping.by_provider.keys() - providers]
    known = {*STATES, *CAUSES, *(kind.entry.word for kind in logs.dataset.kinds)}
    known.update(*mapping.by_provider.values(), *mapping.by_route.values())
    accepted = {name for settings in (config.defaults, *config.routes.values()) for name in settings.accept}
    slips += [
        f"accept lists {name}, which is no state, cause or known reason"
        for name in accepted
        if folded(name) not in known and mapping.look_up(name).cause == "unmapped"
    ]
    return (findings.CONFIG_UNMATCHED(f"{config.path}: {slip}") for slip in sorted(slips))


def _of_route(logs: ScopedLogs, row: Group, kinds: list[Kind]) -> Iterator[Finding]:
    route, generations = row.route_id, row.generations
    inspect = logs.command("inspect")
    if generations and row.rate is None:
        message = (
            f"{counted(generations, 'response has', 'responses have')} no recognized stop reason, so there is no rate"
        )
        yield findings.CANNOT_JUDGE(message, route, command=inspect, affected=generations)
    elif row.no_reason > LOWER_BOUND_ABOVE * generations:
        share = percent(row.no_reason / generations)
        message = f"{share} of responses have no stop reason, so the true rate may be higher"
        yield findings.MISSING_REASONS(message, route, command=inspect, affected=row.no_reason)
    # A call that failed before it named a model has no route, and says nothing of the log.
    is_stray = route == "(no route)" and not generations and len(logs.dataset.routes) > 1
    if row.records > row.no_reason and not is_stray and not any(cause in row.causes for cause in FINISHED):
        message = f"none of {counted(row.records, 'call')} finished normally, so this log may hold only failures"
        yield findings.NO_SUCCESSFUL_ENDING(message, route, affected=row.records)

    streams: Counter[str] = Counter()
    for kind in kinds:
        if kind.logged.stream_started:
            is_stub = kind.entry.cause == "not_logged" and not kind.logged.output_began
            is_open = kind.cause == "not_logged" and not kind.logged.stream_finished
            streams.update(all=kind.records, stubs=kind.records * is_stub, silent=kind.records * is_open)
    if streams["silent"] >= 20:
        message = "its streams never end with a reason, so a dropped stream cannot be told from a finished one"
        yield findings.SILENT_BACKEND(message, route, affected=streams["silent"])
    elif streams["all"] >= 40 and abs(streams["stubs"] / streams["all"] - 0.5) < 0.01:
        message = "there is one empty call for each real stream: probably placeholders, and not dropped streams"
        yield findings.PLACEHOLDER_RECORDS(message, route, affected=streams["stubs"])
    if row.probes:
        message = (
            f"{counted(row.probes, 'call')} with a one-token cap, probably health probes; "
            "leave them out with --exclude-probes"
        )
        yield findings.HEALTH_PROBES(message, route, affected=row.probes)
