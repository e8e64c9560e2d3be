"""The steps of a route's rate: those of its incidents, its falls, and the changes that are only in the logging."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.core.counts import is_material
from audit.core.times import HOUR, from_epoch
from audit.detection.calls.arrays import Calls
from audit.detection.calls.metrics import Metric
from audit.detection.incidents.causes import MOSTLY_MIX, Cause, mix_of
from audit.detection.incidents.change_points import Change, Moment
from audit.detection.incidents.episodes import Sides, sides
from audit.detection.incidents.measures import RECENT, Incident, tidied
from audit.stats.changepoints import refine_onset
from audit.stats.stretches import SURE

RELABELLED = "relabelled"
_NEAR = 200  # responses at a limit, on each side
_UNEXPLAINED = Cause("unexplained", {"variant": "unexplained"}, False, "investigate")
_LOGGING = Cause(RELABELLED, {"variant": RELABELLED}, True, "check_logging")


@dataclass(frozen=True, kw_only=True)
class Step:
    route_id: Annotated[str, "The route."]
    metric: Annotated[str, "What was counted: `truncated`, `interrupted`, or another `--metric`."]
    direction: Annotated[str, "`up` or `down`."]
    onset: Annotated[datetime, "When it began."]
    onset_earliest: Annotated[datetime, "The start of the onset's 95% range."]
    onset_latest: Annotated[datetime, "The end of that range."]
    rate_before: Annotated[float, "The rate since the step before; for a step of an incident, in its slice."]
    rate_after: Annotated[float, "The rate until the next step."]
    explanation: Annotated[str, "As in `incidents`; or `relabelled`, where only the logging changed."]
    traffic_part: Annotated[float, "The part of the change that a shift in traffic accounts for."]
    rate_part: Annotated[float, "The part that a change of rate within slices accounts for."]
    slice: Annotated[
        dict[str, object] | None,
        "The `dimension` and `value` that carry it, with `share_before`, `share_after` (of the traffic), "
        "`rate_before` and `rate_after`.",
    ]
    cap_changed_at: Annotated[datetime | None, "When the lower cap was first asked for."]
    excess: Annotated[int, "Events beyond `rate_before`, until it ended or the newest call."]
    gradual: Annotated[bool, "Whether the rate moved gradually, and not in one step."]
    recent: Annotated[bool, "Whether it lies in the last two hours."] = False
    material: Annotated[bool, "Whether it is large enough to matter."]
    ongoing: Annotated[bool, "Whether it still holds."]
    ended: Annotated[datetime | None, "When it stopped."]
    change: Change
    cause: Cause
    incident: Incident | None = field(compare=False)


def steps_of(
    calls: Calls, metric: Metric, changes: Sequence[Change], incidents: Sequence[Incident], newest: float
) -> Iterator[Step]:
    """``changes`` are those of the whole route. Any that an incident accounts for is given once, as that incident's."""
    for step in _steps(calls, metric, changes, incidents):
        yield replace(step, recent=step.onset.timestamp() > newest - RECENT)


def _steps(calls: Calls, metric: Metric, changes: Sequence[Change], incidents: Sequence[Incident]) -> Iterator[Step]:
    covered: list[Moment] = []
    for incident in incidents:
        episode = incident.episode
        moments = [episode.onset, *episode.later_steps, *filter(None, [episode.end])]
        since = episode.since
        for i, moment in enumerate(moments):
            others = [
                change.onset.best for change in changes if change.onset.earliest > moment.latest and not episode.slice
            ]
            until = min([math.inf, *(later.best for later in moments[i + 1 :]), *(() if episode.bursts else others)])
            settled = min(episode.settled, until) if i == 0 else moment.best
            before = (
                sides(calls, episode).before
                if i == 0
                else calls.members(episode.slice) & calls.between(since, moment.best)
            )
            found = Sides(calls, before, calls.members(episode.slice) & calls.between(settled, until), False)
            change = Change(1 if i == 0 or found.rates[1] > found.rates[0] else -1, moment, since, settled, until)
            cause = (
                _LOGGING
                if moment is incident.hidden_since
                else incident.cause
                if change.direction > 0
                else _UNEXPLAINED
            )
            yield _step(metric, change, found, cause, incident, math.inf if moment is episode.end else episode.stop)
            since = settled
        covered += [*moments, *(Moment(start, start, stop) for start, stop in episode.bursts)]
    for change in changes:
        found = _sides(calls, change)
        is_no_incident = change.direction < 0 or not is_material(*found.rates) or found.is_logging_change
        if is_no_incident and not any(moment.meets(change.onset, HOUR) for moment in covered) and found.deviance:
            yield _step(
                metric, change, found, _LOGGING if found.is_logging_change else _UNEXPLAINED, None, change.until
            )
    if metric.name == "truncated" and calls.is_unreported.any():
        yield from _logging_changes(calls, metric)


def _logging_changes(calls: Calls, metric: Metric, since: float = 0, until: float = math.inf) -> Iterator[Step]:
    """Where the share of the responses at a limit that say so changed by half, while their number did not."""
    as_logged = replace(calls, events=calls.events & ~calls.is_unreported)
    hit = as_logged.take(calls.events & calls.between(since, until))
    best, earliest, latest = refine_onset(hit.events, 1)
    if not best:
        return
    onset = Moment(*(float(hit.seconds[i]) for i in (best, earliest - 1, latest)))
    found = _sides(hit, Change(0, onset, since, onset.best, until))
    if abs(found.deviance) >= 2 * SURE:
        near = hit.seconds[max(best - _NEAR, 0) : best + _NEAR]
        change = Change(int(np.sign(found.deviance)), onset, near[0], onset.best, near[-1])
        reported, logged, whole = (abs(np.subtract(*_sides(own, change).rates)) for own in (hit, as_logged, calls))
        if reported >= 0.5 and whole < logged / 2:
            yield _step(metric, change, _sides(as_logged, change), _LOGGING, None, until)
        yield from _logging_changes(calls, metric, since, onset.best)
        yield from _logging_changes(calls, metric, onset.best, until)


def _sides(calls: Calls, change: Change) -> Sides:
    return Sides(
        calls, calls.between(change.since, change.onset.best), calls.between(change.settled, change.until), False
    )


def _step(metric: Metric, change: Change, found: Sides, cause: Cause, incident: Incident | None, stop: float) -> Step:
    calls, (before, after), onset = found.calls, found.rates, from_epoch(tidied(found.calls, change.onset.best))
    dimension, parts = mix_of(calls, _sides(calls, change)) or (None, None)
    is_mix = parts is not None and parts.mix_share >= MOSTLY_MIX
    carrier = parts and (parts.by_mix if is_mix else parts.by_rate if parts.concentration >= 0.25 else None)
    since = calls.count(
        calls.members(incident.episode.slice if incident else ()) & calls.between(change.onset.best, stop)
    )
    cap = incident and incident.episode.cap
    traffic_part = (after - before) * parts.mix_share if parts else 0.0
    return Step(
        route_id=incident.route_id if incident else calls.route_id,
        metric=metric.name,
        direction="up" if change.direction > 0 else "down",
        onset=onset,
        onset_earliest=min(from_epoch(change.onset.earliest), onset),
        onset_latest=from_epoch(change.onset.latest),
        rate_before=before,
        rate_after=after,
        explanation=cause.name,
        traffic_part=traffic_part,
        rate_part=after - before - traffic_part,
        slice={"dimension": dimension, **vars(carrier)} if carrier else None,
        cap_changed_at=onset if cap and cap.is_logged and change.direction > 0 else None,
        excess=round(since.events - before * since.calls),
        gradual=change.settled > change.onset.best,
        material=is_material(before, after),
        ongoing=stop == math.inf,
        ended=None if stop == math.inf else from_epoch(tidied(calls, stop)),
        change=change,
        cause=cause,
        incident=incident,
    )
