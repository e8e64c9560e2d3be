"""The one answer to "what changed?". Every report that speaks of a change or of the present is a view of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from audit.core.times import DAY, HOUR, Event
from audit.detection.calls.arrays import Calls, Numbers, Slice, joined
from audit.detection.calls.fetch import dimensions_named, fetch_calls
from audit.detection.calls.metrics import TRUNCATED, Metric
from audit.detection.incidents.causes import explain
from audit.detection.incidents.change_points import Change, Scan, bucket_width, dated, scan, significant
from audit.detection.incidents.ends import with_remainder
from audit.detection.incidents.episodes import Episode, Sides, dated_by_sizes, sides
from audit.detection.incidents.lowered_caps import lowered_caps
from audit.detection.incidents.measures import Incident, identifiers, measure
from audit.detection.incidents.pooling import Explain, Explained, merged_stages, pooled
from audit.detection.incidents.rate_rises import distinct_episodes, scan_slices
from audit.detection.incidents.renames import renamed
from audit.detection.incidents.timeline import RELABELLED, Step, steps_of
from audit.endings.states import FINISHED, UNKNOWN
from audit.stats.arrays import usual_span
from audit.stats.stretches import SURE, odds_ratio
from audit.store.scoped import ScopedLogs

_FEWEST_UNREASONED = 20
_FEWEST_BUCKETS = 6
_LEAST_KNOWN = 0.1  # the share of endings below which reasons count as not logged
_WHOLE_WEEKS = 13.9 * DAY
_CLEAR_IN_A_POOL = 10  # an odds ratio. Among so many calls, ordinary drift would be significant


@dataclass(frozen=True)
class Series:
    """One route's timed calls for one metric."""

    metric: Metric
    calls: Calls
    scan: Scan
    changes: list[Change]
    logging_began: float | None

    @property
    def has_reasons(self) -> bool:
        """Where hardly any responses have a reason, those few are the failed calls."""
        return bool(
            self.calls.is_known.mean() >= _LEAST_KNOWN or self.metric.events[:1] in [(cause,) for cause in UNKNOWN]
        )

    @property
    def is_long_enough(self) -> bool:
        seconds = self.calls.seconds
        return bool(np.count_nonzero(np.diff(seconds // bucket_width(seconds[-1] - seconds[0]))) >= _FEWEST_BUCKETS - 1)

    @property
    def can_judge(self) -> bool:
        return self.has_reasons and self.is_long_enough

    @property
    def lost_reasons(self) -> int:
        """How many of the newest calls have no recognized reason, if that is a long run that follows calls with one."""
        run = int(np.argmax(self.calls.has_cause(FINISHED)[::-1]))
        return run if run >= _FEWEST_UNREASONED and self.calls.is_unknown[-run:].mean() > 1 - _LEAST_KNOWN else 0


@dataclass(frozen=True)
class Analysis:
    logs: ScopedLogs
    routes: dict[str, Calls]  # all their calls, the untimed too; a renamed route has its predecessor's as well
    predecessors: dict[str, str]
    series: list[Series]
    incidents: list[Incident]  # ongoing ones first, then by harm
    steps: list[Step]

    @property
    def is_judged(self) -> bool:
        return bool(self.incidents) or any(series.can_judge for series in self.series)

    @property
    def has_short_history(self) -> bool:
        return self.is_judged and bool(max(times[-1] - times[0] for times in self.times) < _WHOLE_WEEKS)

    @property
    def current_routes(self) -> dict[str, Calls]:
        """Without the old names of renamed routes, so that each call is there once."""
        return {name: calls for name, calls in self.routes.items() if name not in self.predecessors.values()}

    def names_of(self, route: str) -> list[str]:
        """Its name, and then its earlier names, from the latest."""
        return [route, *self.names_of(self.predecessors[route])] if route in self.predecessors else [route]

    def first_name(self, route: str) -> str:
        """The same before and after a renaming."""
        return self.names_of(route)[-1]

    @property
    def times(self) -> list[Numbers]:
        return [calls.seconds for calls in map(_timed, self.routes.values()) if len(calls)]

    def of_routes(self, names: Sequence[str]) -> "Analysis":
        return replace(
            self,
            logs=self.logs.within(routes=tuple(names)),
            routes={name: calls for name, calls in self.routes.items() if name in names},
            predecessors={new: old for new, old in self.predecessors.items() if new in names},
            series=[series for series in self.series if series.calls.route_id in names],
            incidents=[item for item in self.incidents if item.route_id in names],
            steps=[step for step in self.steps if step.route_id in names],
        )

    def present_since(self, route: str, slice: Slice = ()) -> float:
        """Since when the rate of truncations has held."""
        own = [step for step in self.steps if step.route_id == route and Metric(step.metric).is_about_limits]
        own = [step for step in own if step.material and step.explanation != RELABELLED]
        times = sorted({step.change.settled for step in own})
        # A step in a slice may leave the route as it was since the step before.
        latest = [step for step in own if step.change.settled == times[-1]]
        if times[1:] and not slice and all(step.incident and step.incident.where for step in latest):
            calls = self.routes[route].counted(TRUNCATED)
            found = Sides(calls, calls.between(times[-2], times[-1]), calls.between(times[-1], math.inf), False)
            return times[-1] if abs(found.deviance) >= SURE else times[-2]
        return times[-1] if times else 0


def analyse(
    logs: ScopedLogs,
    metrics: Sequence[Metric] = (TRUNCATED,),
    by: Sequence[str] = (),
    events: Sequence[Event] = (),
    only: Sequence[str] | None = None,
) -> Analysis:
    """``only`` names the routes to look at. The incidents have no remedy, users or cost yet: see `caps/remedies.py`."""
    return analyse_calls(logs, fetch_calls(logs, dimensions_named(logs, by), only), metrics, events)


def analyse_calls(
    logs: ScopedLogs, fetched: dict[str, Calls], metrics: Sequence[Metric], events: Sequence[Event]
) -> Analysis:
    routes, predecessors = dict(fetched), dict(renamed(fetched))
    for new in sorted(predecessors, key=lambda name: routes[name].seconds[0]):  # a route may be renamed twice
        routes[new] = joined([routes[predecessors[new]], routes[new]])
    analysis = Analysis(logs, routes, predecessors, [], [], [])
    timed = {name: own for name, calls in analysis.current_routes.items() if len(own := _timed(calls))}
    for metric in metrics:
        _add_metric(analysis, timed, metric, events)
    incidents = analysis.incidents
    harm = {item.id: sum(other.excess for other in incidents if other.id == item.id) for item in incidents}
    incidents.sort(key=lambda item: (not item.ongoing, item.severity != "alert", -harm[item.id], item.id, -item.excess))
    analysis.steps.sort(key=lambda step: (step.direction != "up", -abs(step.excess), step.route_id))
    return analysis


def _add_metric(analysis: Analysis, routes: dict[str, Calls], metric: Metric, events: Sequence[Event]) -> None:
    def explained(calls: Calls, episode: Episode) -> Explained:
        return Explained(calls, episode, explain(calls, routes.get(calls.route_id, calls), metric, episode))

    began = {name: _logging_began(calls) if metric.name != "no_reason" else None for name, calls in routes.items()}
    counted = {
        name: (whole := calls.counted(metric)).take(whole.span(began[name] or 0, math.inf))
        for name, calls in routes.items()
    }
    counted = {name: calls for name, calls in counted.items() if len(calls)}
    searched = {name: calls.for_searching() for name, calls in counted.items()}
    scans = _scanned(list(searched.values()))
    newest = max((float(calls.seconds[-1]) for calls in routes.values()), default=0)
    found: list[Explained] = []
    series = {}
    for (name, calls), own in zip(counted.items(), scans, strict=True):
        few = searched[name]
        series[name] = Series(metric, calls, own[()], dated(own[()], few.seconds, few.events), began[name])
        caps = list(lowered_caps(few)) if metric.is_about_limits else []
        episodes = [dated_by_sizes(few, episode) for episode in distinct_episodes(few, own, caps)]
        merged = merged_stages([explained(calls, episode) for episode in episodes], explained)
        found += [replace(item, episode=with_remainder(calls, item.episode)) for item in merged]

    def measured(item: Explained, everything: Sequence[Explained]) -> Incident:
        others = [other.episode for other in everything if other.calls is item.calls]
        own = series.get(item.calls.route_id)
        edges = [other.onset for other in others if other is not item.episode]
        changes = [
            change
            for change in (own.changes if own else ())
            if not any(change.onset.meets(edge, HOUR) for edge in edges)
        ]
        return measure(item, metric, others, [change.settled for change in changes], events, newest)

    leads = sorted(
        [*found, *_across_routes(counted, found, explained)], key=lambda item: -sides(item.calls, item.episode).deviance
    )
    groups = pooled(
        found, [item for item in leads if len(counted) > 1 and measured(item, found).is_serious], counted, explained
    )
    everything = [item for group in groups for item in group]
    incidents: list[Incident] = []
    measures = [[measured(item, everything) for item in group] for group in groups]
    for rows, name in zip(measures, identifiers(measures, analysis.first_name), strict=True):
        lead = max(rows, key=lambda row: (len(row.versions) + len(row.events), len(row.calls)))
        shared = {"id": name, "versions": lead.versions, "release": lead.release, "events": lead.events}
        # A route that is hardly hit is part of the incident, but raises no alert of its own.
        is_joint = len(rows) > 1 and (lead.cause.is_deliberate or not any(row.is_serious for row in rows))
        for row in rows:
            severity = ("alert" if row.ongoing else "warning") if is_joint else row.severity
            incidents.append(replace(row, **shared, is_serious=row.is_serious or len(rows) > 1, severity=severity))  # type: ignore[arg-type]
    incidents = [_under_its_own_name(analysis, item) for item in incidents]
    for route in series.values():
        of_route = [item for item in incidents if item.calls is route.calls]
        analysis.steps.extend(steps_of(route.calls, metric, route.changes, of_route, newest))
    analysis.series.extend(series.values())
    analysis.incidents.extend(incidents)


def _scanned(routes: Sequence[Calls]) -> list[dict[Slice, Scan]]:
    """Each route's scan and its slices'. False discoveries are controlled over all routes, and over all slices."""
    newest = max((float(calls.seconds[-1]) for calls in routes), default=0)
    # A series without events cannot give a discovery, so it does not raise the bar for the others.
    eventful = [calls for calls in routes if calls.events.any()]
    whole = dict(
        zip(eventful, significant([scan(calls.seconds, calls.events, newest) for calls in eventful]), strict=True)
    )
    slices = [scan_slices(calls, newest) for calls in routes]
    kept = iter(significant([found for own, _ in slices for found in own.values()], sum(rest for _, rest in slices)))
    return [
        {(): whole.get(calls, Scan())} | {slice: next(kept) for slice in own}
        for calls, (own, _) in zip(routes, slices, strict=True)
    ]


def _across_routes(routes: dict[str, Calls], found: Sequence[Explained], explained: Explain) -> list[Explained]:
    """What shows only when the routes with no episode of their own are taken together."""
    quiet = [calls for calls in routes.values() if not any(item.calls is calls for item in found)]
    if sum(calls.events.any() for calls in quiet) < 2:
        return []
    calls = replace(joined(quiet), route_id="")
    few = calls.for_searching()
    episodes = [dated_by_sizes(few, episode) for episode in distinct_episodes(few, _scanned([few])[0], [])]
    return [explained(calls, item) for item in episodes if odds_ratio(*sides(calls, item).rates) >= _CLEAR_IN_A_POOL]


def _timed(calls: Calls) -> Calls:
    """Without the untimed calls, and without a stray few from long before the rest."""
    calls = calls if calls.seconds[0] else calls.take(calls.span(1, math.inf))
    if not len(calls) or calls.seconds[-1] - calls.seconds[0] < 60 * DAY:
        return calls
    first, last = usual_span(*np.unique(calls.seconds // HOUR, return_counts=True))
    return calls.take(calls.span(first * HOUR, (last + 1) * HOUR))


def _logging_began(calls: Calls) -> float | None:
    """Before reasons were logged, every stream looks dropped, and the few logged endings look like all of them."""
    first = int(np.argmax(calls.has_cause(FINISHED)))
    missing = np.count_nonzero(calls.take(slice(first)).has_cause(["not_logged", "stream_dropped"]))
    return float(calls.seconds[first]) if missing >= max(_FEWEST_UNREASONED, first / 2) else None


def _under_its_own_name(analysis: Analysis, incident: Incident) -> Incident:
    """An incident belongs to the name that its route had when it ended."""
    names, episode = analysis.names_of(incident.route_id), incident.episode
    last_calls = [math.inf, *(analysis.routes[name].seconds[-1] for name in names[1:])]
    own = sum(episode.stop <= last for last in last_calls) - 1
    hit = [name for name, last in zip(names, last_calls, strict=True) if last >= episode.onset.best]
    return replace(incident, route_id=names[own], former_names=hit[own + 1 :])
