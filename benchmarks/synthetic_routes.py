"""The detector and the interval on a rate, measured on synthetic routes with known answers."""

import time
from dataclasses import dataclass
from statistics import mean

import numpy as np
import scenarios
from scenarios import WEEK, Route
from targets import Target, percent

from audit.stats.changepoints import Detection, detect, refine_onset, smallest_visible_ratio, step_at
from audit.stats.intervals import burstiness, wilson

RECENT_ALPHA = 0.001


@dataclass(frozen=True)
class Run:
    routes: list[Route]
    detections: list[Detection]
    mean_ms: float


def run(name: str, seeds: range) -> Run:
    routes = [scenarios.generate(name, seed) for seed in seeds]
    started = time.process_time()
    detections = [detect(route.n, route.k) for route in routes]
    return Run(routes, detections, 1000 * (time.process_time() - started) / len(routes))


def found(route: Route, detection: Detection, offset: int = 0) -> bool:
    return route.found_by((change.index + offset, change.direction) for change in detection.changes)


def onsets_covered(route: Route, detection: Detection) -> list[bool]:
    """For each true change reported in the right direction, however far off: is it in a range?"""
    covered = []
    for truth in route.changes:
        reported = [change for change in detection.changes if change.direction == truth.direction]
        if reported:
            covered.append(any(change.earliest <= truth.start <= change.latest for change in reported))
    return covered


def interval_coverage(routes: list[Route]) -> float:
    intervals = [wilson(route.k.sum(), route.n.sum(), burstiness(route.n, route.k)) for route in routes]
    return percent(low <= route.true_rate <= high for (low, high), route in zip(intervals, routes, strict=True))


def measure_nulls(seeds: range) -> list[Target]:
    print("no change (%)             alarms  recent  spikes  step_at  interval    ms")
    alarms, coverages, times = [], [], []
    for name in scenarios.NULLS:
        result = run(name, seeds)
        alarms.append(percent(bool(d.changes) for d in result.detections))
        coverages.append(interval_coverage(result.routes))
        times.append(result.mean_ms)
        recent = percent(d.recent_p_value < RECENT_ALPHA for d in result.detections)
        spikes = percent(bool(d.spikes) for d in result.detections)
        named = percent(step_at(r.n, r.k, len(r.n) // 2).p_value < 0.05 for r in result.routes)
        print(f"{name:24}{alarms[-1]:8.1f}{recent:8.1f}{spikes:8.1f}{named:9.1f}{coverages[-1]:10.1f}{times[-1]:6.1f}")
    return [
        Target("false alarms, mean", mean(alarms), high=1.5),
        Target("false alarms, worst", max(alarms), high=3.5),
        Target("ms a route, slowest null", max(times), high=50),
    ]


def measure_changes(seeds: range) -> list[Target]:
    print("\nchange (%)                 found   onset  gradual    ms")
    rates, coverages, times = {}, [], []
    for name in scenarios.CHANGES:
        result = run(name, seeds)
        pairs = list(zip(result.routes, result.detections, strict=True))
        rates[name] = percent(found(*pair) for pair in pairs)
        coverage = percent(flag for pair in pairs for flag in onsets_covered(*pair))
        if name != "ramp":
            coverages.append(coverage)
        times.append(result.mean_ms)
        gradual = percent(any(change.gradual for change in d.changes) for d in result.detections)
        print(f"{name:24}{rates[name]:8.1f}{coverage:8.1f}{gradual:9.1f}{times[-1]:6.1f}")
    return [
        Target("found, mean", mean(rates.values()), low=82),
        Target("found, incident-severe", rates["incident-severe"], low=98),
        Target("onset coverage, lowest but ramp", min(coverages), low=91),
        Target("ms a route, slowest change", max(times), high=50),
    ]


def measure_one_week(seeds: range) -> list[Target]:
    def found_in_a_week(name: str, seed: int) -> bool:
        route = scenarios.generate(name, seed)
        start = max(route.changes[0].start - 24 - seed % (WEEK - 48), 0)
        return found(route, detect(route.n[start : start + WEEK], route.k[start : start + WEEK]), start)

    weekends = (scenarios.generate("null-weekend-cycle", seed) for seed in seeds)
    alarms = percent(bool(detect(route.n[:WEEK], route.k[:WEEK]).changes) for route in weekends)
    severe = percent(found_in_a_week("incident-severe", seed) for seed in seeds)
    print(f"\nstep-x2 found inside one week: {percent(found_in_a_week('step-x2', s) for s in seeds):.1f}%")
    return [
        Target("one week: weekend false alarms", alarms, high=5),
        Target("one week: severe incidents found", severe, low=90),
    ]


def measure_helpers(seeds: range) -> None:
    """`refine_onset` and `smallest_visible_ratio`, on series drawn here."""
    close, covered = [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        onset = int(rng.integers(200, 800))
        best, earliest, latest = refine_onset(rng.random(1000) < np.where(np.arange(1000) < onset, 0.001, 0.14))
        close.append(abs(best - onset) <= 40)
        covered.append(earliest <= onset <= latest)
    print(f"0.1% to 14%: within 40 records {percent(close):.1f}%, in the range {percent(covered):.1f}%")

    n = np.full(4 * WEEK, 1000)
    for events, dispersion in ((30, 1), (300, 1), (3000, 1), (3000, 4)):
        ratio = smallest_visible_ratio(events, dispersion)
        expected = np.repeat([1, ratio], len(n) // 2) * 2 * events / (1 + ratio) / len(n)
        seen = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            extra = dispersion - 1
            k = rng.poisson(rng.gamma(expected / extra, extra) if extra else expected)
            seen.append(any(change.direction > 0 for change in detect(n, k).changes))
        print(f"{events} events, dispersion {dispersion}: a {ratio:.2f}x rise is seen {percent(seen):.1f}%")


def measure(seeds: range) -> list[Target]:
    targets = measure_nulls(seeds) + measure_changes(seeds) + measure_one_week(seeds)
    measure_helpers(seeds)
    return targets
