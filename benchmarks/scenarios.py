"""Synthetic routes with known changes: four weeks of hourly counts, fixed by a scenario's name and a seed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import RandomState  # its streams stay the same from one NumPy release to the next

DAY, WEEK = 24, 168
HOUR = np.arange(4 * WEEK)
RETRIED_SHARE, RETRIES = 0.3, 2
STORMS, STORM_SIZE = (1, 3), (10, 60)  # least and most


@dataclass(frozen=True)
class Shift:
    """The rate is multiplied by `ratio` at `start`, or little by little over the `hours` that follow."""

    start: int
    ratio: float
    hours: int = 0
    slack: int = DAY  # how far off a report may be, and still find it

    @property
    def direction(self) -> int:
        return 1 if self.ratio > 1 else -1

    def multiplier(self) -> np.ndarray:
        done = np.clip((HOUR - self.start) / self.hours, 0, 1) if self.hours else self.start <= HOUR
        return done * 1.0 if self.ratio == np.inf else 1 + (self.ratio - 1) * done


@dataclass(frozen=True)
class Route:
    n: np.ndarray  # records an hour
    k: np.ndarray  # of which cut
    changes: list[Shift]
    true_rate: float  # what k.sum() / n.sum() estimates

    def found_by(self, reported: Iterable[tuple[int, int]]) -> bool:
        """Whether these (hour, direction) pairs find every change."""
        missed = self.changes
        for hour, direction in reported:
            missed = [
                shift
                for shift in missed
                if direction != shift.direction or not -shift.slack <= hour - shift.start <= shift.hours + shift.slack
            ]
        return not missed


def between_days(rng: RandomState, first: int, last: int) -> int:
    return int(rng.randint(first * DAY, last * DAY))


def step(ratio: float, rng: RandomState) -> list[Shift]:
    return [Shift(between_days(rng, 5, 24), ratio)]


def last_hours(ratio: float, _: RandomState) -> list[Shift]:
    return [Shift(len(HOUR) - 12, ratio, slack=12)]


def six_hours(ratio: float, rng: RandomState) -> list[Shift]:
    start = between_days(rng, 5, 24)
    return [Shift(start, ratio, slack=6), Shift(start + 6, 1 / ratio, slack=6)]


def two_steps(ratio: float, rng: RandomState) -> list[Shift]:
    return [Shift(int(start), ratio) for start in np.cumsum([between_days(rng, 5, 12) for _ in range(2)])]


def ramp(ratio: float, rng: RandomState) -> list[Shift]:
    return [Shift(between_days(rng, 5, 12), ratio, hours=2 * WEEK)]


@dataclass(frozen=True)
class Scenario:
    """Each pair is a range, from which a route draws one value, evenly on a log scale."""

    story: Callable[[RandomState], list[Shift]] | None = None
    rate: tuple[float, float] = (0.01, 0.01)
    records: tuple[float, float] = (20_000, 200_000)
    dispersion: tuple[float, float] | None = None  # an average hour's variance, over the binomial's
    drift: float = 0  # the standard deviation of a log rate whose neighbouring hours correlate at 0.7
    daily: bool = False
    weekend: bool = False
    retries: bool = False


DOUBLING = partial(step, 2)
NULLS = {
    "null-flat": Scenario(rate=(0.0005, 0.05)),
    "null-low-volume": Scenario(rate=(0.002, 0.05), records=(300, 3000)),
    "null-overdispersed": Scenario(rate=(0.005, 0.05), dispersion=(2, 5)),
    "null-retries": Scenario(rate=(0.002, 0.05), retries=True),
    "null-daily-rate-cycle": Scenario(rate=(0.002, 0.03), daily=True),
    "null-weekend-cycle": Scenario(rate=(0.002, 0.03), weekend=True),
    "null-autocorrelated": Scenario(rate=(0.005, 0.05), drift=0.25),
    "null-combined": Scenario(rate=(0.005, 0.02), dispersion=(1.5, 3), drift=0.15, daily=True, weekend=True),
}
CHANGES = {
    "step-x2": Scenario(DOUBLING),
    "step-x1.5": Scenario(partial(step, 1.5)),
    "step-x3-rare": Scenario(partial(step, 3), rate=(0.002, 0.002)),
    "step-down": Scenario(partial(step, 0.5), rate=(0.02, 0.02)),
    "step-last-12h": Scenario(partial(last_hours, 3)),
    "incident-6h": Scenario(partial(six_hours, 6)),
    "incident-severe": Scenario(partial(six_hours, 50)),
    "two-steps": Scenario(partial(two_steps, 2)),
    "step-overdispersed": Scenario(DOUBLING, dispersion=(2, 5)),
    "step-retries": Scenario(DOUBLING, retries=True),
    "step-daily-cycle": Scenario(DOUBLING, daily=True),
    "step-weekend-cycle": Scenario(DOUBLING, weekend=True),
    "step-autocorrelated": Scenario(DOUBLING, drift=0.25),
    "from-zero": Scenario(partial(step, np.inf), rate=(0.002, 0.002)),  # the rate is the one after the step
    "ramp": Scenario(partial(ramp, 3)),
}


def generate(name: str, seed: int) -> Route:
    scenario = (NULLS | CHANGES)[name]
    rng = RandomState([seed, *name.encode()])
    changes = scenario.story(rng) if scenario.story else []
    day, hour = np.divmod((HOUR + rng.randint(WEEK)) % WEEK, DAY)
    is_weekend = day >= 5

    usual = from_range(rng, scenario.rate)
    rate = np.prod([np.full(len(HOUR), usual), *(shift.multiplier() for shift in changes)], axis=0)
    load = traffic(rng, hour, is_weekend, changes)
    if scenario.daily:
        on_rate, on_load = daily_pattern(rng, hour)
        rate, load = rate * on_rate, load * on_load
    if scenario.weekend:
        rate[is_weekend] *= rng.uniform(1.5, 3) ** rng.choice([1, 1, -1])
    n = rng.poisson(from_range(rng, scenario.records) * load / load.sum())
    expected = float(n @ rate)

    rate = np.minimum(rate * drift(rng, scenario.drift), 0.9)
    if scenario.dispersion:
        shape = usual * n.mean() / (from_range(rng, scenario.dispersion) - 1)
        rate = rng.beta(shape, shape * (1 / rate - 1))
    k = rng.binomial(n, rate)
    if not scenario.retries:
        return Route(n, k, changes, expected / n.sum())
    # A cut request is sent again and cut again, now and then by a client in a loop.
    again = RETRIES * rng.binomial(k, RETRIED_SHARE)
    storms = rng.multinomial(rng.randint(STORMS[0], STORMS[1] + 1), n / n.sum())
    again += storms * rng.randint(STORM_SIZE[0], STORM_SIZE[1] + 1, len(HOUR))
    expected_again = RETRIES * RETRIED_SHARE * expected + np.mean(STORMS) * np.mean(STORM_SIZE)
    return Route(n + again, k + again, changes, (expected + expected_again) / (n.sum() + expected_again))


def from_range(rng: RandomState, ends: tuple[float, float]) -> float:
    low, high = ends
    return low * (high / low) ** rng.rand()


def wave(hour: np.ndarray, peak: int, height: float) -> np.ndarray:
    return 1 + height * np.cos((hour - peak) * np.pi / 12)


def traffic(rng: RandomState, hour: np.ndarray, is_weekend: np.ndarray, changes: list[Shift]) -> np.ndarray:
    """Each hour's relative load: busy afternoons, quiet weekends, and up to three gaps in the log."""
    load = wave(hour, 14, rng.uniform(0.5, 0.85)) * np.exp(0.2 * rng.randn(len(HOUR)))
    load[is_weekend] *= rng.uniform(0.3, 0.7)
    is_lost = np.zeros(len(HOUR), bool)
    for start in rng.choice(HOUR, rng.randint(4)):
        is_lost[start:][: rng.randint(2, 13)] = True
    for shift in changes:
        if shift.direction > 0 and shift.slack < DAY:  # nobody could find a short rise that a gap hides
            is_lost[shift.start :][: shift.slack] = False
    return np.where(is_lost, 0, load)


def daily_pattern(rng: RandomState, hour: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
    """Multipliers on the rate and on the load: a smooth wave on a third of routes, and a nightly job on the rest."""
    if rng.randint(3) == 0:
        return wave(hour, rng.randint(DAY), rng.uniform(0.4, 0.8)), 1.0
    is_running = np.isin(hour, rng.randint(4) + np.arange(rng.randint(2, 6)))
    return np.where(is_running, rng.uniform(3, 8), 1), np.where(is_running, rng.uniform(2, 5), 1)


def drift(rng: RandomState, deviation: float, correlation: float = 0.7) -> np.ndarray:
    """A log-normal multiplier with mean 1, as a moving average of shocks that fade."""
    weights = correlation ** np.arange(2 * DAY)
    shocks = rng.randn(len(HOUR) + len(weights) - 1)
    level = np.convolve(shocks, weights / np.linalg.norm(weights), "valid")
    return np.exp(deviation * level - deviation**2 / 2)
