"""From episodes to incidents: each with its rates, its size, its severity, and the proof of its fix."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.core.rows import Severity
from audit.core.times import DAY, HOUR, Event, from_epoch
from audit.detection.calls.arrays import RELEASE, TENANT, Calls, Condition, Numbers, Rate, as_where, commonest
from audit.detection.calls.fetch import Impact
from audit.detection.calls.metrics import Metric
from audit.detection.incidents.causes import Cause, Remedy
from audit.detection.incidents.change_points import Moment, bucketed, present_start
from audit.detection.incidents.coincidences import events_at, versions_arriving
from audit.detection.incidents.ends import Recovery, recovery_of
from audit.detection.incidents.episodes import Episode, Sides, sides
from audit.detection.incidents.pooling import Explained
from audit.stats.at_cap import is_at
from audit.stats.stretches import Flags, odds_ratio

# Real routes often double from one week to the next with nothing deployed. A rise is more than that if it meets any
# one triple, each of which holds the least odds ratio, rise in the rate, and number of extra events.
_BEYOND_DRIFT = ((2, 0, 300), (2.5, 0.02, 50))
_FAR_BEYOND = ((10, 0.1, 10), (25, 0.02, 15))
_WITH_A_DEPLOY = (1.5, 0, 10)
RECENT = 2 * HOUR
_FEWEST_DELIBERATE = 5  # events
_LARGE = 3  # the odds ratio from which drift is worth a look
_SOLE_SHARE, _FEWEST_FOR_A_SOLE = 0.97, 30


@dataclass(frozen=True, kw_only=True, eq=False)
class Incident:
    id: Annotated[str, "Shared by the rows of one incident, which are one per route. More calls do not change it."] = ""
    route_id: Annotated[str, "The route."]
    metric: Annotated[str, "What was counted: `truncated`, `interrupted`, or another `--metric`."]
    slice: Annotated[Condition | None, "The `dimension` and `value` of its most telling condition."]
    where: Annotated[dict[str, str], "Every condition but the route, as `{dimension: value}`."]
    severity: Annotated[Severity, "`alert` if it is ongoing, and someone changed something or it is far beyond drift."]
    onset: Annotated[datetime, "When it began."]
    onset_earliest: Annotated[datetime, "The start of the onset's 95% range."]
    onset_latest: Annotated[datetime, "The end of that range."]
    ongoing: Annotated[bool, "Whether it still holds."]
    ended: Annotated[datetime | None, "When it stopped."]
    recurring: Annotated[bool, "Whether it comes and goes."]
    explanation: Annotated[str, "The name of its [explanation](method.md#explanations)."]
    release: Annotated[str | None, "The release that came with the onset, if chance would seldom put one there."]
    events: Annotated[list[str], "The names from `--events` that coincide with the onset."]
    rate_before: Annotated[float, "The slice's rate before the onset; the route's, if the slice is new."]
    rate_during: Annotated[float, "Its rate from the onset until it ended, or a later incident began, or now."]
    rate_now: Annotated[
        float | None, "Its rate since its end, or since it last changed; null if the logs no longer show it."
    ]
    excess: Annotated[int, "Events beyond `rate_before` since the onset."]
    impact: Annotated[Impact, "The `answers` hit, and their `users`, `cost_usd` and `unrecovered` requests."]
    suggested_cap: Annotated[int | None, "The cap in the remedy, as `caps` gives it for the same calls."] = None
    shown: Rate  # the present rate, or that while it lasted: the one that every report gives
    calls: Calls
    episode: Episode
    cause: Cause
    remedy: Remedy | None = None
    is_serious: bool  # it is an alert for as long as it lasts
    is_new_slice: bool
    sole_tenant: str | None  # the one tenant in a slice that does not name it
    is_recent: bool  # it began in the last two hours of the logs
    silent_since: float | None  # the route's last call, if the logs go on for days after it
    former_names: Sequence[str] = ()  # the route's, while it lasted
    versions: list[Condition]  # those that came with the onset
    recovery: Recovery | None
    hidden_since: Moment | None  # when the logs stopped showing how its calls end
    affected: Flags = field(repr=False)  # the slice's calls while it lasted

    @property
    def rate(self) -> float:
        return self.shown.count.rate

    @property
    def has_suspects(self) -> bool:
        return bool((self.affected & self.calls.events & self.calls.is_unreported).any())

    @property
    def is_large(self) -> bool:
        return self.is_serious or (self.ongoing and odds_ratio(self.rate_before, self.rate) >= _LARGE)


def by_id(incidents: Sequence[Incident]) -> list[list[Incident]]:
    groups: dict[str, list[Incident]] = {}
    for item in incidents:
        groups.setdefault(item.id, []).append(item)
    return list(groups.values())


def row_ids_of(group: Sequence[Incident], since: float = 0, until: float = math.inf) -> Numbers:
    """The responses that an incident hit."""
    return np.concatenate(
        [item.calls.row_ids[item.affected & item.calls.events & item.calls.between(since, until)] for item in group]
    )


def measure(
    item: Explained,
    metric: Metric,
    others: Sequence[Episode],
    change_times: Sequence[float],
    events: Sequence[Event],
    newest: float,
) -> Incident:
    """``others`` are all the route's episodes, and ``change_times`` the times from which its rate has held."""
    calls, episode, onset = item.calls, item.episode, item.episode.onset
    among = ~_at_other_caps(calls, episode, others)
    members, found = calls.members(episode.slice) & among, sides(calls, episode, among)
    later = [other.onset.best for other in others if other.onset.best > max(onset.latest, episode.settled)]
    after_end = members & calls.between(episode.stop, min([math.inf, *(time for time in later if time > episode.stop)]))
    is_hidden = (
        episode.end is not None and not episode.cap and Sides(calls, found.after, after_end, False).is_logging_change
    )
    end = None if is_hidden else episode.end
    start, stop = (tidied(calls, time) for time in (onset.best, episode.stop))
    affected = members & calls.between(start, stop)
    # A later incident on top of this one must not make it look worse than it is.
    on_top = [other.onset.best for other in others if other.slice in ((), episode.slice) and other.onset.best in later]
    own = affected & calls.between(start, min([stop, *on_top]))
    steps = [
        episode.settled,
        *(step.best for step in episode.later_steps),
        *(() if episode.slice or episode.bursts else change_times),
    ]
    now = calls.count(
        own & calls.between(max(time for time in steps if time < min([stop, *on_top]) or time == steps[0]), stop)
    )
    edges = [time for other in others for time in other.edges]
    since = present_start(calls, calls.members(episode.slice), episode.edges[-1], edges)
    span = (start, min([stop, *on_top])) if episode.end else (tidied(calls, since), math.inf)
    shown = calls.count(own if episode.end else calls.members(episode.slice) & calls.between(*span))
    before, whole = found.rates[0], calls.count(affected)
    versions = [episode.rollout] if episode.rollout else versions_arriving(calls, onset, has_ended=bool(episode.end))
    named = events_at(calls, onset, events)
    if item.cause.is_deliberate:
        is_serious = whole.events >= _FEWEST_DELIBERATE
    else:
        rate = found.rates[1] if episode.end and not episode.bursts else now.rate
        # A few hours say little about the usual rate of weeks: the logs may have begun in a lull.
        has_past = onset.best - calls.seconds[0] > DAY or min(stop, calls.seconds[-1]) - onset.best < 3 * DAY
        triples = [*(_BEYOND_DRIFT if has_past else ()), *_FAR_BEYOND, *([_WITH_A_DEPLOY] if versions or named else ())]
        old = sides(calls, episode).rates[0]
        usual = max(old, _usual_bad_day(calls, episode, others))
        odds, excess = odds_ratio(usual, rate), calls.count(own).events - old * own.sum()
        is_serious = item.cause.action != "size_own_cap" and any(
            odds >= times and rate - usual >= points and excess >= extra for times, points, extra in triples
        )
    recovery = None if is_hidden else recovery_of(calls, episode, found, later, events)
    hit = round(float(calls.weights[affected & calls.events].sum(dtype=np.float64)))
    return Incident(
        route_id=calls.route_id,
        metric=metric.name,
        slice=next(iter(episode.slice), None),
        where=as_where(episode.slice),
        severity=("note", "warning", "alert")[is_serious + (end is None)],
        onset=from_epoch(start),
        onset_earliest=from_epoch(min(onset.earliest, start)),
        onset_latest=from_epoch(onset.latest),
        ongoing=end is None,
        ended=from_epoch(stop) if end else None,
        recurring=bool(episode.bursts),
        explanation=item.cause.name,
        release=next((version.value for version in versions if version.dimension == RELEASE), None),
        events=named,
        rate_before=before,
        rate_during=calls.count(own).rate,
        rate_now=None if is_hidden or episode.has_left else recovery.count.rate if end and recovery else shown.rate,
        excess=max(round((whole.events - before * whole.calls) * hit / max(whole.events, 1)), 0),
        impact=Impact(hit),
        shown=Rate(shown, *span),
        calls=calls,
        episode=episode,
        cause=item.cause,
        is_serious=is_serious,
        is_new_slice=found.is_new,
        sole_tenant=_sole_tenant(calls, episode, affected),
        is_recent=onset.best > newest - RECENT,
        silent_since=float(calls.seconds[-1]) if calls.seconds[-1] < newest - 3 * DAY else None,
        versions=versions,
        recovery=recovery,
        hidden_since=episode.end if is_hidden else None,
        affected=affected,
    )


def _at_other_caps(calls: Calls, episode: Episode, others: Sequence[Episode]) -> Flags:
    """Where two lowered caps are in force together, a truncation belongs to the one at which it stopped."""
    theirs = np.zeros(len(calls), np.bool_)
    for other in others:
        if episode.cap and other.cap and not is_at(other.cap.new, episode.cap.new):
            in_force = calls.members(other.slice) & calls.between(other.onset.best, other.stop)
            theirs |= in_force & calls.events & is_at(calls.lengths, other.cap.new)
    return theirs


def _sole_tenant(calls: Calls, episode: Episode, affected: Flags) -> str | None:
    """A model that one tenant was moved to says less than that tenant's name."""
    if TENANT not in calls.dimensions or any(condition.dimension == TENANT for condition in episode.slice):
        return None
    codes = calls.codes(TENANT)
    code = commonest(codes[affected])
    is_sole = (
        code
        and affected.sum() >= _FEWEST_FOR_A_SOLE
        and np.mean(codes[affected] == code) > _SOLE_SHARE
        and np.mean(codes == code) < 0.7
    )
    return calls.condition(TENANT, code).value if is_sole else None


def _usual_bad_day(calls: Calls, episode: Episode, others: Sequence[Episode]) -> float:
    """The rate of the 80th-percentile day before it. A cap that was lowered for a while is no drift."""
    past = sides(calls, replace(episode, since=0)).before
    for other in others:
        if other.cap and other.stop < episode.onset.best:
            past &= ~(calls.members(other.slice) & calls.between(other.onset.earliest, other.stop))
    n, k = bucketed(calls.seconds[past], calls.events[past], calls.seconds[0], DAY)
    days = (np.maximum(k - np.sqrt(k), 0) / np.maximum(n, 1))[n > 0]  # less a standard error each
    return max(float(np.quantile(days, 0.8)) if len(days) else 0, 1 / (past.sum() + 2))


def identifiers(groups: Sequence[Sequence[Incident]], first_name: Callable[[str], str]) -> list[str]:
    """Made of what more calls seldom change: what it is about, and how many serious incidents that had before.

    An onset is an estimate, so it is no part of an id.
    """
    alike: dict[str, list[int]] = {}
    for i, group in sorted(enumerate(groups), key=lambda pair: pair[1][0].onset):
        busiest = max(group, key=lambda item: (item.calls.span(0, item.onset.timestamp()).stop, item.route_id))
        cap = busiest.episode.cap
        what = (*cap.earlier, cap.new)[0] if cap else (first_name(busiest.route_id), busiest.slice)
        alike.setdefault(f"{busiest.metric} {what}", []).append(i)
    names = {}
    for key, places in alike.items():
        serious = 0
        for i in places:
            is_serious = any(item.is_serious for item in groups[i])
            names[i] = short_id(key, serious, *([] if is_serious or i == places[-1] else [places.index(i)]))
            serious += is_serious
    return [names[i] for i in range(len(groups))]


def short_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def tidied(calls: Calls, time: float) -> float:
    """A whole second, where that selects the same calls."""
    return time if math.isinf(time) or calls.between(math.floor(time), time).any() else math.floor(time)
