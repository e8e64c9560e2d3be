"""Incidents and cap advice, measured on real customers' traffic. The caps are imposed, so the truth is known."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from servegen import DAY, SPAN, WEEK, Customer
from targets import Target, percent

import audit

START = datetime(2026, 1, 5, tzinfo=UTC)  # the source has no dates
CALLS_A_DAY = 1000
USUAL_RATE, LOWERED_RATE, TENANT_RATE, TARGET_RATE = 0.01, 0.03, 0.2, 0.001
TENANTS, TENANT_HIT = 8, 3  # traffic falls as 1/rank, so the fourth tenant has 9% of it
LEAST_EXTRA = 20
REAL_RISE, REAL_EXTRA = 5, 50  # a customer's own change of so many times and truncations deserves its alert
Row = dict[str, Any]


@dataclass(frozen=True)
class Route:
    """Calls under a cap. From `onset` on, the cap of `tenant`, or else of everyone, is `lowered`."""

    calls: pl.DataFrame
    cap: int
    lowered: int = 0
    onset: float = math.inf
    tenant: str | None = None

    def caps(self) -> pl.Expr:
        is_hit = (pl.col("second") >= self.onset) & (pl.col("tenant") == self.tenant if self.tenant else True)
        return pl.when(is_hit).then(self.lowered).otherwise(self.cap)

    def log(self, name: str) -> pl.DataFrame:
        return self.calls.select(
            timestamp=pl.lit(START) + pl.duration(milliseconds=(1000 * pl.col("second")).cast(int)),
            route_id=pl.lit(name),
            tenant="tenant",
            finish_reason=pl.when(pl.col("length") > self.caps()).then(pl.lit("length")).otherwise(pl.lit("stop")),
            input_units="input",
            output_units=pl.min_horizontal("length", self.caps()),
            max_output_units=self.caps(),
        )

    def with_fall(self, cap: int, rng: np.random.Generator, tenant: str | None = None) -> "Route":
        """The cap falls between days 5 and 11. The onset is its first use, since no log can show an earlier one."""
        calls = self.calls.filter(pl.col("tenant") == tenant) if tenant else self.calls
        first_use = calls.filter(pl.col("second") >= rng.uniform(5, 11) * DAY)["second"].min()
        return Route(self.calls, self.cap, cap, math.inf if first_use is None else first_use, tenant)

    def is_harmed(self) -> bool:
        extra = self.calls.filter(pl.col("length") > self.caps(), pl.col("length") <= self.cap).height
        return self.lowered < 0.95 * self.cap and extra >= LEAST_EXTRA

    def is_found_by(self, incident: Row) -> bool:
        """Whether the incident blames the cap, is dated to within a day, and names the tenant if one was hit."""
        error = (datetime.fromisoformat(incident["onset"]) - START).total_seconds() - self.onset
        is_placed = self.tenant is None or incident["slice"] == {"dimension": "tenant", "value": self.tenant}
        return incident["explanation"] == "cap_lowered" and abs(error) <= DAY and is_placed


def ask(routes: list[Route], *questions: str, unlogged: tuple[str, ...] = ()) -> list[Row]:
    """Each report's JSON, on one log in which a route's name is its place in the list."""
    log = pl.concat(route.log(str(place)) for place, route in enumerate(routes)).drop(unlogged)
    with audit.open_logs(log) as logs:
        # Without an end, the review would call the log stale.
        ended = logs.where(until=START + timedelta(seconds=SPAN))
        return [getattr(ended if name == "review" else logs, name)().to_dict() for name in questions]


def alerts(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["severity"] == "alert"]


def needless_alerts(name: str, report: Row, section: str, route_weeks: int, most: float) -> Iterator[Target]:
    """Customers do change their own traffic, so not every alert is needless where nothing was deployed."""
    real = {
        row["id"]
        for row in report["incidents"]
        if row["rate_during"] >= REAL_RISE * row["rate_before"] and row["excess"] >= REAL_EXTRA
    }
    raised = alerts(report[section])
    needless = sum(row["id"] not in real for row in raised)
    name = f"{name}: needless alerts a route-week (and {(len(raised) - needless) / route_weeks:.3f} for real rises)"
    yield Target(name, needless / route_weeks, high=most)


def share_found(routes: list[Route], unlogged: tuple[str, ...] = ()) -> float:
    report = ask(routes, "review", unlogged=unlogged)[0] if routes else {}
    if "incidents" not in report:
        return math.nan
    raised = alerts(report["incidents"])
    return percent(
        any(route.is_found_by(row) for row in raised if row["route_id"] == str(place))
        for place, route in enumerate(routes)
    )


def harmed(draw: Callable[[], Route], count: int) -> list[Route]:
    """Routes on which the fall truncated enough responses to matter. Traffic with few such falls gives fewer."""
    return list(islice(filter(Route.is_harmed, (draw() for _ in range(20 * count))), count))


def in_turn(customers: list[Customer], rng: np.random.Generator) -> Iterator[Customer]:
    """In random order, and nobody twice before everybody once."""
    while True:
        yield from (customers[place] for place in rng.permutation(len(customers)))


def own_route(customer: Customer, rng: np.random.Generator) -> Route:
    return Route(customer.sample(CALLS_A_DAY * SPAN / DAY, rng), customer.cap_truncating(USUAL_RATE))


def nothing_deployed(customers: list[Customer], count: int, rng: np.random.Generator) -> Iterator[Target]:
    routes = [own_route(customer, rng) for customer in islice(in_turn(customers, rng), count)]
    changes, review = ask(routes, "changes", "review", unlogged=("tenant",))
    yield from needless_alerts("nothing deployed, changes", changes, "incidents", 2 * count, 0.07)
    yield from needless_alerts("nothing deployed, review", review, "attention", count, 0.10)


def lowered_cap(customers: list[Customer], count: int, rng: np.random.Generator) -> Iterator[Target]:
    turns = in_turn(customers, rng)

    def draw() -> Route:
        customer = next(turns)
        return own_route(customer, rng).with_fall(customer.cap_truncating(LOWERED_RATE), rng)

    routes = harmed(draw, count)
    name = f"cap from p99 to p97 on {len(routes)} routes: % found"
    yield Target(f"{name}, logged", share_found(routes, ("tenant",)), low=95)
    yield Target(f"{name}, not logged", share_found(routes, ("tenant", "max_output_units")), low=80)


def shared_routes(customers: list[Customer], count: int, rng: np.random.Generator) -> Iterator[Target]:
    weights = 1 / np.arange(1, TENANTS + 1)
    sizes = CALLS_A_DAY * SPAN / DAY * weights / weights.sum()

    def draw() -> Route:
        tenants = list(islice(in_turn(customers, rng), TENANTS))
        calls = pl.concat(tenant.sample(size, rng) for tenant, size in zip(tenants, sizes, strict=True))
        route, hit = Route(calls, int(calls["length"].quantile(1 - USUAL_RATE))), tenants[TENANT_HIT]
        return route.with_fall(hit.cap_truncating(TENANT_RATE), rng, hit.name)

    routes = harmed(draw, count)
    yield Target(f"one tenant's cap on {len(routes)} routes: % found and named", share_found(routes), low=85)
    calm = [Route(route.calls, route.cap) for route in (draw() for _ in range(count))]
    changes, review = ask(calm, "changes", "review")
    yield from needless_alerts("eight tenants, changes", changes, "incidents", 2 * count, 0.07)
    yield from needless_alerts("eight tenants, review", review, "attention", count, 0.10)


def advised_sizes(
    customers: list[Customer], count: int, rng: np.random.Generator, rate: float, basis: str | None = None
) -> list[float]:
    """The caps advised on a sample of the first week, each over the cap that all the second week's responses need."""
    chosen = list(islice(in_turn(customers, rng), count))
    firsts = [customer.week(0) for customer in chosen]
    routes = [Route(week.sample(CALLS_A_DAY * WEEK / DAY, rng), week.cap_truncating(rate)) for week in firsts]
    [report] = ask(routes, "caps", unlogged=("tenant",))
    return [
        row["suggested_cap"] / max(chosen[int(row["route_id"])].week(1).cap_truncating(TARGET_RATE), 1)
        for row in report["caps"]
        if row["suggested_cap"] and basis in (None, row["basis"])
    ]


def cap_advice(customers: list[Customer], count: int, rng: np.random.Generator) -> Iterator[Target]:
    estimated = advised_sizes(customers, count, rng, USUAL_RATE)
    observed = advised_sizes(customers, count, rng, 0, "observed")
    yield Target("caps: % of routes given a cap", 100 * len(estimated) / count, low=95)
    trials = (
        ("caps where 1% were truncated", estimated, 85),
        ("caps where 20% were truncated", advised_sizes(customers, count, rng, TENANT_RATE), 60),
        (f"observed caps on {len(observed)} routes", observed, 75),
    )
    for name, sizes, least in trials:
        yield Target(f"{name}: % that meet 0.1% next week", percent(size >= 1 for size in sizes), low=least)
        yield Target(f"{name}: median size over the need", float(np.median(sizes or [math.nan])), high=2)


def estimates(customers: list[Customer], count: int, rng: np.random.Generator) -> Iterator[Target]:
    """The need and the added output, against the lengths that the same calls would have had with no cap."""
    for name, rates in ("1%", (USUAL_RATE, USUAL_RATE)), ("2% to 45%", (0.02, 0.45)):
        samples = [customer.sample(4000, rng) for customer in islice(in_turn(customers, rng), count)]
        # In no order, so that the lengths of the whole sample are also the present ones.
        samples = [calls.with_columns(pl.col("length").shuffle(int(rng.integers(2**31)))) for calls in samples]
        routes = [Route(calls, int(calls["length"].quantile(1 - rng.uniform(*rates)))) for calls in samples]
        log = pl.concat(route.log(str(place)) for place, route in enumerate(routes))
        with audit.open_logs(log.drop("tenant").with_columns(cost_usd=pl.col("output_units") / 1e3)) as logs:
            rows = [
                row for row in logs.caps().to_dict()["caps"] if row["basis"] == "extrapolated" and row["misses_target"]
            ]
        covered, widths, costs = [], [], []
        for row in (row for row in rows if row["extra_cost_usd_per_day"]):
            route = routes[int(row["route_id"])]
            lengths, seconds = route.calls["length"].to_numpy(), route.calls["second"].to_numpy()
            week = seconds[seconds > seconds.max() - WEEK]
            added = (np.minimum(lengths, row["suggested_cap"]) - np.minimum(lengths, route.cap)).mean()
            covered.append(row["need_low"] <= np.quantile(lengths, 1 - TARGET_RATE) <= row["need_high"])
            widths.append(row["need_high"] / row["need_low"])
            costs.append(row["extra_cost_usd_per_day"] / (added / 1e3 * len(week) * DAY / np.ptp(week)))
        low, middle, high = np.quantile(costs or [math.nan], [0.1, 0.5, 0.9])
        name = f"{name} truncated, on {len(costs)} routes"
        yield Target(f"{name}: % of needs in a range {np.median(widths):.1f} times wide", percent(covered), low=70)
        yield Target(f"{name}: median cost over the truth (8 in 10: {low:.2f} to {high:.2f})", middle, 1 / 1.5, 1.5)


def silent_caps(customers: list[Customer], count: int, rng: np.random.Generator) -> Iterator[Target]:
    """No cap is logged, and every reason is `stop`. The cap truncates from 1% to 5% of 2,000 calls."""
    samples = [customer.sample(2000, rng) for customer in islice(in_turn(customers, rng), count)]
    exact = [int(calls["length"].quantile(1 - rng.uniform(0.012, 0.05))) for calls in samples]
    for name, caps in ("any", exact), ("round", [cap // 100 * 100 or cap // 16 * 16 or cap for cap in exact]):
        routes = [
            Route(calls, cap)
            for calls, cap in zip(samples, caps, strict=True)
            if (calls["length"] > cap).mean() >= 0.01
        ]
        log = pl.concat(route.log(str(place)) for place, route in enumerate(routes))
        with audit.open_logs(log.drop("max_output_units").with_columns(finish_reason=pl.lit("stop"))) as logs:
            found = [row for row in alerts(logs.baseline().to_dict()["findings"]) if row["id"] == "hidden_cuts"]
        yield Target(
            f"silent cap at {name} length on {len(routes)} routes: % found", 100 * len(found) / len(routes), low=85
        )


def measure(customers: list[Customer], count: int, seed: int) -> list[Target]:
    if len(customers) < TENANTS:
        sys.exit(f"the benchmark needs {TENANTS} customers or more")
    trials = nothing_deployed, lowered_cap, shared_routes, cap_advice, silent_caps, estimates
    return [
        target
        for place, trial in enumerate(trials)
        for target in trial(customers, count, np.random.default_rng([seed, place]))
    ]
