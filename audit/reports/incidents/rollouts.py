"""A new prompt or release that reached the traffic in stages is one episode, dated from its first answer.

While a label's old value and its new one ran side by side, they can be compared.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from audit.reports.incidents.episodes import Episode, arrival, is_late
from audit.reports.incidents.traffic import BACKENDS, Cohort, Traffic
from audit.stats.stretches import SURE, rise

_NEAR = 50  # answers
_FIRST_EVENTS = 30


def with_rollouts(traffic: Traffic, episodes: Iterable[Episode]) -> list[Episode]:
    """The episodes are one series' rises, in order of time."""
    kept: dict[Cohort | int, Episode] = {}
    for i, episode in enumerate(episodes):
        version = _rolled_out(traffic, episode)
        if version and version in kept:
            first = kept[version]
            kept[version] = replace(first, until=episode.until, later_rises=(*first.later_rises, episode.onset))
        elif version and (onset := arrival(traffic, version)).earliest > episode.since:
            kept[version] = replace(episode, onset=onset, settled=onset.moment)
        else:
            kept[i] = episode
    return list(kept.values())


def _rolled_out(traffic: Traffic, episode: Episode) -> Cohort | None:
    after = traffic.between(episode.onset.moment, episode.until)
    for dimension in (name for name in traffic.facets.names if name not in BACKENDS):
        hit = traffic.codes(dimension)[after][traffic.events[after]][:_NEAR]
        if len(hit) and (code := int(np.bincount(hit).argmax())):
            version = Cohort(dimension, code)
            if is_late(traffic, version) and _was_always_worse(traffic, version, episode):
                return version
    return None


def _was_always_worse(traffic: Traffic, version: Cohort, episode: Episode) -> bool:
    """Whether it was worse than the values beside it from its first answers, and this rise came meanwhile."""
    is_new = traffic.members(version)
    places = np.flatnonzero(is_new)
    first = places[0]
    last = min(np.flatnonzero(~is_new)[-1], places[-1])
    until = traffic.seconds[min(last + _NEAR, len(is_new) - 1)]
    if last <= first or traffic.seconds[first] > episode.onset.latest or episode.onset.earliest > until:
        return False
    events, answers = traffic.count(is_new, episode.onset.moment, episode.until)
    opening = traffic.events[places[: _FIRST_EVENTS * answers // events]]
    both, new = traffic.events[first:last], is_new[first:last]
    is_worse = rise(both[~new].sum(), (~new).sum(), both[new].sum(), new.sum()) >= 2 * SURE
    return bool(is_worse and opening.mean() >= 0.4 * events / answers)
