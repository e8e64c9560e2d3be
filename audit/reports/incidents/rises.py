"""Episodes that show in the rate of a route, or of one of its slices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from audit.reports.changes.shifts import History, Shift, find_shifts, history_of, refine
from audit.reports.changes.steps import is_material
from audit.reports.incidents.episodes import Edge, Episode, arrival, is_late, is_newcomer, sides
from audit.reports.incidents.traffic import BACKENDS, Cohort, Traffic
from audit.stats.arrays import dense
from audit.stats.stretches import SURE, strongest_stretch

_FEWEST_EVENTS = 5
_WORTH_A_SEARCH = 20  # below this deviance the detector finds nothing, so it is not run


def slice_histories(routes: Sequence[tuple[History, Traffic]]) -> list[dict[Cohort, History]]:
    """For each route, the slices that changed. False discoveries are controlled across all routes' slices."""
    searched: list[dict[Cohort, History]] = []
    passed_over = 0
    for route, traffic in routes:
        searched.append({})
        for cohort in traffic.cohorts(traffic.events, _FEWEST_EVENTS):
            members = traffic.members(cohort)
            if strongest_stretch(traffic.events[members]) < _WORTH_A_SEARCH:
                passed_over += 1
                continue
            series = route.series
            place = ((traffic.seconds[members] - series.start) // series.width).astype(np.int64)
            n, k = (dense(place, counts, len(series.n)) for counts in (np.ones(len(place)), traffic.events[members]))
            searched[-1][cohort] = history_of(route.metric, replace(series, n=n, k=k, logging_began=None))
    find_shifts([history for own in searched for history in own.values()], passed_over)
    for (_, traffic), own in zip(routes, searched, strict=True):
        for cohort, history in own.items():
            members = traffic.members(cohort)
            refine(history, traffic.seconds[members], traffic.events[members])
    return searched


def rises(traffic: Traffic, cohort: Cohort | None, history: History) -> Iterator[Episode]:
    members = traffic.members(cohort)
    for i, shift in enumerate(history.shifts):
        episode = Episode(
            cohort,
            shift.since,
            _edge(shift),
            shift.settled,
            shift.until,
            dispersion=max(history.detection.dispersion, 1),
            recent=shift.recent,
        )
        found = sides(traffic, episode)
        if shift.direction < 0 or found.deviance <= 0 or not is_material(found.rate_before, found.rate_after):
            continue
        for later in history.shifts[i + 1 :]:
            events, answers = traffic.count(members, later.settled, later.until)
            if later.direction < 0 and events <= found.back * answers:
                episode = replace(episode, end=_edge(later))
                break
        yield episode


def new_backends(traffic: Traffic) -> Iterator[Episode]:
    """Episodes for models and providers that were worse from their first answer, and so show no step of their own."""
    for cohort in traffic.cohorts(traffic.events, _FEWEST_EVENTS):
        if cohort.dimension not in BACKENDS or not is_late(traffic, cohort):
            continue
        onset = arrival(traffic, cohort)
        episode = Episode(cohort, float(traffic.seconds[0]), onset, onset.moment)
        if is_newcomer(traffic, episode) and sides(traffic, episode).deviance >= 2 * SURE:
            yield episode


def _edge(shift: Shift) -> Edge:
    return Edge(shift.onset, shift.earliest, shift.latest)
