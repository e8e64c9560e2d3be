"""What the answers since an episode's end show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from audit.reports.incidents.episodes import PROOF, Edge, Episode, last_lull, sides
from audit.reports.incidents.traffic import Traffic
from audit.stats.stretches import Flags, answers_to_tell, longest_lull


@dataclass(frozen=True)
class Fix:
    """The answers since an incident ended, or seems to have."""

    moment: Edge
    events: int
    answers: int
    needed: int  # more answers, before the fix is proven
    release: str | None
    has_left: bool  # the slice has no traffic any more, and the counts are the route's


def fix_of(traffic: Traffic, episode: Episode, episodes: Sequence[Episode], among: Flags) -> Fix | None:
    moment = episode.end
    if moment is None:
        lull = last_lull(traffic, episode, among, times_longest=0.5)
        if lull is None or lull[1] < PROOF / 2 * episode.dispersion:
            return None
        moment = lull[0]
    cohort = None if episode.has_left else episode.cohort
    # A later incident is no failure of this fix.
    later = [
        item.onset.earliest
        for item in episodes
        if item.onset.earliest > moment.moment and (traffic.members(item.cohort) & traffic.members(cohort)).any()
    ]
    events, answers = traffic.count(traffic.members(cohort), moment.moment, min(later, default=math.inf))
    release = traffic.release_arriving(moment.earliest, moment.latest)
    return Fix(moment, events, answers, _needed(traffic, episode, moment, answers), release, episode.has_left)


def _needed(traffic: Traffic, episode: Episode, moment: Edge, answers: int) -> int:
    window, members = traffic.between(episode.settled, moment.moment), traffic.members(episode.cohort)
    hits, before = traffic.events[window][members[window]], sides(traffic, episode).rate_before
    if (episode.end and not episode.cap) or hits.sum() <= before * len(hits):  # the rate itself showed the end
        return 0
    if episode.end:
        return max(answers_to_tell(before, float(hits.mean()), PROOF) - answers, 0)
    enough = answers_to_tell(before, float(hits.mean()), (PROOF + 2) * episode.dispersion)
    return max(enough - answers, 2 * longest_lull(hits) - answers, 1)
