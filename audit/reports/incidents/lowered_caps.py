"""Episodes that show in the cap itself: in its logged history, or in where the lengths now end.

Either way, some answers show that a low cap was in force, and others that it was not. A spell of the first kind
that follows a long stretch of the second is a lowered cap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from audit.reports.changes.steps import is_material
from audit.reports.incidents.episodes import Edge, Episode, LoweredCap, sides
from audit.reports.incidents.traffic import BACKENDS, Cohort, Traffic
from audit.stats.intervals import wilson
from audit.stats.stretches import SURE, Flags, spells, surprise

_FEWEST_CUTS = 3
_MOST_CAPS = 12  # of one route: those that cut the most
_MOST_SPELLS = 3  # a cap that comes and goes more often is some caller's habit
_NEAR = 50


@dataclass(frozen=True)
class _Limit:
    """One length at which answers are cut, and the answers that show whether it was in force."""

    tokens: int
    is_logged: bool
    low: Flags
    high: Flags


def lowered_caps(traffic: Traffic) -> Iterator[Episode]:
    for limit in _limits(traffic):
        cuts = limit.low & traffic.events
        found = [
            episode
            for cohort in (*traffic.cohorts(cuts, max(_FEWEST_CUTS, 0.05 * cuts.sum())), None)
            for episode in _spells(traffic, limit, cohort)
            if _is_confined(traffic, limit, episode) and _cuts_more(traffic, limit, episode)
        ]
        # The narrowest slice is the one in which most requests changed.
        unexplained = cuts.copy()
        for episode in sorted(found, key=lambda item: (item.cohort is None, -(item.cap.share if item.cap else 0))):
            own = np.zeros_like(cuts)
            window = traffic.between(episode.onset.earliest, episode.stop)
            own[window] = (cuts & traffic.members(episode.cohort))[window]
            if (own & unexplained).sum() > own.sum() / 2:
                unexplained &= ~own
                yield episode


def _limits(traffic: Traffic) -> Iterator[_Limit]:
    caps, lengths, events = traffic.caps, traffic.lengths, traffic.events
    at_cap = events & (caps > 0) & ((lengths < 0) | (lengths >= 0.9 * caps))
    for cap in _commonest(caps[at_cap]):
        high = (0.95 * caps > cap) | ((caps == 0) & (0.98 * lengths > cap))
        if high.any():
            yield _Limit(cap, True, caps == cap, high)
    elsewhere = events & ~at_cap
    for length in _commonest(lengths[elsewhere]):
        low = elsewhere & (np.abs(lengths - length) <= 0.01 * length)
        if (high := 0.98 * lengths > length).any():
            yield _Limit(length, False, low, high)


def _commonest(tokens: NDArray[np.int32]) -> list[int]:
    values, counts = np.unique(tokens[tokens > 1], return_counts=True)  # a cap of one token is a health probe
    return [int(values[i]) for i in np.argsort(-counts, kind="stable")[:_MOST_CAPS] if counts[i] >= _FEWEST_CUTS]


def _spells(traffic: Traffic, limit: _Limit, cohort: Cohort | None) -> Iterator[Episode]:
    members = traffic.members(cohort)
    telling = np.flatnonzero((limit.low | limit.high) & members)
    found = spells(limit.low[telling])
    lasting = sum(len(uses) >= 5 for uses in found)
    for i, uses in enumerate(found if lasting <= _MOST_SPELLS else ()):
        previous = int(found[i - 1][-1]) + 1 if i else 0
        following = int(found[i + 1][0]) if i + 1 < len(found) else len(telling)
        first, last = uses[:_NEAR], uses[-_NEAR:]
        share = len(last) / int(last[-1] - last[0] + 1)
        is_telling = share >= 0.9 or (limit.is_logged and (share >= 0.5 or lasting == 1))
        if not is_telling or surprise(first[0] - previous, len(first), first[-1] - first[0] + 1) < SURE:
            continue
        onset = _edge(traffic, limit, members, telling, first, -1)
        since = float(traffic.seconds[telling[previous]]) if i else float(traffic.seconds[0])
        before = traffic.between(since, onset.earliest + 1e-6)
        earlier = {name: getattr(traffic, name)[before][members[before]] for name in ("caps", "lengths", "events")}
        old = (
            earlier["caps"][0.95 * earlier["caps"] > limit.tokens]
            if limit.is_logged
            else earlier["lengths"][earlier["events"]]
        )
        passed = float(np.mean((earlier["lengths"] > limit.tokens) & ~earlier["events"])) if len(earlier["caps"]) else 0
        usual = next((cap for cap in _commonest(old[-500:]) if cap > limit.tokens), None)
        episode = Episode(
            cohort, since, onset, onset.moment, cap=LoweredCap(usual, limit.tokens, limit.is_logged, share, passed)
        )
        if surprise(following - 1 - last[-1], len(last), last[-1] - last[0] + 1) >= SURE - 3:
            episode = _with_end(
                traffic, episode, _edge(traffic, limit, members, telling, last, 1), telling[following - 1]
            )
        yield episode


def _edge(
    traffic: Traffic, limit: _Limit, members: Flags, telling: NDArray[np.intp], uses: NDArray[np.intp], way: int
) -> Edge:
    """The start (-1) or end (1) of a spell: between its outermost use, and enough answers that show another cap."""
    share = len(uses) / (uses[-1] - uses[0] + 1)
    steps = 1 if share >= 0.95 else math.ceil(-3 / math.log(1 - share))
    use = uses[0] if way < 0 else uses[-1]
    first, last = sorted((telling[use], telling[min(max(use + way * steps, 0), len(telling) - 1)]))
    if limit.is_logged:
        best = telling[use] if way < 0 else telling[use + 1]
    else:
        between = first + 1 + np.flatnonzero(members[first + 1 : last + 1])
        best = between[len(between) // 2]
    return Edge(*(float(traffic.seconds[i]) for i in (best, first, last)))


def _with_end(traffic: Traffic, episode: Episode, end: Edge, last_high: np.intp) -> Episode:
    """The cap was raised again. That ends the episode, unless the rate has surely stayed up."""
    ended = replace(episode, until=end.moment, end=end)
    found = sides(traffic, ended)
    after = traffic.count(traffic.members(episode.cohort), end.moment, float(traffic.seconds[last_high]) + 1e-6)
    usual = max(found.back, 1.5 * found.rate_before)
    return replace(ended, end=None) if wilson(*after, burstiness=2)[0] > usual else ended


def _is_confined(traffic: Traffic, limit: _Limit, episode: Episode) -> bool:
    """Whether the cap fell for just this slice; or, for a route, not only because a new caller brought a low one."""
    before, during = (
        traffic.between(episode.since, episode.onset.earliest),
        traffic.between(episode.settled, episode.until),
    )
    if episode.cohort is None:
        uses = np.zeros_like(limit.low)
        uses[during] = limit.low[during]
        return not any(
            cohort.dimension not in BACKENDS
            and not (limit.high & traffic.members(cohort)).any()
            and (limit.high & ~traffic.members(cohort))[during].any()
            for cohort in traffic.cohorts(uses, 0.8 * uses.sum())
        )
    members = traffic.members(episode.cohort)

    def share(among: Flags, window: slice) -> tuple[float, int]:
        low, high = (int((flags[window] & among[window]).sum()) for flags in (limit.low, limit.high))
        return low / max(low + high, 1), low + high

    (own, _), (others, telling), (others_before, _) = (
        share(members, during),
        share(~members, during),
        share(~members, before),
    )
    return own * telling >= 5 and others - others_before <= 0.2 * own


def _cuts_more(traffic: Traffic, limit: _Limit, episode: Episode) -> bool:
    """A lower cap matters only if it cuts answers that the old one let finish."""
    cuts = traffic.count(limit.low & traffic.members(episode.cohort), episode.onset.earliest, episode.until)[0]
    found, passed = sides(traffic, episode), episode.cap.passed if episode.cap else 0
    has_risen = found.deviance >= 4 and is_material(found.rate_before, found.rate_after)
    return cuts >= _FEWEST_CUTS and (has_risen or passed * found.after >= max(_FEWEST_CUTS, 0.1 * cuts))
