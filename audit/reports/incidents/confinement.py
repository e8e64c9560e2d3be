"""One episode for each problem, in the narrowest slice that accounts for it.

A rise in one tenant also shows in its route, its model and its provider. The clearest episode is kept first; each of
the others must then hold without the answers of those already kept.
"""

from collections.abc import Sequence
from dataclasses import replace

from audit.reports.changes.steps import is_material
from audit.reports.incidents.episodes import Episode, Sides, sides
from audit.reports.incidents.traffic import Cohort, Traffic
from audit.stats.stretches import SURE, Flags, odds_ratio

_MOST_AT_ONCE = 3  # when more slices rise together, the cause is the route's
_FEWEST_EVENTS = 3


def distinct_episodes(traffic: Traffic, caps: Sequence[Episode], rises: Sequence[Episode]) -> list[Episode]:
    kept = list(caps)
    for proposed in sorted(rises, key=lambda episode: -sides(traffic, episode).deviance):
        if (remainder := _unexplained(traffic, proposed, kept)) is None:
            continue
        episode, among = remainder
        for cohort in _accounting(traffic, episode, among):
            # A slice's own series dates it best.
            own = [item for item in (proposed, *rises) if item.cohort == cohort and item.onset.meets(episode.onset)]
            if found := _unexplained(traffic, own[0] if own else replace(episode, cohort=cohort), kept):
                kept.append(found[0])
    return kept


def without_others(traffic: Traffic, episode: Episode, others: Sequence[Episode]) -> Flags:
    """The answers outside the slices of other episodes at that time, where that leaves enough to judge."""
    among, members = traffic.members(None), traffic.members(episode.cohort)
    windows = (episode.since, episode.onset.moment), (episode.settled, episode.until)
    for other in others:
        if other.cohort and other.cohort != episode.cohort and episode.overlaps(other):
            rest = among & ~traffic.members(other.cohort)
            if all(
                traffic.count(members & rest, *window)[1] >= 0.1 * traffic.count(members, *window)[1]
                for window in windows
            ):
                among = rest
    return among


def _unexplained(traffic: Traffic, episode: Episode, kept: Sequence[Episode]) -> tuple[Episode, Flags] | None:
    """The episode and the answers in which it still shows, if it does."""
    among, proposed = without_others(traffic, episode, kept), episode
    for other in kept:
        if not (among & traffic.members(other.cohort) & traffic.members(episode.cohort)).any():
            continue
        if other.onset.meets(episode.onset):
            return None
        if other.cohort and _took_over(traffic, other, episode):
            among = among & traffic.members(other.cohort)
        for edge in filter(None, (other.onset, other.end)):
            if episode.since < edge.moment <= episode.onset.moment:
                episode = replace(episode, since=edge.moment)
            elif episode.onset.moment < edge.moment < episode.until:
                episode = replace(episode, until=edge.moment)
    found = sides(traffic, episode, among)
    is_retested = episode != proposed or not among.all()
    holds = found.deviance > (1.5 * SURE * episode.dispersion if is_retested else 0)
    return (episode, among) if holds and is_material(found.rate_before, found.rate_after) else None


def _took_over(traffic: Traffic, other: Episode, episode: Episode) -> bool:
    """Whether a slice already in trouble has nearly all the traffic now. Its growth is then no second problem."""
    members = traffic.members(episode.cohort)
    own, everyone = (
        traffic.count(among, episode.settled, episode.until)[1]
        for among in (members & traffic.members(other.cohort), members)
    )
    return other.onset.moment < episode.onset.moment < other.stop and own > 0.9 * everyone


def _accounting(traffic: Traffic, episode: Episode, among: Flags) -> list[Cohort | None]:
    """The few slices without which the rise is gone; or [None], for the whole route."""
    everywhere = traffic.events & among & (traffic.seconds >= episode.settled) & (traffic.seconds < episode.until)
    options = {
        cohort: sides(traffic, replace(episode, cohort=cohort), among)
        for hit in (everywhere & traffic.members(episode.cohort), everywhere)
        for cohort in traffic.cohorts(hit, max(_FEWEST_EVENTS, 0.1 * hit.sum()))
    }
    ranked = sorted(
        (item for item in options if options[item].deviance >= SURE), key=lambda item: -options[item].deviance
    )
    groups = [[cohort] for cohort in ranked]
    for dimension in dict.fromkeys(cohort.dimension for cohort in ranked):
        alike = [cohort for cohort in ranked if cohort.dimension == dimension]
        groups += [alike[:size] for size in range(2, min(len(alike), _MOST_AT_ONCE) + 1)]
    whole = sides(traffic, replace(episode, cohort=None), among)
    for group in groups:
        rest = among.copy()
        for cohort in group:
            rest &= ~traffic.members(cohort)
        others = sides(traffic, replace(episode, cohort=None), rest)
        # The others must be enough to have shown the same rise.
        least = min((options[cohort] for cohort in group), key=lambda found: found.rate_after - found.rate_before)
        if others.after * (least.rate_after - least.rate_before) < 5 or (
            len(group) > 1 and others.after < 0.3 * whole.after
        ):
            continue
        if _is_calm(others, least) and (
            episode.cohort in (None, *group) or _is_calm(sides(traffic, episode, rest), least)
        ):
            return list(group)
    # A slice that rose far more than its route keeps its name, though the rest moved too.
    own = options.get(episode.cohort) if episode.cohort else None
    return [episode.cohort if own and own.deviance > 2 * whole.deviance else None]


def _is_calm(others: Sides, risen: Sides) -> bool:
    if others.rate_after - others.rate_before > 0.2 * (risen.rate_after - risen.rate_before):
        return False
    usual = max(1.5, min(odds_ratio(risen.rate_before, risen.rate_after), 100) ** 0.35)
    return others.deviance < SURE or odds_ratio(others.rate_before, others.rate_after) <= usual
