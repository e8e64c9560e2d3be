"""Has it ended? A rise ends when its rate is back, its cap is raised, its bursts stay away or its traffic leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit.core.counts import Count
from audit.core.times import Event
from audit.detection.calls.arrays import Calls, Condition, Numbers, Slice
from audit.detection.calls.slices import is_version, slice_that_stands_out
from audit.detection.incidents.change_points import Moment
from audit.detection.incidents.coincidences import events_at, versions_arriving
from audit.detection.incidents.episodes import Episode, Sides, sides
from audit.stats.intervals import wilson
from audit.stats.stretches import SURE, Flags, calls_to_tell, longest_gap, quiet_tail, recurring_runs, surprise

PROOF = 9.0  # the log likelihood ratio that shows a fix
_HINT = PROOF / 3  # and one that suggests it
_LONG_ABSENCE = 3  # times the longest one so far
_USUAL_DRIFT = 1.5
_LAST_USES = 20  # of a cap, which show who still has it


@dataclass(frozen=True)
class Recovery:
    """The calls since an incident ended, or seems to have."""

    moment: Moment
    count: Count  # the route's, if the slice has no traffic any more
    needed: int  # more calls, before the fix is proven
    versions: list[Condition]
    events: list[str]


def with_end(calls: Calls, episode: Episode, among: Flags, horizons: list[float]) -> Episode:
    """``horizons`` are the times of later rises, each of which may follow an end."""
    if episode.end or episode.bursts:
        return episode
    members, recovered = calls.members(episode.slice), sides(calls, episode, among).recovered_rate
    # A cap that is still in force has not been fixed, though responses may have got shorter.
    for horizon in () if episode.cap and episode.until == math.inf else (*horizons, math.inf):
        kept = members & among & calls.between(episode.settled, horizon)
        found = _ending(calls.seconds[kept], calls.events[kept], recovered)
        if found and found[1] >= PROOF * (episode.dispersion if horizon == math.inf else 1):
            return replace(episode, end=found[0])
    places = np.flatnonzero(members)
    silence, near = len(members) - 1 - places[-1], places[-50:]
    waits = np.diff(places[places >= calls.span(episode.since, math.inf).start])
    if silence > _LONG_ABSENCE * waits.max(initial=1) and surprise(silence, len(near), near[-1] - near[0] + 1) >= SURE:
        left = float(calls.seconds[places[-1] + 1])
        return replace(episode, end=Moment(left, float(calls.seconds[places[-1]]), left), has_left=True)
    return episode


def with_cap_raised(calls: Calls, episode: Episode, moment: Moment, until: float) -> Episode:
    """A lowered cap was raised again. That is the end, unless the rate stayed up from then ``until`` the next cap."""
    episode = replace(episode, until=moment.best)
    found, since = sides(calls, episode), calls.count(calls.members(episode.slice) & calls.between(moment.best, until))
    is_back = wilson(since.events, since.calls, 2)[0] <= max(found.recovered_rate, _USUAL_DRIFT * found.rates[0])
    return replace(episode, end=moment) if is_back else episode


def with_remainder(calls: Calls, episode: Episode) -> Episode:
    """A lowered cap may have been raised again for all but one slice."""
    if episode.end or episode.bursts or not (episode.cap and episode.cap.is_logged):
        return episode
    own = calls.take(calls.members(episode.slice) & calls.between(episode.onset.best, math.inf) & (calls.caps > 0))
    own = replace(own, events=own.caps == episode.cap.new)
    if own.events.sum() <= _LAST_USES:
        return episode
    first = int(np.flatnonzero(own.events)[-_LAST_USES])
    remains = slice_that_stands_out(own.take(slice(first, None)))
    elsewhere = np.flatnonzero(own.events & ~own.members(remains))
    if len(elsewhere) < _LAST_USES or elsewhere[-1] >= first or any(is_version(calls, it.dimension) for it in remains):
        return episode
    raised = Moment(*(float(own.seconds[elsewhere[-1] + step]) for step in (1, 0, 1)))
    steps = sorted((*episode.later_steps, raised), key=lambda step: step.best)
    remains = tuple(dict.fromkeys((*episode.slice, *remains)))
    return replace(episode, remains=remains, eased=raised, later_steps=tuple(steps))


def has_stayed_away(starts: Sequence[float], quiet: float) -> bool:
    """Whether something that comes and goes has been ``quiet`` for far longer than between its returns."""
    return bool(quiet > _LONG_ABSENCE * np.diff(starts).max())


def recurring(seconds: Numbers, flags: Flags, slice: Slice) -> Episode | None:
    """An episode that comes and goes, dated from its first burst."""
    if not (runs := recurring_runs(flags)):
        return None
    (first, last), bursts = runs[0], tuple((float(seconds[start]), float(seconds[stop])) for start, stop in runs)
    lead = math.ceil(3 / flags[first : last + 1].mean())
    onset = Moment(bursts[0][0], float(seconds[max(first - lead, 0)]), bursts[0][0])
    quiet = has_stayed_away([start for start, _ in runs], len(flags) - runs[-1][1])
    end = Moment(*(float(seconds[runs[-1][1] + step]) for step in (1, 0, 1))) if quiet else None
    return Episode(slice, 0, onset, onset.best, end=end, bursts=bursts)


def recovery_of(
    calls: Calls, episode: Episode, found: Sides, later: Sequence[float], events: Sequence[Event]
) -> Recovery | None:
    """A fix that is too young to be proven is given too, with the calls that the proof still needs."""
    members, moment = calls.members(episode.slice), episode.end
    if moment is None:
        since = members & calls.between(episode.settled, math.inf)
        is_in_force = episode.bursts or (episode.cap and episode.until == math.inf)
        quiet = None if is_in_force else _ending(calls.seconds[since], calls.events[since], found.recovered_rate, 0.5)
        if quiet is None or quiet[1] < _HINT * episode.dispersion:
            return None
        moment = quiet[0]
    # A later incident is no failure of this fix.
    after = calls.between(moment.best, min([math.inf, *(time for time in later if time > moment.best)]))
    count = calls.count(after if episode.has_left else members & after)
    hits, before = calls.events[members & calls.between(episode.settled, moment.best)], found.rates[0]
    needed = 0
    if (episode.cap or not episode.end) and hits.sum() > before * len(hits):
        enough = calls_to_tell(before, float(hits.mean()), PROOF * episode.dispersion)
        needed = (
            max(enough - count.calls, 0)
            if episode.end
            else max(enough - count.calls, 2 * longest_gap(hits) - count.calls, 1)
        )
    return Recovery(moment, count, needed, versions_arriving(calls, moment), events_at(calls, moment, events))


def _ending(seconds: Numbers, flags: Flags, recovered: float, times_longest: float = 2) -> tuple[Moment, float] | None:
    """Since when the flags have been back at a ``recovered`` rate, and the log likelihood ratio for that."""
    if (tail := quiet_tail(flags, recovered, times_longest)) is None:
        return None
    start, evidence = tail
    # The fix came after the last event, and within three times the usual gap between events.
    latest = min(start + math.ceil(3 / flags[:start].mean()), len(seconds) - 1)
    return Moment(float(seconds[start]), float(seconds[start - 1]), float(seconds[latest])), evidence
