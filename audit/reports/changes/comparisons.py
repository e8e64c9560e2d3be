"""The records on the two sides of a change, as a whole and slice by slice."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.reports.changes.series import Metric
from audit.stats.attribution import Split, split
from audit.stats.signatures import Quartiles
from audit.store.database import as_json
from audit.store.scoped import ScopedLogs

RAW_REASON, CAP = "native_reason", "max_output_units"
_LAG = 600  # seconds by which a value's first answer may miss the onset's range


@dataclass(frozen=True)
class Side:
    """The records on one side of a change: a row of `change_sides`."""

    change: int
    side: str
    n: int
    k: int
    usual_cap: int | None
    event_cap: int | None
    event_cap_first_seen: float | None
    lengths: list[int] | None  # the median and the 90th percentile
    event_lengths: Quartiles
    finished: int
    longest_finished: int | None
    in_pile: int
    past_pile: int
    event_latencies: Quartiles
    finished_latencies: Quartiles
    mean_input: float | None
    median_input: int | None
    event_input: int | None
    mean_reasoning: float | None
    event_reasoning_share: float | None


@dataclass(frozen=True)
class Part:
    """One value of one dimension, on both sides of a change: a row of `change_slices`."""

    change: int
    dimension: str
    value: str | None
    n_before: int
    n_after: int
    k_before: int
    k_after: int
    first_seen: float


@dataclass(frozen=True)
class Window:
    """Two stretches to compare, within a route or one slice of it. Times are as in `Shift`."""

    route_id: str
    since: float
    onset: float
    earliest: float
    latest: float
    settled: float
    until: float
    dimension: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class Comparison:
    """The two sides of one change: rows of `change_sides`, and of `change_slices` by dimension."""

    metric: Metric
    window: Window
    before: Side
    ramp: Side | None
    after: Side
    slices: dict[str, list[Part]]

    @property
    def change(self) -> float:
        return float(self.after.k / self.after.n - self.before.k / self.before.n)

    def splits(self) -> dict[str, Split]:
        found = {
            dimension: split(
                [row.value for row in rows],
                [[getattr(row, f"n_{side}") for row in rows] for side in ("before", "after")],
                [[getattr(row, f"k_{side}") for row in rows] for side in ("before", "after")],
            )
            for dimension, rows in self.slices.items()
            if dimension != RAW_REASON and len(rows) > 1
        }
        return {dimension: parts for dimension, parts in found.items() if self._came_in_time(dimension, parts)}

    def _came_in_time(self, dimension: str, parts: Split) -> bool:
        """Whether a slice arrived in time to cause the change.

        Else any label that follows time, such as a release, would fit.
        """
        rows, carrier = self.slices[dimension], parts.by_mix
        arrival = next(row.first_seen for row in rows if row.value == carrier.value)
        lasting = [row for row in rows if min(row.n_before / self.before.n, row.n_after / self.after.n) >= 0.002]
        kept = sum(row.n_before for row in lasting) / self.before.n, sum(row.n_after for row in lasting) / self.after.n
        if dimension == CAP or (carrier.rate_before is not None and min(kept) >= 0.5):
            return True
        is_early = arrival < self.window.earliest - _LAG and kept[0] < 0.5
        return carrier.value != "(others)" and arrival <= self.window.latest + _LAG and not is_early


def comparisons(logs: ScopedLogs, metric: Metric, windows: Sequence[Window]) -> list[Comparison | None]:
    """None for a window that has no answers on one side."""
    if not windows:
        return []
    wanted = as_json([{"change": i, **vars(window)} for i, window in enumerate(windows)])
    compared = logs.kept("compared", metric=metric.bound(), wanted=wanted)
    sides = {(side.change, side.side): side for side in logs.typed(Side, "change_sides", compared=compared)}
    slices: dict[int, dict[str, list[Part]]] = {}
    for part in logs.typed(Part, "change_slices", compared=compared):
        slices.setdefault(part.change, {}).setdefault(part.dimension, []).append(part)
    return [
        Comparison(metric, window, sides[i, "before"], sides.get((i, "ramp")), sides[i, "after"], slices[i])
        if (i, "before") in sides and (i, "after") in sides
        else None
        for i, window in enumerate(windows)
    ]
