"""One incident for episodes that share a cause: the stages of a rollout, and the routes that one event hit."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit.core.times import DAY, HOUR
from audit.detection.calls.arrays import BACKENDS, Calls, Slice, commonest, joined
from audit.detection.calls.slices import is_version, slice_that_rose
from audit.detection.incidents.causes import Cause
from audit.detection.incidents.change_points import Change, Moment, refined
from audit.detection.incidents.ends import has_stayed_away, with_end
from audit.detection.incidents.episodes import Episode, during, sides
from audit.stats.stretches import SURE, Flags, odds_ratio

_LONGEST_STAGE = 7 * DAY
_CLEAR_RISE = 3  # an odds ratio that drift does not give
_SMALL_EXCESS, _SMALL_RATIO = 50, 6  # a creeping rate is found as a few such steps
_FEWEST_RETURNS = 3  # episodes, for a problem that comes and goes
_JOINING_COST = 2  # in log likelihood, on top of the log of the number of routes
_ROLLOUT_SECONDS = 600  # one change may take this long to reach every route


@dataclass(frozen=True, eq=False)
class Explained:
    calls: Calls
    episode: Episode
    cause: Cause

    @property
    def hit(self) -> Flags:
        return sides(self.calls, self.episode).after & self.calls.events


Explain = Callable[[Calls, Episode], Explained]


def merged_stages(found: Sequence[Explained], explain: Explain) -> list[Explained]:
    """One route's episodes. Those of one slice with one cause become one, dated from the first."""
    kept: list[Explained] = []
    for item in sorted(found, key=lambda item: item.episode.onset.best):
        i = next((i for i, earlier in enumerate(kept) if _goes_on(earlier, item)), None)
        if i is None:
            kept.append(item)
            continue
        first, then = kept[i].episode, item.episode
        if first.cap and then.cap and then.cap.new > first.cap.new and first.until > then.onset.latest + HOUR:
            continue  # the low cap is still in force, and retries ask for a multiple of it
        whole = replace(first, later_steps=(*first.later_steps, then.onset))
        if first.cap and then.cap:  # the episode lasts until the second cap ends
            between = (*first.cap.earlier, first.cap.new) if first.cap.new != then.cap.new else first.cap.earlier
            cap = replace(then.cap, old=first.cap.old, earlier=between)
            kept[i] = explain(item.calls, replace(whole, end=then.end, until=then.until, cap=cap))
        else:
            kept[i] = replace(kept[i], episode=whole)
    alike: dict[object, list[Explained]] = {}
    for item in kept:
        kind = item.episode.slice, item.cause.name, item.episode.cap and item.episode.cap.new
        alike.setdefault(kind if _is_clear(item) else item, []).append(item)
    return [
        item for group in alike.values() for item in ([_recurring(group)] if len(group) >= _FEWEST_RETURNS else group)
    ]


def pooled(
    found: Sequence[Explained], leads: Sequence[Explained], routes: Mapping[str, Calls], explain: Explain
) -> list[list[Explained]]:
    """Each group is one incident, with one episode a route. A lead that is not in ``found`` spans the routes."""
    free, groups = list(found), []
    for lead in leads:
        if lead in found and lead not in free:
            continue
        group = [lead] if lead in found else []
        for calls in routes.values():
            own = [item for item in found if item.calls is calls and item.episode.overlaps(lead.episode)]
            same = [item for item in own if item in free and _share_a_cause(lead, item)]
            if calls is not lead.calls and (same or not own):
                group += same[:1] or _joining(lead, calls, len(routes), explain)
        if len(group) > 1:
            free = [item for item in free if item not in group]
            groups.append(_together(group, explain))
            found = [*found, *groups[-1]]
    return groups + [[item] for item in free]


def _goes_on(earlier: Explained, later: Explained) -> bool:
    first, then = earlier.episode, later.episode
    if _is_the_cap_spreading(first, later):
        return True
    is_next_cap = first.cap and then.cap and first.end and first.end.meets(then.onset)
    if earlier.cause.name != later.cause.name or (then.onset.best >= first.stop and not is_next_cap):
        return False
    if "condition" in later.cause.evidence:
        return bool(earlier.cause.evidence.get("condition") == later.cause.evidence["condition"])
    # A small or much earlier rise is drift. Merging with it would date the later incident too early.
    is_recent = then.onset.best - (first.onset, *first.later_steps)[-1].best <= _LONGEST_STAGE
    is_stage = _is_clear(earlier) and (is_recent or first.settled > first.onset.best)
    before, after = sides(later.calls, then).counts
    is_small = after.events - before.rate * after.calls < _SMALL_EXCESS and after.rate < _SMALL_RATIO * before.rate
    is_more_drift = is_small and {*first.slice} <= {*then.slice}
    return is_more_drift or (first.slice == then.slice and bool(later.cause.is_deliberate or is_stage))


def _is_the_cap_spreading(first: Episode, later: Explained) -> bool:
    """Whether more calls have a lowered cap, and fare no worse than those that had it before."""
    calls, then = later.calls, later.episode
    if then.cap or not (first.cap and first.cap.is_logged) or then.onset.best >= first.stop:
        return False
    has_cap = calls.members(first.slice) & (calls.caps == first.cap.new)
    return bool(_lies_in(later, first.slice, among=has_cap) and sides(calls, then, has_cap).deviance < SURE)


def _recurring(group: Sequence[Explained]) -> Explained:
    first, last = group[0].episode, group[-1].episode
    bursts = tuple((item.episode.onset.best, item.episode.stop) for item in group)
    is_over = has_stayed_away([start for start, _ in bursts], group[0].calls.seconds[-1] - last.stop)
    return replace(group[0], episode=replace(first, bursts=bursts, end=last.end if is_over else None, until=math.inf))


def _share_a_cause(one: Explained, other: Explained) -> bool:
    """A shared hour alone is no shared cause: the same thing must have happened, to a slice or a backend of both."""
    first, second = one.episode, other.episode
    periods = [item.bursts[1][0] - item.bursts[0][0] for item in (first, second) if item.bursts]
    widest = max(first.onset.width, second.onset.width)
    is_same_time = first.onset.meets(second.onset, _ROLLOUT_SECONDS + 2 * sum(periods) + min(widest / 2, HOUR))
    if not (is_same_time and _lies_in(one, second.slice) and _lies_in(other, first.slice)):
        return False
    if first.cap and second.cap:
        is_same_minute = widest <= 3 * _ROLLOUT_SECONDS and first.onset.meets(second.onset)
        return first.cap.new == second.cap.new or is_same_minute
    if cap := first.cap or second.cap:  # on a quiet route, an unlogged cap shows only as a rise
        quiet = other if first.cap else one
        return one.cause.name == other.cause.name and commonest(quiet.calls.lengths[quiet.hit]) == cap.new
    backends = [name for name in BACKENDS if name in one.calls.dimensions]
    usual = [[commonest(item.calls.codes(name)[item.hit]) for name in backends] for item in (one, other)]
    has_common_part = bool(first.slice or second.slice) or any(a == b > 0 for a, b in zip(*usual, strict=True))
    return (
        has_common_part
        and len({one.cause.name, other.cause.name} - {"unexplained"}) <= 1
        and _is_clear(one)
        and _is_clear(other)
    )


def _lies_in(item: Explained, slice: Slice, share: float = 0.7, among: Flags | bool = True) -> bool:
    """Whether most of an episode's events do."""
    hit = item.hit
    return item.calls.count(hit & item.calls.members(slice) & among).events >= share * item.calls.count(hit).events


def _is_clear(item: Explained) -> bool:
    return odds_ratio(*sides(item.calls, item.episode).rates) >= _CLEAR_RISE


def _joining(lead: Explained, calls: Calls, routes: int, explain: Explain) -> list[Explained]:
    """An episode on a route that showed too little by itself, if it rose with the lead's."""
    episode = replace(lead.episode, dispersion=1.0, remains=(), eased=None, has_left=False)
    if not calls.events[calls.span(episode.settled, episode.stop)].any():
        return []
    found = sides(calls, episode)
    if not found.before.any() or found.deviance < 2 * (_JOINING_COST + math.log(routes)):
        return []
    if cap := episode.cap:
        tokens = calls.caps if cap.is_logged else np.where(calls.events, calls.lengths, 0)
        if commonest(tokens[found.after & calls.events]) != cap.new or (tokens[found.before] == cap.new).any():
            return []
        episode = replace(episode, cap=replace(cap, old=commonest(calls.caps[found.before]) or None))
    item = explain(calls, with_end(calls, episode, calls.members(()), []))
    return [item] if _share_a_cause(lead, item) else []


def _together(group: Sequence[Explained], explain: Explain) -> list[Explained]:
    """The routes' calls as one series give the slice and the onset more exactly than any one route's."""
    calls, episodes = joined([item.calls for item in group]), [item.episode for item in group]
    lead, slices = min(episodes, key=lambda episode: episode.onset.width), [episode.slice for episode in episodes]
    onset, slice = lead.onset, max(slices, key=slices.count)
    if lead.cap or any(episode.bursts for episode in episodes):
        onset = _first([episode.onset for episode in episodes])
    else:
        onsets, members = [episode.onset for episode in episodes], calls.members(slice)
        hull = Moment(onset.best, min(item.earliest for item in onsets), max(item.latest for item in onsets))
        change = Change(1, hull, lead.since, lead.settled, min(lead.until, lead.stop))
        joint = refined(change, calls.seconds[members], calls.events[members], lead.dispersion).onset
        onset = onset if onset.width < joint.width and onset.meets(joint) else joint
        found = slice_that_rose(calls, calls.events, calls.between(lead.since, onset.earliest), during(calls, lead))
        found = tuple(condition for condition in found if not is_version(calls, condition.dimension))
        # Another problem on one of the routes can draw the search away from what they share.
        common = set(slice).intersection(*slices)
        if common <= {*found} and all(_lies_in(item, found, 0.9 if common else 0.7) for item in group):
            slice = found
    bursts, ends = (
        max((episode.bursts for episode in episodes), key=len),
        [episode.end for episode in episodes if episode.end],
    )
    shared = []
    for item in group:
        own = item.episode
        settled = max(own.settled, onset.best) if own.settled > own.onset.best else onset.best
        episode = replace(own, slice=slice, onset=onset, settled=settled, bursts=own.bursts or bursts)
        if own.end:  # routes that were fixed together have one end
            episode = replace(episode, end=_first([end for end in ends if end.meets(own.end)]))
        shared.append(explain(item.calls, episode) if replace(item, episode=episode).hit.any() else item)
    # The route with the most events shows the cause best.
    best = max(shared, key=lambda item: (item.cause.name != "unexplained", sides(item.calls, item.episode).deviance))
    return [item if item.cause.name == best.cause.name else replace(item, cause=best.cause) for item in shared]


def _first(moments: Sequence[Moment]) -> Moment:
    """One moment that several routes each saw a little late."""
    first = min(moments, key=lambda moment: moment.latest)
    return Moment(first.best, min(max(moment.earliest for moment in moments), first.best), first.latest)
