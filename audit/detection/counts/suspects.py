"""Suspected truncations: responses that stopped at a limit, but were logged as finished."""

from dataclasses import dataclass

from audit.core.rows import Severity
from audit.stats.at_cap import is_past
from audit.stats.ceilings import BEYOND_CHANCE, chance_of
from audit.store.scoped import ScopedLogs

_UNLIKELY = 0.1


@dataclass(frozen=True)
class AtLimit:
    """The suspects at one limit of one route and model: a row of `suspects`."""

    route_id: str
    route_model: int
    cap: int
    kind: str  # logged, inferred or window
    suspected: int
    calls: float  # that those rows stand for
    tool_calls: int
    shortest: int
    longest: int
    reason: str | None
    requested: int | None
    near: int

    @property
    def is_below_the_request(self) -> bool:
        return self.kind == "inferred" and is_past(self.requested or 0, self.cap)

    @property
    def expected(self) -> float:
        """Some responses do end at the cap by chance: about as many as end at each length just below it."""
        width = max(self.longest, self.cap * (self.kind == "logged")) - self.shortest + 1
        return (self.near + 0.5) * width / max(0.1 * self.cap, 1) if self.kind != "window" else 0


@dataclass(frozen=True)
class Suspects:
    route_id: str
    limits: list[AtLimit]  # the one with the most comes first
    severity: Severity | None  # none if chance explains them

    @property
    def count(self) -> int:
        return sum(limit.suspected for limit in self.limits)

    @property
    def calls(self) -> float:
        return sum(limit.calls for limit in self.limits)


def measure_suspects(logs: ScopedLogs) -> list[Suspects]:
    ceilings = logs.dataset.ceilings
    if not any(ceiling.periods for ceiling in ceilings.found) and not logs.rows("any_at_limit"):
        return []
    by_route: dict[str, list[AtLimit]] = {}
    for row in logs.dataset.database.fetch(f"from {logs.kept('suspects')}"):
        by_route.setdefault(row["route_id"], []).append(AtLimit(**row))
    return [Suspects(route, rows, _severity(rows, ceilings.caps_reached)) for route, rows in by_route.items()]


def _severity(rows: list[AtLimit], reached: dict[int, int]) -> Severity | None:
    """Each cap that any route's responses ``reached`` is a chance of a fluke."""
    caps, tested = sum(reached.get(key, 1) for key in {row.route_model for row in rows}), sum(reached.values())
    # The rows are only the caps that were hit, so the route's other caps add to what chance would give.
    expected = sum(row.expected for row in rows) * max(caps / len(rows), 1)
    together = chance_of(sum(row.suspected for row in rows), expected)
    chance = min(together, *(chance_of(row.suspected, row.expected) for row in rows))
    if chance * max(tested, 1) < BEYOND_CHANCE:
        return "alert"
    stands_out = chance < BEYOND_CHANCE or expected < _UNLIKELY or not any(row.near for row in rows)
    return "warning" if stands_out and chance * (tested - 1) < _UNLIKELY else None
