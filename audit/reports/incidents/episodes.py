"""A stretch of time in which one slice's rate is raised. Times are seconds since 1970."""

import math
from dataclasses import dataclass, replace

import numpy as np

from audit.reports.incidents.traffic import Cohort, Traffic
from audit.stats.stretches import SURE, Flags, quiet_tail, rise, surprise

_FEWEST_BEFORE = 20
PROOF = 7.0  # the log likelihood ratio that shows a fix: odds of about a thousand to one


@dataclass(frozen=True)
class Edge:
    """A moment, and its 95% range."""

    moment: float
    earliest: float
    latest: float

    def meets(self, other: "Edge") -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest


@dataclass(frozen=True)
class LoweredCap:
    old: int | None
    new: int
    is_logged: bool
    share: float  # of the slice's requests
    passed: float  # the share of earlier answers that finished above the new cap
    earlier: tuple[int, ...] = ()  # the caps between the old and the new


@dataclass(frozen=True)
class Episode:
    """The old rate held from ``since``. The new one holds from ``settled`` until the next change, ``until``."""

    cohort: Cohort | None
    since: float
    onset: Edge
    settled: float
    until: float = math.inf
    end: Edge | None = None
    dispersion: float = 1.0
    recent: bool = False
    cap: LoweredCap | None = None
    later_rises: tuple[Edge, ...] = ()  # further steps with the same cause
    has_left: bool = False  # it ended because the slice has no more traffic

    @property
    def stop(self) -> float:
        return self.end.moment if self.end else math.inf

    def overlaps(self, other: "Episode") -> bool:
        return self.since < other.stop and other.onset.moment < self.until


@dataclass(frozen=True)
class Sides:
    events_before: int
    before: int
    events_after: int
    after: int

    @property
    def rate_before(self) -> float:
        return self.events_before / max(self.before, 1)

    @property
    def rate_after(self) -> float:
        return self.events_after / max(self.after, 1)

    @property
    def deviance(self) -> float:
        return float(rise(self.events_before, self.before, self.events_after, self.after))

    @property
    def back(self) -> float:
        """The rate that counts as recovered: four fifths of the way back to the old one."""
        return self.rate_before + 0.2 * (self.rate_after - self.rate_before)


def is_late(traffic: Traffic, cohort: Cohort) -> bool:
    """Whether a slice was absent from the start of the log for far longer than it has been since."""
    places = np.flatnonzero(traffic.members(cohort))
    return bool(places[0] >= 3 * np.diff(places).max(initial=1))


def arrival(traffic: Traffic, cohort: Cohort) -> Edge:
    """When a slice arrived: at its first answer, or up to three of its usual gaps between answers earlier."""
    first = np.flatnonzero(traffic.members(cohort))[:10]
    earliest = traffic.seconds[max(first[0] - 3 * (first[-1] - first[0] + 1) // len(first), 0)]
    return Edge(float(traffic.seconds[first[0]]), float(earliest), float(traffic.seconds[first[0]]))


def is_newcomer(traffic: Traffic, episode: Episode) -> bool:
    """Whether the slice has too little past of its own, so that the route's must stand in."""
    own = traffic.count(traffic.members(episode.cohort), episode.since, episode.onset.moment)[1]
    return episode.cohort is not None and own < _FEWEST_BEFORE


def sides(traffic: Traffic, episode: Episode, among: Flags | None = None) -> Sides:
    everyone = traffic.members(None) if among is None else among
    members = traffic.members(episode.cohort) & everyone
    past = everyone if is_newcomer(traffic, episode) else members
    return Sides(
        *traffic.count(past, episode.since, episode.onset.moment),
        *traffic.count(members, episode.settled, min(episode.until, episode.stop)),
    )


def with_late_end(traffic: Traffic, episode: Episode, among: Flags) -> Episode:
    """An end that is too recent for the detector's buckets shows in the last answers themselves."""
    if episode.end:
        return episode
    members = traffic.members(episode.cohort)
    places = np.flatnonzero(members)
    waits, silence = np.diff(places), len(members) - 1 - places[-1]
    near = places[-50:]
    if silence > 3 * waits.max(initial=1) and surprise(silence, len(near), near[-1] - near[0] + 1) >= SURE:
        left = float(traffic.seconds[places[-1] + 1])
        return replace(episode, end=Edge(left, float(traffic.seconds[places[-1]]), left), has_left=True)
    tail = last_lull(traffic, episode, among)
    if tail is None or tail[1] < (PROOF + 2) * episode.dispersion:
        return episode
    return replace(episode, end=tail[0])


def last_lull(traffic: Traffic, episode: Episode, among: Flags, times_longest: float = 2) -> tuple[Edge, float] | None:
    """Since when the newest answers have been back at the old rate, and the evidence for that."""
    if episode.cap and episode.until == math.inf:  # the cap is still in force, and answers just got shorter
        return None
    kept = traffic.members(episode.cohort) & among & (traffic.seconds >= episode.settled)
    seconds, events = traffic.seconds[kept], traffic.events[kept]
    tail = quiet_tail(events, sides(traffic, episode, among).back, times_longest)
    if tail is None:
        return None
    start, evidence = tail
    # The fix came after the last event, and within three times the usual gap between events.
    latest = min(start + math.ceil(3 / events[:start].mean()), len(seconds) - 1)
    return Edge(float(seconds[start]), float(seconds[start - 1]), float(seconds[latest])), evidence
