"""A stretch of time in which one slice's rate is raised."""

import math
from dataclasses import dataclass, replace

import numpy as np

from audit.core.counts import Count
from audit.core.times import DAY
from audit.detection.calls.arrays import Calls, Condition, Slice
from audit.detection.incidents.change_points import Moment
from audit.stats.changepoints import refine_onset
from audit.stats.stretches import Flags, rise

_JUMP, _AROUND = 1.4, 50  # a median that has grown by this factor, as seen in so many calls on each side
NEARLY_ALL = 0.9
_LEFT_OVER = 0.2  # of a rise, once it counts as recovered
_FEWEST_BEFORE = 20  # calls; a slice with fewer is new, and its route's past stands in


@dataclass(frozen=True)
class LoweredCap:
    old: int | None
    new: int
    is_logged: bool
    share: float  # of the slice's requests that show which cap is in force
    share_of_all: float
    passed: float  # the share of earlier responses that finished above the new cap
    requested: int | None = None  # a higher cap that the calls still ask for
    earlier: tuple[int, ...] = ()  # the caps between the old and the new

    @property
    def is_partial(self) -> bool:
        return self.share < NEARLY_ALL


@dataclass(frozen=True)
class Episode:
    """The old rate held from ``since``. The new one holds from ``settled`` until the next change, ``until``."""

    slice: Slice
    since: float
    onset: Moment
    settled: float
    until: float = math.inf
    end: Moment | None = None
    dispersion: float = 1.0
    cap: LoweredCap | None = None
    later_steps: tuple[Moment, ...] = ()  # with the same cause
    bursts: tuple[tuple[float, float], ...] = ()  # if it comes and goes
    rollout: Condition | None = None  # a new version that ran beside the old one, and was worse
    remains: Slice = ()  # where its cap is still in force, if it was raised for the others
    eased: Moment | None = None  # when that was: one of the later steps
    has_left: bool = False  # it ended because the slice has no more traffic

    @property
    def stop(self) -> float:
        return self.end.best if self.end else math.inf

    @property
    def edges(self) -> list[float]:
        """When its rate began to hold, changed again, and ended."""
        return [self.settled, *(step.best for step in self.later_steps), *([self.stop] if self.end else [])]

    def overlaps(self, other: "Episode") -> bool:
        return self.since < other.stop and other.onset.best < min(self.until, self.stop)


@dataclass(frozen=True)
class Sides:
    """The calls on each side of an onset."""

    calls: Calls
    before: Flags
    after: Flags
    is_new: bool  # the slice has no past of its own, so `before` is its route's

    @property
    def counts(self) -> tuple[Count, Count]:
        return self.calls.count(self.before), self.calls.count(self.after)

    @property
    def rates(self) -> tuple[float, float]:
        before, after = self.counts
        return before.rate, after.rate

    @property
    def deviance(self) -> float:
        before, after = self.counts
        return float(rise(before.events, before.calls, after.events, after.calls))

    @property
    def recovered_rate(self) -> float:
        before, after = self.rates
        return before + _LEFT_OVER * (after - before)

    @property
    def is_logging_change(self) -> bool:
        """Whether calls with an unknown ending came or went by enough to account for the change in the rate."""
        blind = self.calls.is_unknown & ~self.calls.events
        before, after = (float(blind[side].mean()) if side.any() else 0.0 for side in (self.before, self.after))
        old, new = self.rates
        # The endings that went missing may be the events alone, or a share of all endings.
        is_hidden = (after - before) * (old - new) >= (new - old) ** 2 / 2 > 0
        was_blind = new > old and new * (1 - before) / max(1 - after, 1e-9) < old + (new - old) / 2
        return bool(is_hidden and (new < old or was_blind or before - after < 2 * (new - old)))


def during(calls: Calls, episode: Episode) -> Flags:
    """All calls, in any slice, while the episode's own rate held."""
    found = calls.between(episode.settled, min(episode.until, episode.stop))
    if episode.bursts:
        edges = np.array([(start, np.nextafter(stop, math.inf)) for start, stop in episode.bursts]).ravel()
        found &= np.searchsorted(edges, calls.seconds, side="right") % 2 == 1
    return found


def sides(calls: Calls, episode: Episode, among: Flags | bool = True) -> Sides:
    members, past = calls.members(episode.slice) & among, calls.between(episode.since, episode.onset.best) & among
    is_new = bool(episode.slice and np.count_nonzero(members & past) < _FEWEST_BEFORE)
    return Sides(calls, past if is_new else past & members, members & during(calls, episode), is_new)


def arrival(calls: Calls, slice: Slice) -> Moment | None:
    """When a slice arrived, if it was absent from the start of the log for far longer than it has been since."""
    places = np.flatnonzero(calls.members(slice))
    if not len(places) or places[0] < 3 * np.quantile(np.append(np.diff(places), 1), 0.99):
        return None
    first = places[:10]  # it may have come up to three of its usual gaps before its first call
    earliest = calls.seconds[max(first[0] - 3 * (first[-1] - first[0] + 1) // len(first), 0)]
    return Moment(float(calls.seconds[first[0]]), float(earliest), float(calls.seconds[first[0]]))


def dated_by_sizes(calls: Calls, episode: Episode) -> Episode:
    """Where all responses or inputs grew at once, every call dates the onset, and not only the few truncated ones."""
    found, onset = sides(calls, episode), episode.onset
    if episode.cap or episode.bursts or episode.rollout or found.is_new:
        return episode
    reach = max(2 * onset.width, DAY)
    near = calls.members(episode.slice) & calls.between(
        max(onset.earliest - reach, episode.since), min(onset.latest + reach, episode.until, episode.stop)
    )
    for sizes in (calls.lengths, calls.inputs):
        old, new = (float(np.median(sizes[side])) if side.any() else 0 for side in (found.before, found.after))
        if old and new >= _JUMP * old:
            seconds, is_large = calls.seconds[near], sizes[near] > math.sqrt(old * new)
            best, earliest, latest = refine_onset(is_large, 2)
            # A slow growth also has a best split, but the calls just around that are alike.
            before, after = is_large[max(best - _AROUND, 0) : best], is_large[best : best + _AROUND]
            moment = (
                Moment(float(seconds[best]), float(seconds[earliest - 1]), float(seconds[latest])) if best else onset
            )
            if best and after.mean() - before.mean() >= 0.25 and moment.width < onset.width:
                return replace(episode, onset=moment, settled=moment.best)
    return episode
