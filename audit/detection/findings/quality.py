"""Findings about the data itself: what was not read, what may count twice, and what matches nothing."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from audit.core import findings
from audit.core.accounts import Source, Unread
from audit.core.findings import Finding
from audit.endings.losses import LOSSES
from audit.endings.spelling import folded
from audit.endings.states import CAUSES, STATES
from audit.endings.vocabulary import COMMON, vocabulary_names
from audit.store.scope import Condition, Scope
from audit.store.scoped import ScopedLogs

_NEARLY_THE_SAME = 0.85


def input_findings(logs: ScopedLogs) -> list[Finding]:
    """What every report says of its input and its filters."""
    found = [*source_findings(logs.dataset.sources), *_overlaps(logs), *_config_slips(logs), *_idle_filters(logs)]
    if logs.scope.is_timed:
        found += time_findings(logs)
    found += _known_losses(logs)
    rows, calls = (
        sum(kind.records for kind in logs.kinds),
        sum(kind.records * kind.logged.weight for kind in logs.kinds),
    )
    if calls > rows:
        found.append(findings.SAMPLED.about(times=calls / rows))
    if any(kind.logged.route_is_model for kind in logs.kinds):
        found.append(findings.MODEL_AS_ROUTE.about())
    return found


def source_findings(sources: Sequence[Source]) -> list[Finding]:
    unmatched = set.intersection(*({*source.unmatched_paths} for source in sources)) if sources else set()
    found = _once_each(finding for source in sources for finding in _of_source(source))
    return found + [findings.UNMATCHED_PATH.about(path=path) for path in sorted(unmatched)]


def unread_findings(files: Sequence[Unread], store: str | None = None) -> list[Finding]:
    """A ``store`` remembers them until they are read or removed."""
    return _once_each(
        replace(
            findings.FILE_PASSED_OVER.about(file=file, store=store), severity="warning" if file.may_be_a_log else "note"
        )
        for file in files
        if file.is_worth_a_note
    )


def read_differently(names: Sequence[str]) -> list[Finding]:
    return [findings.READ_DIFFERENTLY.about(names=names)] if names else []


def time_findings(logs: ScopedLogs) -> Iterator[Finding]:
    """What a period leaves out."""
    if logs.untimed:
        yield findings.UNTIMED_RECORDS.about(None, logs.untimed)
    if logs.end.strays:
        yield findings.STRAY_TIMES.about(None, logs.end.strays)


def action_findings(logs: ScopedLogs) -> list[Finding]:
    unknown = [name for name in logs.dataset.actions if logs.config.action(name) is None]
    return [findings.UNKNOWN_ACTION.about(names=unknown)] if unknown else []


def _once_each(found: Iterable[Finding]) -> list[Finding]:
    """One finding of each kind, since a fault is often in every file of an export. `inspect` lists them all."""
    by_kind: dict[tuple[str, str], list[Finding]] = {}
    for finding in found:
        by_kind.setdefault((finding.id, finding.severity), []).append(finding)
    return [
        replace(own[0], affected=sum(item.affected for item in own), figures={**own[0].figures, "more": len(own) - 1})
        for own in by_kind.values()
    ]


def wrong_types(sources: Iterable[Source], fields: Container[str]) -> Iterator[Finding]:
    for source in sources:
        for field, (count, row) in source.bad_values.items():
            if field in fields:
                variant = "time" if field == "timestamp" else None
                yield findings.WRONG_TYPE.about(
                    None, count, source=source, field=field, count=count, row=row, variant=variant
                )


def _of_source(source: Source) -> Iterator[Finding]:
    if source.unreadable:
        yield findings.UNREADABLE_LINES.about(None, source.unreadable, source=source)
    if source.unread_reasons:
        yield findings.UNREAD_REASONS.about(None, source.unread_reasons, source=source)
    # Outside an eval, a key named score may hold anything, so only `scores` speaks of it.
    yield from wrong_types([source], source.bad_values.keys() - {"score"})
    if source.other_formats:
        yield findings.MIXED_FORMATS.about(source=source, variant="unread")
    if source.also_read:
        yield findings.MIXED_FORMATS.about(source=source, formats=[source.format, *source.also_read])
    if source.mended:
        yield findings.MENDED_ROWS.about(None, source.mended, source=source)


def _known_losses(logs: ScopedLogs) -> Iterator[Finding]:
    lost: Counter[str] = Counter()
    for kind in logs.kinds:
        lost[kind.logged.logged_by or ""] += kind.records
    for name in sorted(lost.keys() & LOSSES.keys()):
        yield findings.KNOWN_LOSS.about(None, lost[name], loss=LOSSES[name])
    reasoned = [kind for kind in logs.kinds if kind.has_reason]
    with_own = {kind.route_id for kind in reasoned if not kind.logged.reason_rewritten}
    if rewritten := sorted({kind.route_id for kind in reasoned} - with_own):
        yield findings.REWRITTEN_REASONS.about(rewritten[0] if len(rewritten) == 1 else None, names=rewritten)


def _idle_filters(logs: ScopedLogs) -> Iterator[Finding]:
    scope, kinds = logs.scope, logs.dataset.kinds
    models = sorted({kind.logged.model_alias for kind in kinds if kind.logged.model_alias}) if scope.models else []
    for option, wanted, known in (("--route", scope.routes, logs.dataset.routes), ("--model", scope.models, models)):
        if missing := [name for name in wanted if name not in known]:
            routes = len(missing) if option == "--route" else 0
            yield findings.FILTER_MATCHES_NOTHING.about(
                None, routes, option=option, names=missing, known=known or ["none"]
            )
    for condition in scope.conditions:
        is_user = condition.dimension.name == "user_key"
        for value in condition.values[: 1 if is_user else None]:  # a user is given both as typed and as a key
            alone = Scope(conditions=(Condition(condition.dimension, condition.values if is_user else (value,)),))
            if not replace(logs, scope=alone).size:
                yield findings.FILTER_MATCHES_NOTHING.about(variant="where", name=condition.dimension.name, value=value)


def _overlaps(logs: ScopedLogs) -> Iterator[Finding]:
    sources = logs.dataset.sources
    has_copies = sum(source.calls for source in sources) > sum(kind.records for kind in logs.dataset.kinds)
    if has_copies and (weak := logs.rows("weak_copies")[0]["records"]):
        yield findings.DOUBTFUL_COPIES.about(None, weak)
    signs = {
        "several_formats": len({source.format for source in sources}) > 1,
        "some_without_id": sum(source.without_id > 0 for source in sources) > 1,
    }
    if any(signs.values()) and (pairs := logs.rows("overlaps_between", **signs)):
        yield findings.POSSIBLE_OVERLAP.about(pairs=pairs)


def _config_slips(logs: ScopedLogs) -> Iterator[Finding]:
    """A misspelt name in the configuration would silently disable its setting."""
    config, mapping, kinds = logs.config, logs.config.mapping, logs.dataset.kinds
    unset = {folded(kind.route_id): kind.route_id for kind in kinds if kind.route_id not in config.routes}
    known = {*STATES, *CAUSES, *(kind.entry.word for kind in kinds)}
    known.update(*mapping.by_provider.values(), *mapping.by_route.values())
    for name in sorted({name for settings in (config.defaults, *config.routes.values()) for name in settings.accept}):
        if folded(name) not in known and mapping.look_up(name).cause == "unmapped":
            yield findings.CONFIG_UNMATCHED.about(variant="accept", name=name)
    providers = {
        COMMON,
        *vocabulary_names(),
        *mapping.aliases,
        *(folded(it.logged.provider_family or "") for it in kinds),
    }
    for name in sorted(mapping.by_provider.keys() - providers):
        yield findings.CONFIG_UNMATCHED.about(variant="provider", name=name)
    for name in sorted(config.routes.keys() - {*logs.dataset.routes}):
        if near := get_close_matches(folded(name), unset, 1, _NEARLY_THE_SAME):
            yield findings.CONFIG_UNMATCHED.about(name=name, near=unset[near[0]])
