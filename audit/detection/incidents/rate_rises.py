"""One episode for each problem on a route, in the slice that accounts for it.

A rise in one tenant also shows in its route, its model and its provider. The clearest episode is kept first, and each
of the others must then hold without the calls of those already kept.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from audit.core.counts import is_material
from audit.core.times import DAY
from audit.detection.calls.arrays import BACKENDS, Calls, Slice, commonest
from audit.detection.calls.slices import is_version, likely_slices, slice_that_rose
from audit.detection.incidents.change_points import Change, Moment, Scan, changes_in, dated, scan
from audit.detection.incidents.ends import recurring, with_end
from audit.detection.incidents.episodes import Episode, arrival, during, sides
from audit.stats.changepoints import refine_onset
from audit.stats.stretches import SURE, Flags, odds_ratio, rise, strongest_stretch

_FEWEST_EVENTS = 5
_WORTH_A_SCAN = 20  # a slice's deviance
_MOST_SCANS = 12  # of one route's slices: the most uneven ones
_MOST_AT_ONCE = 4  # slices that are looked for in one rise
_MOST_ON = 0.2  # of the time; a slice that works office hours does not come and go
_OBVIOUS_RISE, _OBVIOUS_SHARE = 0.3, 0.25  # in the rate; and the share of the calls that it lasts for, as no burst does
_ENOUGH_BEFORE = 200  # calls
_AROUND, _FEWEST_AROUND = 2 * DAY, 20  # on each side of an onset, and the events that it must hold


def scan_slices(calls: Calls, newest: float) -> tuple[dict[Slice, Scan], int]:
    """The scans of the slices that are worth one, and the number of the others."""
    slices = list(likely_slices(calls, calls.events, _FEWEST_EVENTS))
    uneven = {slice: strongest_stretch(calls.events[calls.members(slice)]) for slice in slices}
    scans = {}
    for slice in sorted(slices, key=lambda slice: -uneven[slice])[:_MOST_SCANS]:
        if uneven[slice] >= _WORTH_A_SCAN:
            members = calls.members(slice)
            scans[slice] = scan(calls.seconds[members], calls.events[members], newest)
    return scans, len(slices) - len(scans)


def distinct_episodes(calls: Calls, scans: Mapping[Slice, Scan], caps: Sequence[Episode]) -> list[Episode]:
    """``scans`` has the whole route too, under the empty slice. ``caps`` are its lowered caps."""
    changes = {slice: _changes(calls, slice, found) for slice, found in scans.items()}
    proposed = [*_between_caps(calls, scans, caps)]
    proposed += [episode for slice, found in scans.items() for episode in _rises(calls, slice, found, changes[slice])]
    proposed += [] if changes[()] else _obvious_rise(calls)
    kept = [*caps, *(item for item in _rollouts(calls) if not any(item.overlaps(cap) for cap in caps))]
    for episode in sorted([*proposed, *_new_backends(calls)], key=lambda item: -sides(calls, item).deviance):
        for _ in range(_MOST_AT_ONCE):  # other slices may have risen at the same time
            if (rest := _unexplained(calls, episode, kept)) is None:
                break
            narrowed = _narrowed(calls, *rest, proposed)
            if (found := _unexplained(calls, narrowed, kept)) is None:
                break
            kept.append(replace(found[0], until=narrowed.until))
    for i, episode in enumerate(kept):  # two slices that rose days apart can look like one rise of the route
        others = [other for other in kept if other.slice]
        is_wide = not (episode.slice or episode.cap or episode.rollout)
        if is_wide and others and (rest := _unexplained(calls, episode, others)):
            narrowed = _narrowed(calls, *rest, proposed)
            kept[i] = episode if narrowed.slice in [(), *(other.slice for other in others)] else narrowed
    ended = []
    for episode in kept:
        own = changes.get(episode.slice) or changes[()]
        pairs = [*pairwise(own), *pairwise(changes[()])]
        after_a_fall = [later for earlier, later in pairs if earlier.direction < 0 < later.direction]
        horizons = sorted({change.onset.earliest for change in after_a_fall if change.onset.earliest > episode.settled})
        among = _without_others(calls, replace(episode, until=math.inf), kept)
        if sides(calls, episode, among).after.any():
            ended.append((with_end(calls, episode, among, horizons), own))
    ends = [episode.end for episode, _ in ended if episode.end]
    turns = [
        [*(end.latest for end in ends), *(max(item.settled, item.onset.latest) for item in own)] for _, own in ended
    ]
    return [_since(calls, item, own) for (item, _), own in zip(ended, turns, strict=True)]


def _changes(calls: Calls, slice: Slice, found: Scan) -> list[Change]:
    members = calls.members(slice)
    return dated(found, calls.seconds[members], calls.events[members]) if found.changes else []


def _rises(calls: Calls, slice: Slice, found: Scan, changes: list[Change]) -> Iterator[Episode]:
    bursts = _bursts(calls, slice) if found.recent else None
    if bursts:
        yield bursts
    for change in changes:
        episode = Episode(slice, change.since, change.onset, change.settled, change.until, dispersion=found.dispersion)
        is_in_bursts = bursts and bursts.onset.earliest < change.until and change.onset.best < bursts.stop
        if change.direction > 0 and not is_in_bursts and not sides(calls, episode).is_logging_change:
            yield episode


def _between_caps(calls: Calls, slices: Iterable[Slice], caps: Sequence[Episode]) -> Iterator[Episode]:
    """A cap's steps pass for noise in a slice's scan, and hide its own rise. So each cap's stretch is scanned apart."""
    edges = {time for cap in caps if not cap.bursts for time in (cap.onset.best, min(cap.until, cap.stop))}
    for (since, until), slice in product(pairwise(sorted({0, *edges, math.inf})), slices if edges else ()):
        own = calls.members(slice) & calls.between(since, until)
        for change in changes_in(calls.seconds[own], calls.events[own]):
            episode = Episode(slice, max(since, change.since), change.onset, change.settled, min(until, change.until))
            if (found := sides(calls, episode)).deviance >= 2 * SURE and not found.is_logging_change:
                yield episode


def _obvious_rise(calls: Calls) -> list[Episode]:
    """In a short log, one large step looks like burstiness to the detector. It needs no long past to be a rise."""
    if calls.events.mean() < _OBVIOUS_SHARE * _OBVIOUS_RISE or calls.events.all():
        return []
    # The stretch with the most events beyond an obvious rate.
    total = np.append(0, np.cumsum(calls.events - _OBVIOUS_RISE))
    stop = int(np.argmax(total - np.minimum.accumulate(total)))
    best, earliest, latest = refine_onset(calls.events[:stop], 1) if stop > 1 else (0, 0, 0)
    if not best or stop - best < _OBVIOUS_SHARE * len(calls):
        return []
    onset = Moment(*(float(calls.seconds[i]) for i in (best, earliest - 1, latest)))
    episode = Episode((), 0, onset, onset.best, float(calls.seconds[stop]) if stop < len(calls) else math.inf)
    found = sides(calls, episode)
    is_obvious = found.deviance >= 2 * SURE and found.rates[1] >= max(
        _OBVIOUS_RISE + found.rates[0], 5 * found.rates[0]
    )
    return [episode] if is_obvious and not found.is_logging_change else []


def _bursts(calls: Calls, slice: Slice) -> Episode | None:
    """A job's calls can be nearly all of its slice's, so that its bursts show only among the route's other calls."""
    members = calls.members(slice)
    if (found := recurring(calls.seconds[members], calls.events[members], slice)) or not slice:
        return found
    found = recurring(calls.seconds, calls.events & members, slice)
    on = sum(stop - start for start, stop in found.bursts) if found else 0
    return found if found and on < _MOST_ON * (found.bursts[-1][1] - found.onset.best) else None


def _new_backends(calls: Calls) -> Iterator[Episode]:
    """A model or a provider that was worse from its first call shows no step of its own."""
    for slice in likely_slices(calls, calls.events, _FEWEST_EVENTS):
        if slice[0].dimension in BACKENDS and (onset := arrival(calls, slice)):
            episode = Episode(slice, 0, onset, onset.best)
            if (found := sides(calls, episode)).is_new and found.deviance >= 2 * SURE:
                yield episode


def _rollouts(calls: Calls) -> Iterator[Episode]:
    """A new version that was worse while it ran beside the old one. Its later stages are no new incidents."""
    for dimension in (
        name for name in calls.dimensions if calls.events.sum() >= _FEWEST_EVENTS and is_version(calls, name)
    ):
        if not (code := commonest(calls.codes(dimension)[calls.events])):
            continue
        version = calls.condition(dimension, code)
        members = calls.members((version,))
        own = np.flatnonzero(members)
        others = own[0] + np.flatnonzero(~members[own[0] : own[-1]])
        if len(others) and (onset := arrival(calls, (version,))):
            together = calls.between(onset.best, calls.seconds[others[-1]])
            old, new = calls.count(together & ~members), calls.count(together & members)
            if rise(old.events, old.calls, new.events, new.calls) >= 2 * SURE and new.rate >= 3 * old.rate:
                yield Episode((), 0, onset, onset.best, rollout=version)


def _narrowed(calls: Calls, episode: Episode, among: Flags, proposed: Sequence[Episode]) -> Episode:
    """The episode in its best slice, dated from that slice's own calls."""
    before, after = calls.between(episode.since, episode.onset.earliest) & among, during(calls, episode) & among
    slice = slice_that_rose(calls, calls.events, before, after, episode.dispersion)
    shared = calls.count(after & calls.members(slice) & calls.members(episode.slice)).events
    if episode.slice and 2 * shared < calls.count(after & calls.members(episode.slice)).events and len(slice) < 2:
        slice = episode.slice  # the search found another problem of the same days
    slice = (*_unseen_condition(calls, replace(episode, slice=slice), among, proposed), *slice)[:2]
    version = next((condition for condition in slice if is_version(calls, condition.dimension)), None)
    episode, was = replace(episode, slice=slice), episode.slice
    if slice and (onset := arrival(calls, slice)) and _was_always_worse(calls, episode) and not episode.bursts:
        since = min(episode.since, onset.earliest) if episode.since < onset.earliest else 0
        episode = replace(episode, since=since, onset=onset, settled=onset.best, rollout=version)
    elif slice != was and not version:
        own = [item for item in proposed if item.slice == slice] or _own_rises(calls, slice, episode.dispersion)
        own = [
            item for item in own if episode.since <= item.onset.best < episode.until and episode.settled < item.until
        ]
        # The slice's own scan dates it better, unless that scan took two bursts for one.
        least = 0.8 * sides(calls, episode).deviance
        episode = next((item for item in own if sides(calls, item).deviance >= least), episode)
    return replace(episode, slice=tuple(condition for condition in slice if not is_version(calls, condition.dimension)))


def _unseen_condition(calls: Calls, episode: Episode, among: Flags, proposed: Sequence[Episode]) -> Slice:
    """A condition that all the searched calls meet, so that the search cannot name it, if the rest hardly rose."""
    for slice in () if among.all() else dict.fromkeys(item.slice for item in proposed if len(item.slice) == 1):
        if (members := calls.members(slice))[among].all():
            inside, outside = (sides(calls, episode, part) for part in (members, ~members))
            gained, elsewhere = (side.rates[1] - side.rates[0] for side in (inside, outside))
            if gained >= 5 * elsewhere and gained * outside.counts[1].calls >= 2 * _FEWEST_EVENTS:
                return slice
    return ()


def _own_rises(calls: Calls, slice: Slice, dispersion: float) -> list[Episode]:
    members = calls.members(slice)
    changes = changes_in(calls.seconds[members], calls.events[members])
    return list(_rises(calls, slice, Scan(dispersion=dispersion, recent=next(iter(changes), None)), changes))


def _was_always_worse(calls: Calls, episode: Episode) -> bool:
    """Whether a slice's calls before the onset, if it has any, were already about as bad as those after."""
    members = calls.members(episode.slice)
    early, late = calls.count(members & calls.between(0, episode.onset.best)), sides(calls, episode).counts[1]
    return early.rate >= 0.4 * late.rate or rise(early.events, early.calls, late.events, late.calls) < 4


def _without_others(calls: Calls, episode: Episode, others: Sequence[Episode]) -> Flags:
    """The calls outside the slices of other episodes at that time, where that leaves enough to judge."""
    among, whole = calls.members(()), sides(calls, episode)
    for other in others:
        if other.slice and other.slice != episode.slice and episode.overlaps(other):
            rest = among & ~calls.members(other.slice)
            if all((side & rest).sum() >= 0.1 * side.sum() for side in (whole.before, whole.after)):
                among = rest
    return among


def _unexplained(calls: Calls, episode: Episode, kept: Sequence[Episode]) -> tuple[Episode, Flags] | None:
    """The episode and the calls in which it still shows, if it does."""
    among, proposed = _without_others(calls, episode, kept), episode
    for other in kept:
        theirs = calls.members(other.slice)
        if not (among & theirs & calls.members(episode.slice)).any():
            if other.onset.meets(episode.onset) and _is_only_growth(calls, episode, among):
                return None
            continue
        is_inside = other.onset.best < episode.onset.best < other.stop
        if any(step.meets(episode.onset) for step in (other.onset, *other.later_steps)) or (is_inside and other.bursts):
            return None
        after = sides(calls, episode).after
        # Where a slice or a version in trouble has taken over the traffic, its growth is no second problem.
        grown = calls.members((other.rollout,)) if other.rollout else theirs
        if (is_inside and (after & grown).sum() > 0.9 * after.sum()) or (is_inside and other.rollout):
            among = among & grown
        for edge in filter(None, (other.onset, other.end)):
            if episode.since < edge.best <= episode.onset.best:
                episode = replace(episode, since=edge.best)
            elif episode.onset.best < edge.best < episode.until:
                episode = replace(episode, until=edge.best)
    found = sides(calls, episode, among)
    is_retested = episode != proposed or not among.all()
    holds = found.deviance > (1.5 * SURE * episode.dispersion if is_retested else 0)
    return (episode, among) if holds and is_material(*found.rates) else None


def _is_only_growth(calls: Calls, episode: Episode, among: Flags) -> bool:
    """A rate that creeps up is higher after any moment than before. A step also shows in the days around it."""
    onset = episode.onset
    near = sides(calls, episode, among & calls.between(onset.earliest - _AROUND, onset.latest + _AROUND))
    has_enough = sum(count.events for count in near.counts) >= _FEWEST_AROUND
    return has_enough and odds_ratio(*near.rates) ** 2 < odds_ratio(*sides(calls, episode, among).rates)


def _since(calls: Calls, episode: Episode, turns: list[float]) -> Episode:
    """Start the episode's "before" after any earlier change, so that an older incident does not raise the old rate."""
    for turn in sorted(turns):
        later = replace(episode, since=turn)
        if episode.since < turn < episode.onset.earliest and sides(calls, later).counts[0].calls >= _ENOUGH_BEFORE:
            episode = later
    return episode
