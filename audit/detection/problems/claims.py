"""Which problem does each response of a period belong to?

Every incident and every finding about calls claims its responses. Where claims overlap, the older keeps what it would
have had anyway, and the newer gets the rest. A finding that is then left with too little is only a symptom.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from audit.core import findings
from audit.core.findings import Finding
from audit.core.times import DAY
from audit.detection.calls.arrays import Calls, Condition, Numbers, Slice, joined
from audit.detection.calls.metrics import Metric
from audit.detection.findings.changes import incident_finding
from audit.detection.incidents.analysis import Analysis
from audit.detection.incidents.measures import Incident, by_id, short_id
from audit.detection.problems.period import Period
from audit.stats.at_cap import is_at
from audit.stats.stretches import Flags

# What each finding counts. Of those that have no onset, an earlier one here explains a response better.
_METRICS = {
    findings.UNMAPPED_VALUE.id: "unmapped",
    findings.HIDDEN_CUTS.id: "suspected",
    findings.HIGH_RATE.id: "truncated",
    findings.RATE_ABOVE_MAX.id: "truncated",
}
_FOLLOWS_FROM_TRUNCATIONS = "accepted_incomplete"
_LOOK_BACK = 14 * DAY  # before a newer problem, for the rate of an older one
_FEWEST_FOR_A_RATE = 20
_FEWEST_OF_ITS_OWN = 10
_NO_ROWS: Numbers = np.zeros(0, np.uint32)


@dataclass(eq=False)
class Claim:
    id: str
    findings: list[Finding]
    metric: str | None = None
    calls: Calls | None = None  # those of its routes and its slice, with its events; an incident's, while it lasted
    incidents: list[Incident] = field(default_factory=list)
    claimed: Numbers = field(default_factory=_NO_ROWS.copy)  # the row ids of its events in the period
    owned: Numbers = field(default_factory=_NO_ROWS.copy)  # those that belong to it
    is_estimate: bool = False  # it shares some with a problem whose responses look alike

    @property
    def slice(self) -> Slice:
        return tuple(Condition(*pair) for pair in self.findings[0].where)

    @property
    def routes(self) -> list[str]:
        return [item.route_id for item in self.incidents] or list(self.findings[0].all_routes)

    @property
    def start(self) -> float:
        return min((item.episode.onset.best for item in self.incidents), default=-math.inf)

    @property
    def has_ended(self) -> bool:
        return bool(self.incidents) and all(item.ended for item in self.incidents)

    def events_in(self, period: Period) -> Numbers:
        calls = self.calls
        return calls.row_ids[calls.events & calls.between(*period.seconds)] if calls else _NO_ROWS


def claims_in(analysis: Analysis, period: Period, found: Sequence[Finding], kept: Sequence[str] = ()) -> list[Claim]:
    """The period's problems. An incident whose id is to be ``kept`` is one of them, however long ago it ended."""
    standing = [_of_finding(analysis, item) for item in found if item.id in _METRICS]
    standing.sort(key=lambda claim: ([*_METRICS].index(claim.findings[0].id), not claim.slice))
    groups = by_id([it for it in analysis.incidents if (it.ended or period.since) >= period.since or it.id in kept])
    claims = [*standing, *sorted((_of_incident(group, period) for group in groups), key=lambda claim: claim.start)]
    _share_out(analysis, claims, period)
    for symptom in [claim for claim in standing if _is_a_symptom(claim, period)]:
        claims.remove(symptom)
        _heir(symptom.claimed, claims).findings += symptom.findings
    # Drift is a problem only if it is large and goes on, or has led to something else.
    claims = [
        claim
        for claim in claims
        if len(claim.findings) > len(claim.incidents)
        or any(item.is_large or (item.ended and item.id in kept) for item in claim.incidents)
    ]
    _share_out(analysis, claims, period)
    for finding in (finding for finding in found if finding.rule):
        if same := next((claim for claim in claims if _led_to(claim, finding)), None):
            same.findings.append(finding)
        else:
            owner = finding.route_id if finding.waived else analysis.logs.config.route(finding.route_id).owner
            claims.append(Claim(short_id(finding.rule, bool(finding.waived), owner), [finding]))
    return claims


def successor(row_ids: Numbers, claims: Sequence[Claim]) -> Claim | None:
    """The problem that most of these responses belong to."""
    heir = _heir(row_ids, claims) if claims else None
    return heir if heir and 2 * np.isin(row_ids, heir.owned).sum() > len(row_ids) else None


def _heir(row_ids: Numbers, claims: Sequence[Claim]) -> Claim:
    return max(claims, key=lambda claim: (np.isin(row_ids, claim.owned).sum(), np.isin(row_ids, claim.claimed).sum()))


def _of_incident(group: list[Incident], period: Period) -> Claim:
    calls = joined([item.calls.take(item.affected) for item in group])
    return Claim(group[0].id, [incident_finding(item, period.since) for item in group], group[0].metric, calls, group)


def _of_finding(analysis: Analysis, finding: Finding) -> Claim:
    metric = _METRICS[finding.id]
    claim = Claim(
        short_id(metric, analysis.first_name(finding.route_id or ""), sorted(finding.where)), [finding], metric
    )
    if routes := [analysis.routes[name] for name in finding.all_routes if name in analysis.routes]:
        calls = joined(routes).counted(Metric(metric), as_logged=metric == "truncated")
        claim.calls = calls.take(calls.members(claim.slice) & (calls.seconds > 0))
    return claim


def _is_a_symptom(claim: Claim, period: Period) -> bool:
    own, claimed = len(claim.owned), len(claim.claimed)
    if own == claimed or not claim.calls:
        return False
    if limit := claim.findings[0].figures.get("limit"):
        return bool(own < _FEWEST_OF_ITS_OWN or own <= limit * claim.calls.between(*period.seconds).sum())
    return 2 * own < claimed and own < _FEWEST_OF_ITS_OWN


def _led_to(claim: Claim, violation: Finding) -> bool:
    if not any(item.route_id == violation.route_id for item in claim.findings):
        return False
    # When the truncations have ended, a gateway that accepts them is still to be fixed.
    goes_on = claim.metric == "truncated" and all(item.is_serious and item.ongoing for item in claim.incidents)
    return violation.rule == claim.findings[0].rule or (violation.rule == _FOLLOWS_FROM_TRUNCATIONS and goes_on)


def _share_out(analysis: Analysis, claims: Sequence[Claim], period: Period) -> None:
    """``claims`` are in order of age."""
    taken, routes = _NO_ROWS, {claim: {*map(analysis.first_name, claim.routes)} for claim in claims}
    for claim in claims:
        claim.is_estimate = False
    for i, claim in enumerate(claims):
        if not (calls := claim.calls):
            continue
        is_now = calls.between(*period.seconds)
        is_own = calls.events & is_now & ~np.isin(calls.row_ids, taken)
        newer = [it for it in claims[i + 1 :] if it.incidents and routes[it] & routes[claim]]
        for other, lost in _lost_to_newer(calls, is_now, is_own, newer, None if claim.incidents else 0):
            is_own[lost] = False
            claim.is_estimate = other.is_estimate = True
        claim.claimed, claim.owned = claim.events_in(period), calls.row_ids[is_own]
        taken = np.concatenate([taken, claim.owned])


def _lost_to_newer(
    calls: Calls, is_now: Flags, is_own: Flags, newer: Sequence[Claim], if_unknown: float | None
) -> Iterator[tuple[Claim, Numbers]]:
    """For each newer incident, the places of the events that would not have happened without it.

    ``if_unknown`` is the rate to assume where no call shows what it would have been; with none, they stay.
    """
    theirs = {it: it.calls for it in newer if it.calls}
    inside = {it: np.isin(calls.row_ids, own.row_ids) for it, own in theirs.items()}
    is_free, is_left = ~np.any([np.zeros(len(calls), np.bool_), *inside.values()], axis=0), is_now.copy()
    for other, own in theirs.items():
        overlap = is_left & inside[other]
        contested = np.flatnonzero(overlap & is_own & np.isin(calls.row_ids, own.row_ids[own.events]))
        if not len(contested) or (rate := _rate_anyway(calls, other, is_free, overlap, if_unknown)) is None:
            continue
        is_left &= ~overlap
        excess = min(max(round(calls.count(overlap).events - rate * overlap.sum()), 0), len(contested))
        # Those at a newly lowered cap go first. Nothing tells the rest apart, so they are taken evenly over time.
        cap = other.incidents[0].episode.cap
        at_cap = (
            np.any([is_at(calls.lengths[contested], it) for it in (*cap.earlier, cap.new)], axis=0) if cap else None
        )
        pool = contested[at_cap] if at_cap is not None and at_cap.sum() >= excess else contested
        yield other, pool[np.arange(excess) * len(pool) // max(excess, 1)]


def _rate_anyway(calls: Calls, newer: Claim, is_free: Flags, overlap: Flags, if_unknown: float | None) -> float | None:
    """The rate that those calls had before a newer incident, moved as the rate outside it has moved since."""
    alike, before = calls.members(newer.slice), calls.between(newer.start - _LOOK_BACK, newer.start) & is_free
    times = calls.seconds[overlap]
    past, past_elsewhere, elsewhere = (
        calls.count(part) for part in (before & alike, before & ~alike, is_free & calls.between(times[0], times[-1]))
    )
    if past.calls < _FEWEST_FOR_A_RATE:
        return elsewhere.rate if elsewhere.calls >= _FEWEST_FOR_A_RATE else if_unknown
    has_control = min(past_elsewhere.events, elsewhere.events) >= _FEWEST_FOR_A_RATE
    return past.rate * (elsewhere.rate / past_elsewhere.rate if has_control else 1)
