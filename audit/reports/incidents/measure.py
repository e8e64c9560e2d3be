"""From episodes to incidents: each with its cause, its rates, its size and its severity."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

import numpy as np

from audit.model import Severity
from audit.reports.changes.explanations import Explanation
from audit.reports.changes.series import Metric
from audit.reports.changes.shifts import History
from audit.reports.incidents.causes import explained, is_deliberate, merged
from audit.reports.incidents.confinement import distinct_episodes, without_others
from audit.reports.incidents.episodes import (
    PROOF,
    Edge,
    Episode,
    LoweredCap,
    is_newcomer,
    last_lull,
    sides,
    with_late_end,
)
from audit.reports.incidents.impact import Impact, Reach, impacts
from audit.reports.incidents.lowered_caps import lowered_caps
from audit.reports.incidents.rises import new_backends, rises, slice_histories
from audit.reports.incidents.traffic import Cohort, Traffic
from audit.stats.arrays import dense
from audit.stats.stretches import answers_to_tell, odds_ratio
from audit.store.scoped import ScopedLogs
from audit.times import DAY, HOUR, from_epoch

_CHART_POINTS = 40
# Each line is enough: the odds multiply by so much, the rate gains so much, and there are so many extra events.
_BEYOND_DRIFT = ((2, 0, 300), (2.5, 0.02, 50), (10, 0.1, 10))


@dataclass(frozen=True)
class Confined:
    dimension: Annotated[str, "`model_alias`, `provider_family` or a label's name."]
    value: Annotated[str, "Its value."]


@dataclass(frozen=True)
class Fix:
    """The answers since an incident ended, or seems to have."""

    moment: Edge
    events: int
    answers: int
    needed: int  # more answers, before the fix is proven
    release: str | None
    has_left: bool  # the slice has no traffic any more, and the counts are the route's


@dataclass(frozen=True)
class Incident:
    route_id: Annotated[str, "The route."]
    metric: Annotated[str, "What was counted."]
    slice: Annotated[Confined | None, "The `dimension` and `value` to which it is confined."]
    severity: Annotated[
        Severity, "`alert` if it is ongoing, and someone changed something or the harm is far beyond drift."
    ]
    onset: Annotated[datetime, "When it began."]
    onset_earliest: Annotated[datetime, "The start of the onset's 95% range."]
    onset_latest: Annotated[datetime, "Its end."]
    ongoing: Annotated[bool, "Whether it still holds."]
    ended: Annotated[datetime | None, "When it stopped."]
    explanation: Annotated[str, "What it goes with."]
    evidence: Annotated[str, "Why, in words."]
    remedy: Annotated[str | None, "What to do."]
    release: Annotated[str | None, "The release that arrived within the onset's range, if exactly one did."]
    rate_before: Annotated[float, "The slice's rate before the onset; the route's, if the slice is new."]
    rate_during: Annotated[float, "Its rate from the onset to the end, or to the newest record."]
    rate_now: Annotated[float | None, "Its rate since the end, or in its newest answers."]
    excess: Annotated[int, "Events beyond `rate_before` in that time."]
    impact: Annotated[
        Impact, "The `answers` hit, and their `users`, `cost_usd` and `unrecovered` actions; null if unknown."
    ]
    answers: int  # of the slice, in that time
    is_serious: bool  # it is an alert for as long as it lasts
    gradual: bool
    recent: bool
    later_rises: tuple[Edge, ...]
    cap: LoweredCap | None
    fix: Fix | None
    trend: list[float | None]

    @property
    def reach(self) -> Reach:
        dimension, value = vars(self.slice).values() if self.slice else (None, None)
        return Reach(
            self.route_id, dimension, value, self.onset.timestamp(), self.ended.timestamp() if self.ended else None
        )


def measure_incidents(logs: ScopedLogs, routes: Sequence[tuple[History, Traffic]]) -> list[Incident]:
    """Ongoing ones first, then by harm."""
    by_metric: dict[Metric, list[tuple[Traffic, list[Episode]]]] = {}
    for (history, traffic), slices in zip(routes, slice_histories(routes), strict=True):
        by_metric.setdefault(history.metric, []).append((traffic, _episodes(traffic, {None: history} | slices)))
    found = []
    for metric, own in by_metric.items():
        incidents = [
            incident
            for (traffic, _), causes in zip(own, explained(logs, metric, own), strict=True)
            for incident in _incidents(traffic, metric, merged(traffic, causes))
        ]
        sizes = impacts(logs, metric, [incident.reach for incident in incidents])
        found += [replace(incident, impact=size) for incident, size in zip(incidents, sizes, strict=True)]
    return sorted(found, key=lambda item: (not item.ongoing, item.severity != "alert", -item.excess, item.route_id))


def _episodes(traffic: Traffic, histories: dict[Cohort | None, History]) -> list[Episode]:
    caps = [
        _since_last_shift(traffic, episode, histories.get(episode.cohort))
        for episode in (lowered_caps(traffic) if histories[None].metric.is_about_limits else ())
    ]
    proposed = [episode for cohort, history in histories.items() for episode in rises(traffic, cohort, history)]
    proposed += [_since_last_shift(traffic, episode, histories[None]) for episode in new_backends(traffic)]
    if histories[None].metric.events != ("not_logged",):
        proposed = [episode for episode in proposed if not _only_lost_reasons(traffic, episode)]
    return distinct_episodes(traffic, caps, proposed)


def _since_last_shift(traffic: Traffic, episode: Episode, history: History | None) -> Episode:
    """Older trouble is no part of the rate before."""
    for shift in history.shifts if history else ():
        later = replace(episode, since=max(episode.since, shift.settled))
        if shift.latest < episode.onset.earliest and sides(traffic, later).before >= 200:
            episode = later
    return episode


def _only_lost_reasons(traffic: Traffic, episode: Episode) -> bool:
    """If the rise vanishes once answers with no reason are counted, healthy endings just stopped being logged."""
    found = sides(traffic, episode)
    before = found.before + traffic.count_unlogged(episode.cohort, episode.since, episode.onset.earliest)
    after = found.after + traffic.count_unlogged(episode.cohort, episode.settled, episode.until)
    return (
        after > 1.1 * found.after and found.events_after / after < 1.2 * found.events_before / max(before, 1) + 0.0005
    )


def _incidents(traffic: Traffic, metric: Metric, causes: list[tuple[Episode, Explanation]]) -> Iterator[Incident]:
    episodes = [episode for episode, _ in causes]
    for proposed, cause in causes:
        among = without_others(traffic, replace(proposed, until=math.inf), episodes)
        episode = with_late_end(traffic, proposed, among)
        members, onset = traffic.members(episode.cohort), episode.onset
        # Whole seconds, so that the command which lists the answers selects the same ones.
        start, stop = math.floor(onset.moment), math.ceil(episode.stop) if episode.end else math.inf
        rate_before, (events, answers) = sides(traffic, episode).rate_before, traffic.count(members, start, stop)
        during = traffic.events[members & (traffic.seconds >= start) & (traffic.seconds < stop)]
        fix = _fix(traffic, episode, episodes, rate_before, events / answers)
        rate_now = float(during[-max(200, round(30 * answers / max(events, 1))) :].mean())
        if episode.end and fix:
            rate_now = fix.events / max(fix.answers, 1)
        release = traffic.release_arriving(onset.earliest, onset.latest)
        excess = max(round(events - rate_before * answers), 0)
        is_released = release is not None and onset.latest - onset.earliest <= 3 * HOUR
        if is_deliberate(cause):
            is_serious = events >= 5
        else:
            rate = (
                events / answers
                if episode.end
                else min(rate_now, max(events / answers, sides(traffic, episode).rate_after))
            )
            is_serious = _is_beyond_drift(traffic, episode, rate_before, rate, excess, is_released)
        place = np.arange(len(members))[members] * _CHART_POINTS // len(members)
        totals, hits = (
            dense(place, counts, _CHART_POINTS) for counts in (np.ones(len(place)), traffic.events[members])
        )
        yield Incident(
            route_id=traffic.route_id,
            metric=metric.name,
            slice=Confined(episode.cohort.dimension, traffic.facets.value(episode.cohort)) if episode.cohort else None,
            severity=("note", "warning", "alert")[is_serious + (episode.end is None)],
            onset=from_epoch(start),
            onset_earliest=from_epoch(min(onset.earliest, start)),
            onset_latest=from_epoch(onset.latest),
            ongoing=episode.end is None,
            ended=from_epoch(stop) if episode.end else None,
            explanation=cause.name,
            evidence=cause.evidence,
            remedy=cause.remedy,
            release=release,
            rate_before=rate_before,
            rate_during=events / answers,
            rate_now=None if episode.has_left else rate_now,
            excess=excess,
            impact=Impact(events),
            answers=answers,
            is_serious=is_serious,
            gradual=episode.settled > onset.moment,
            recent=episode.recent or (episode.end is None and start > traffic.seconds[-1] - 2 * HOUR),
            later_rises=episode.later_rises,
            cap=episode.cap,
            fix=fix,
            trend=[float(k / n) if n else None for n, k in zip(totals, hits, strict=True)],
        )


def _fix(traffic: Traffic, episode: Episode, episodes: list[Episode], before: float, during: float) -> Fix | None:
    among, moment = without_others(traffic, replace(episode, until=math.inf), episodes), episode.end
    if moment is None:
        lull = last_lull(traffic, episode, among)
        if lull is None or lull[1] < PROOF / 2 * episode.dispersion:
            return None
        moment = lull[0]
    members = traffic.members(None if episode.has_left else episode.cohort)
    later = [
        item.onset.earliest
        for item in episodes
        if item.onset.earliest > moment.moment and item.cohort in (None, episode.cohort)
    ]
    events, answers = traffic.count(members, moment.moment, min(later, default=math.inf))
    evidence = PROOF if episode.end else (PROOF + 2) * episode.dispersion
    needed = max(answers_to_tell(before, during, evidence) - answers, 0 if episode.end else 1) if during > before else 0
    if episode.end and not episode.cap:  # the rate itself showed the end
        needed = 0
    return Fix(
        moment, events, answers, needed, traffic.release_arriving(moment.earliest, moment.latest), episode.has_left
    )


def _is_beyond_drift(
    traffic: Traffic, episode: Episode, rate_before: float, rate: float, excess: int, is_released: bool
) -> bool:
    """Real routes often double from one week to the next, with nothing deployed."""
    past = traffic.members(None if is_newcomer(traffic, episode) else episode.cohort)
    past &= traffic.seconds < episode.onset.earliest
    days = ((traffic.seconds[past] - traffic.seconds[0]) // DAY).astype(np.int64)
    n, k = dense(days, np.ones(len(days))), dense(days, traffic.events[past])
    # A bad day of its own, less what chance adds to one.
    rates = (np.maximum(k - np.sqrt(k), 0) / np.maximum(n, 1))[n > 0]
    usual = max(rate_before, float(np.quantile(rates, 0.8)) if len(rates) else 0, 1 / (past.sum() + 2))
    odds = float(odds_ratio(usual, rate))
    if is_released:
        return odds >= 1.5 and excess >= 10
    return any(odds >= times and rate - usual >= points and excess >= events for times, points, events in _BEYOND_DRIFT)
