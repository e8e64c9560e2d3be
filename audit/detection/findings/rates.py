"""Findings about each route's rate: what is too high, what hides, and what its log cannot show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from audit.core import findings
from audit.core.findings import Finding
from audit.detection.counts.blind_spots import LOWER_BOUND_ABOVE
from audit.detection.counts.groups import Group
from audit.detection.counts.suspects import measure_suspects
from audit.detection.counts.unmapped import Unmapped, measure_unmapped
from audit.endings.states import FINISHED
from audit.store.kinds import STREAMS_TO_CALL_A_BACKEND_SILENT, Kind
from audit.store.scoped import ScopedLogs

HIGH_RATE = 0.05  # the limit of a route that has no max_rate
_FEWEST_PLACEHOLDERS, _EVEN_WITHIN = 20, 0.02


def baseline_findings(logs: ScopedLogs, routes: Sequence[Group]) -> list[Finding]:
    kinds: dict[str, list[Kind]] = {}
    for kind in logs.kinds:
        kinds.setdefault(kind.route_id, []).append(kind)
    return [
        *(finding for route in routes for finding in _against_max_rate(route, _max_rate(logs, route))),
        *suspect_findings(logs),
        *_spikes(logs),
        *unmapped_findings(measure_unmapped(logs)),
        *(finding for route in routes for finding in _blind_spots(logs, route, kinds[route.route_id])),
    ]


def _max_rate(logs: ScopedLogs, route: Group) -> float | None:
    """That of `[defaults]` is not meant for a route that is capped by design."""
    most = logs.config.route(route.route_id).max_rate
    return None if route.capped_by_design and most == logs.config.defaults.max_rate else most


def can_judge(logs: ScopedLogs, routes: Sequence[Group]) -> bool:
    gated = [route for route in routes if _max_rate(logs, route) is not None]
    return any((route.rate_high if gated else route.rate) is not None for route in gated or routes)


def suspect_findings(logs: ScopedLogs) -> Iterator[Finding]:
    for found in measure_suspects(logs):
        if found.severity and found.route_id not in logs.dataset.capped_by_design:
            yield replace(findings.HIDDEN_CUTS.about(found.route_id, found.count, found=found), severity=found.severity)


def unmapped_findings(values: Sequence[Unmapped]) -> Iterator[Finding]:
    for value in values:
        found = findings.UNMAPPED_VALUE.about(value.routes[0], value.count, value=value)
        yield replace(found, owner=", ".join(value.owners) or None, routes=tuple(value.routes))


def _against_max_rate(route: Group, most: float | None) -> Iterator[Finding]:
    if most is None or not route.generations:
        return
    if route.rate is not None and (route.rate_low or 0) > most:
        yield findings.RATE_ABOVE_MAX.about(route.route_id, route.traffic.events, group=route, limit=most)
    elif route.rate_high is None:
        yield findings.MAX_RATE_UNVERIFIED.about(route.route_id, limit=most)


def _spikes(logs: ScopedLogs) -> Iterator[Finding]:
    routes = {kind.logged.route_model: kind.route_id for kind in logs.kinds}
    for ceiling in logs.dataset.ceilings.found:
        if ceiling.is_doubtful and ceiling.route_model in routes:
            yield findings.LENGTH_SPIKE.about(
                routes[ceiling.route_model], ceiling.spike.finished, cap=ceiling.spike.cap
            )


def _blind_spots(logs: ScopedLogs, row: Group, kinds: list[Kind]) -> Iterator[Finding]:
    route, generations = row.route_id, row.generations
    if generations and row.rate is None:
        yield findings.CANNOT_JUDGE.about(route, generations)
    elif row.share_without_reason > LOWER_BOUND_ABOVE:
        yield findings.MISSING_REASONS.about(route, row.no_reason, share=row.share_without_reason)
    # A call that failed before it named a model has no route, and says nothing of the log.
    is_stray = route == "(no route)" and not generations and len(logs.dataset.routes) > 1
    if (
        row.records > row.no_reason
        and not (is_stray or row.capped_by_design)
        and not any(cause in row.causes for cause in FINISHED)
    ):
        yield findings.NO_SUCCESSFUL_ENDING.about(route, row.records)
    streams: Counter[str] = Counter()
    for kind in (kind for kind in kinds if kind.logged.stream_started):
        is_stub = kind.entry.cause == "not_logged" and not kind.logged.output_began
        streams["stubs" if is_stub else "real"] += kind.records
        streams["silent"] += kind.records if kind.cause == "not_logged" and not kind.logged.stream_finished else 0
    is_even = abs(streams["stubs"] - streams["real"]) < _EVEN_WITHIN * (streams["stubs"] + streams["real"])
    if streams["silent"] >= STREAMS_TO_CALL_A_BACKEND_SILENT:
        yield findings.SILENT_BACKEND.about(route, streams["silent"])
    elif is_even and streams["stubs"] >= _FEWEST_PLACEHOLDERS:
        yield findings.PLACEHOLDER_RECORDS.about(route, streams["stubs"])
    if row.probes and not row.capped_by_design:
        yield findings.HEALTH_PROBES.about(route, row.probes)
