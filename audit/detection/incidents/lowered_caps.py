"""The one finder of lowered caps: in the logged cap's history, or in where the lengths now end.

Either way, some calls show that a low cap was in force, and others that it was not. A run of the first kind that
follows a long stretch of the second is a lowered cap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from audit.core.counts import is_material
from audit.detection.calls.arrays import BACKENDS, Calls, Numbers, Slice, commonest
from audit.detection.calls.slices import is_version, likely_slices, slice_that_rose
from audit.detection.incidents.change_points import Moment
from audit.detection.incidents.ends import recurring, with_cap_raised
from audit.detection.incidents.episodes import NEARLY_ALL, Episode, LoweredCap, during, sides
from audit.stats.at_cap import falls_short, is_at, is_past
from audit.stats.stretches import SURE, Flags, runs_of, surprise

_FEWEST_TRUNCATED = 3
_MOST_CAPS = 12  # of one route: those that truncate the most
_MOST_RUNS = 3  # a cap that has always come and gone more often is some caller's habit
_NEAR = 50  # calls
_FEWEST_IN_A_RUN, _FEWEST_UNLOGGED = 5, 20
_MOST = 0.5  # of the calls that show a cap
_LEAST_IN_A_SLICE = 0.05  # of the truncations at a cap
# A limit that is not logged holds this share of the truncations so near it. Scattered ones would give it a tenth.
_PILE, _AROUND = 0.4, 0.2


@dataclass(frozen=True)
class _Limit:
    """One length at which responses are truncated, and the calls that show whether it was in force."""

    tokens: int
    is_logged: bool
    low: Flags
    high: Flags


def lowered_caps(calls: Calls) -> Iterator[Episode]:
    for limit in _limits(calls):
        truncated = limit.low & calls.events
        for slice in (
            (),
            *likely_slices(calls, truncated, max(_FEWEST_TRUNCATED, _LEAST_IN_A_SLICE * truncated.sum())),
        ):
            # Each pass takes out the calls that it explains, since two slices may have got the cap together.
            for _ in range(_MOST_RUNS + 1):
                found = [_narrowed(calls, limit, episode) for episode in _episodes(calls, limit, slice)]
                for episode in found:
                    if _truncates_more(calls, limit, episode) and not _is_a_new_callers_cap(calls, limit, episode):
                        yield episode
                    rest = ~(calls.members(episode.slice) & calls.between(episode.onset.earliest, episode.until))
                    limit = replace(limit, low=limit.low & rest, high=limit.high & rest)
                if not any(episode.slice != slice for episode in found):
                    break


def _limits(calls: Calls) -> Iterator[_Limit]:
    caps, lengths, events = calls.caps, calls.lengths, calls.events
    at_cap = events & (caps > 0) & ((lengths == 0) | ~falls_short(lengths, caps))
    for cap in _commonest(caps[at_cap]):
        # A retry may ask for more, whatever the route's cap is.
        high = is_past(np.where(caps > 0, caps, lengths), cap) & ~calls.is_retry
        if high.any():
            yield _Limit(cap, True, caps == cap, high)
    elsewhere = events & ~at_cap
    for length in _commonest(lengths[elsewhere]):
        low = elsewhere & is_at(lengths, length)
        is_a_pile = low.sum() >= _PILE * np.count_nonzero(elsewhere & (abs(lengths - length) < _AROUND * length))
        if is_a_pile and (high := is_past(lengths, length)).any():
            yield _Limit(length, False, low, high)
        elsewhere &= ~low


def _commonest(tokens: Numbers) -> list[int]:
    values, counts = np.unique(tokens[tokens > 1], return_counts=True)  # a cap of one token is a health probe
    return [int(values[i]) for i in np.argsort(-counts, kind="stable")[:_MOST_CAPS] if counts[i] >= _FEWEST_TRUNCATED]


def _episodes(calls: Calls, limit: _Limit, slice: Slice) -> Iterator[Episode]:
    members = calls.members(slice)
    informative = np.flatnonzero((limit.low | limit.high) & members)
    is_low = limit.low[informative]
    if np.count_nonzero(is_low & calls.events[informative]) < _FEWEST_TRUNCATED:
        return
    if episode := recurring(calls.seconds[informative], is_low, slice):
        yield _with_cap(calls, limit, replace(episode, until=episode.stop), 1.0)
        return
    runs = runs_of(is_low)
    lasting = sum(len(uses) >= _FEWEST_IN_A_RUN for uses in runs)
    for i, uses in enumerate(runs if lasting <= _MOST_RUNS else ()):
        previous = int(runs[i - 1][-1]) + 1 if i else 0
        following = int(runs[i + 1][0]) if i + 1 < len(runs) else len(informative)
        first, last = uses[:_NEAR], uses[-_NEAR:]
        share = len(last) / int(last[-1] - last[0] + 1)
        is_telling = (
            share >= NEARLY_ALL
            or (limit.is_logged and share >= _MOST)
            or (lasting == 1 and (limit.is_logged or len(uses) >= _FEWEST_UNLOGGED))
        )
        is_new = first[0] - previous > 2 * np.diff(uses).max(initial=0)  # a cap that comes and goes has such gaps
        if not (is_telling and is_new) or surprise(first[0] - previous, len(first), first[-1] - first[0] + 1) < SURE:
            continue
        onset = _edge(calls, limit, members, informative, first, -1)
        episode = Episode(slice, float(calls.seconds[informative[previous]]) if i else 0, onset, onset.best)
        if surprise(following - 1 - last[-1], len(last), last[-1] - last[0] + 1) >= SURE - 3:
            if any(len(run) >= _FEWEST_IN_A_RUN and np.diff(run).max() > len(run) / 2 for run in runs[:i]):
                continue  # it has come and gone before
            end = _edge(calls, limit, members, informative, last, 1)
            episode = with_cap_raised(calls, episode, end, calls.seconds[informative[following - 1]] + 1e-3)
        yield _with_cap(calls, limit, episode, share)


def _narrowed(calls: Calls, limit: _Limit, episode: Episode) -> Episode:
    informative = limit.low | limit.high
    before = informative & calls.between(episode.since, episode.onset.best)
    slice = slice_that_rose(calls, limit.low, before, informative & during(calls, replace(episode, bursts=())))
    rollout = next((condition for condition in slice if is_version(calls, condition.dimension)), None)
    slice = tuple(condition for condition in slice if not is_version(calls, condition.dimension))
    if slice == episode.slice or not (calls.members(slice) & calls.members(episode.slice) & limit.low).any():
        return replace(episode, rollout=rollout)
    own = [item for item in _episodes(calls, limit, slice) if item.overlaps(episode) and item.onset.best < episode.stop]
    return replace(own[0] if own else _with_cap(calls, limit, replace(episode, slice=slice), 1.0), rollout=rollout)


def _edge(calls: Calls, limit: _Limit, members: Flags, informative: Numbers, uses: Numbers, way: int) -> Moment:
    """The start (-1) or end (1) of a run: between its outermost use, and enough calls that show another cap."""
    share = len(uses) / (uses[-1] - uses[0] + 1)
    steps = 1 if share >= 0.95 else math.ceil(-3 / math.log(1 - share))
    use = uses[0] if way < 0 else uses[-1]
    first, last = sorted((informative[use], informative[min(max(use + way * steps, 0), len(informative) - 1)]))
    if limit.is_logged:
        best = informative[use] if way < 0 else informative[use + 1]
        if way < 0:  # a still lower cap before it also shows that this one was not yet in force
            earlier = first + np.flatnonzero(((calls.caps > 0) & members & ~calls.is_retry)[first:best])
            first = earlier[-steps:].min(initial=best) if len(earlier) else first
    else:
        between = first + 1 + np.flatnonzero(members[first + 1 : last + 1])
        best = between[len(between) // 2]
    return Moment(*(float(calls.seconds[i]) for i in (best, first, last)))


def _with_cap(calls: Calls, limit: _Limit, episode: Episode, share: float) -> Episode:
    found = sides(calls, episode)
    before, after = calls.take(np.flatnonzero(found.before)[-2000:]), calls.take(np.flatnonzero(found.after)[:2000])
    passed = np.count_nonzero(found.before & (calls.lengths > limit.tokens) & ~calls.events) / max(
        found.before.sum(), 1
    )
    if limit.is_logged:
        # Several callers may share a route. The old cap is the one that gave way.
        higher = _commonest(before.caps[is_past(before.caps, limit.tokens)])
        old = max(higher, key=lambda cap: np.mean(before.caps == cap) - np.mean(after.caps == cap), default=None)
    else:
        old = next((cap for cap in _commonest(before.lengths[before.events]) if cap > limit.tokens), None)
    requested = None if limit.is_logged else commonest(calls.caps[found.after & limit.low]) or None
    of_all = share * float(np.mean((limit.low | limit.high)[found.after])) if limit.is_logged and len(after) else share
    cap = LoweredCap(old, limit.tokens, limit.is_logged, share, of_all, float(passed), requested)
    return replace(episode, cap=cap)


def _is_a_new_callers_cap(calls: Calls, limit: _Limit, episode: Episode) -> bool:
    """Whether a new caller came with this cap, so that nothing was lowered."""
    is_caller = any(condition.dimension not in BACKENDS for condition in episode.slice)
    return is_caller and sides(calls, episode).is_new and not (limit.high & calls.members(episode.slice)).any()


def _truncates_more(calls: Calls, limit: _Limit, episode: Episode) -> bool:
    """A lower cap matters only if it truncates responses that the old one let finish."""
    found, passed = sides(calls, episode), episode.cap.passed if episode.cap else 0
    since = calls.members(episode.slice) & calls.between(episode.onset.earliest, episode.until)
    truncated, has_risen = calls.count(limit.low & since).events, found.deviance >= 4 and is_material(*found.rates)
    used_to_finish = passed * found.counts[1].calls >= max(_FEWEST_TRUNCATED, 0.1 * truncated)
    return truncated >= _FEWEST_TRUNCATED and (has_risen or used_to_finish)
