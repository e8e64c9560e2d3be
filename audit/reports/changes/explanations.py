"""What changed along with a rate. Every test here shows association; none proves a cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audit.phrases import percent
from audit.reports.changes.series import Metric
from audit.stats.attribution import Slice, Split, split
from audit.stats.signatures import FEWEST_EVENTS, Quartiles, bunch, is_runaway, is_timer
from audit.store.database import as_json
from audit.store.scoped import ScopedLogs

REMEDIES = {
    "cap_lowered": "Restore the cap, or size it with `audit caps`.",
    "traffic_mix": "Give that slice a cap or a route of its own, or move its traffic back.",
    "longer_inputs": "Trim or split the inputs, or size the cap for the longer ones.",
    "reasoning": "Lower the reasoning effort, or size the cap for reasoning plus answer.",
    "longer_outputs": "Find the prompt or model that made answers longer, or size the cap with `audit caps`.",
    "time_limit": "Find the timeout in the gateway, proxy or client. A larger cap will not help.",
    "runaway": "Look for a loop in the prompt or the output grammar. A larger cap only costs more.",
    "relabelled": "Check what changed in the gateway or SDK, and map the raw value in audit.toml.",
    "unexplained": "Compare deploys and prompt changes at that time; log a release label to narrow it down.",
}
_RAW_REASON, _CAP, _RELEASE = "native_reason", "max_output_units", "release"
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
class Explanation:
    name: str
    evidence: str
    remedy: str | None
    traffic_part: float = 0
    rate_part: float = 0
    dimension: str | None = None
    carrier: Slice | None = None  # the slice that carries most of the change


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
            if dimension != _RAW_REASON and len(rows) > 1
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
        if dimension == _CAP or (carrier.rate_before is not None and min(kept) >= 0.5):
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


def explain(comparison: Comparison) -> Explanation:
    splits = comparison.splits()
    name, evidence = next(_explanations(comparison, splits))
    dimension, carrier = _carrier(splits)
    mix = splits[dimension].mix if dimension else 0.0
    remedy = REMEDIES[name] if comparison.change > 0 or name == "relabelled" else None
    return Explanation(name, evidence, remedy, mix, comparison.change - mix, dimension, carrier)


def _explanations(comparison: Comparison, splits: dict[str, Split]) -> Iterator[tuple[str, str]]:
    """Each explanation that fits, the most specific first."""
    before, after = comparison.before, comparison.after
    is_rise, about_limits = comparison.change > 0, comparison.metric.is_about_limits
    mixes = [(name, found.by_mix) for name, found in _by_mix(splits) if name not in (_CAP, _RELEASE)]
    if evidence := _relabelled(comparison):
        yield "relabelled", evidence
    for name, moved in mixes:
        if moved.rate_before is not None and moved.rate_after is not None:
            yield "traffic_mix", f"traffic moved: {_described(name, moved)}"
    if is_rise and after.event_cap == 1:
        yield "traffic_mix", "calls with a one-token cap began, probably health probes; try --exclude-probes"
    if is_rise and about_limits and (evidence := _cap_lowered(comparison, splits.get(_CAP))):
        yield "cap_lowered", evidence
    if (
        is_rise
        and after.event_latencies
        and is_timer(after.k, after.event_latencies, after.event_lengths, after.finished_latencies)
    ):
        yield (
            "time_limit",
            f"these endings bunch at {after.event_latencies[1] / 1000:,.1f} s, whatever their length",
        )
    if is_rise and about_limits:
        share = after.event_reasoning_share or 0
        if share >= 0.5 and (after.mean_reasoning or 0) >= 1.25 * (before.mean_reasoning or 0):
            grew = f"{before.mean_reasoning or 0:,.0f} to {after.mean_reasoning:,.0f} tokens an answer"
            yield ("reasoning", f"reasoning went from {grew}, and took {percent(share)} of a typical cut answer")
        if evidence := _longer_inputs(before, after):
            yield "longer_inputs", evidence
    for name, moved in mixes:
        yield "traffic_mix", f"traffic moved: {_described(name, moved)}"
    if (
        is_rise
        and about_limits
        and after.event_lengths
        and is_runaway(after.k, after.event_lengths, after.finished, after.longest_finished)
    ):
        lengths = (
            f"{after.event_lengths[1]:,.0f} tokens, while finished answers stay under {after.longest_finished:,.0f}"
        )
        yield "runaway", f"cuts end at {lengths}"
    if is_rise and about_limits and (evidence := _longer_outputs(before, after)):
        yield "longer_outputs", evidence
    for name, found in _by_mix(splits):
        if name == _RELEASE:  # a release only names the deploy; the explanations above say what it did
            yield "traffic_mix", f"traffic moved: {_described(name, found.by_mix)}"
    if before.usual_cap and after.usual_cap and before.usual_cap != after.usual_cap:
        yield ("unexplained", f"the usual cap went from {before.usual_cap:,} to {after.usual_cap:,} tokens")
    if (carrier := _carrier(splits))[0] and carrier[1]:
        yield "unexplained", f"it lies mostly in one slice: {_described(carrier[0], carrier[1])}"
    yield "unexplained", "no cap, input, timing or traffic shift in the logs accounts for it"


def _by_mix(splits: dict[str, Split]) -> list[tuple[str, Split]]:
    moved = [item for item in splits.items() if item[1].mix_share >= 0.6]
    return sorted(moved, key=lambda item: abs(1 - item[1].mix_share))


def _carrier(splits: dict[str, Split]) -> tuple[str | None, Slice | None]:
    # A slice whose own rate jumped comes before a release that arrived with it.
    if any(found.concentration >= 0.25 for name, found in splits.items() if name != _RELEASE):
        splits = {name: found for name, found in splits.items() if name != _RELEASE}
    if moved := _by_mix(splits):
        return moved[0][0], moved[0][1].by_mix
    name = max(splits, key=lambda name: splits[name].concentration, default=None)
    return (name, splits[name].by_rate) if name and splits[name].concentration >= 0.25 else (None, None)


def _described(dimension: str, part: Slice) -> str:
    name = f"{dimension} {part.value or '(none)'}"
    if part.rate_before is None:
        return (
            f"{name} is new, with {percent(part.share_after)} of traffic at a rate of {percent(part.rate_after or 0)}"
        )
    if part.rate_after is None:
        return (
            f"{name} is gone; it had {percent(part.share_before)} of traffic at a rate of {percent(part.rate_before)}"
        )
    traffic = f"{percent(part.share_before)} to {percent(part.share_after)} of traffic"
    return f"{name} went from {traffic}, and its rate from {percent(part.rate_before)} to {percent(part.rate_after)}"


def _cap_lowered(comparison: Comparison, by_cap: Split | None) -> str | None:
    before, after = comparison.before, comparison.after
    old, new, lengths = before.usual_cap, after.event_cap, after.event_lengths
    at_cap = new and (lengths is None or lengths[1] >= 0.9 * new)
    if old and new and at_cap and new < old:
        if after.usual_cap and after.usual_cap < 0.95 * old:
            return f"the logged cap fell from {old:,} to {after.usual_cap:,} tokens"
        if by_cap and by_cap.mix_share >= 0.5:
            return f"more requests have a cap of {new:,} tokens, below the usual {old:,}"
    # With no lower cap in the log, one shows as cuts at a length that answers used to pass.
    used_to_pass = before.past_pile / before.n - after.past_pile / after.n
    if after.k >= 3 and lengths and bunch(lengths) and used_to_pass >= 0.4 * comparison.change:
        passed = percent(before.past_pile / before.n)
        return f"cuts now pile up at {lengths[1]:,.0f} tokens (an inferred cap), which {passed} of answers used to pass"
    return None


def _longer_inputs(before: Side, after: Side) -> str | None:
    old, new = before.mean_input, after.mean_input
    if not old or not new or min(before.n, after.n) < 30:
        return None
    typical_grew = (after.median_input or 0) >= 1.25 * (before.median_input or 0)
    cut_ones_grew = new >= 1.1 * old and (after.event_input or 0) >= 1.5 * (before.median_input or 1)
    if not typical_grew and not cut_ones_grew:
        return None
    return f"inputs grew from {old:,.0f} to {new:,.0f} tokens on average"


def _longer_outputs(before: Side, after: Side) -> str | None:
    if before.lengths is None or after.lengths is None:
        return None
    for which, old, new in zip(
        ("a typical answer", "the longest tenth of answers"), before.lengths, after.lengths, strict=True
    ):
        if new >= 1.1 * old + 2:
            return f"answers grew: {which} went from {old:,} to {new:,} tokens"
    if after.event_lengths and bunch(after.event_lengths) and after.usual_cap == before.usual_cap:
        return f"more answers run to {after.event_lengths[1]:,.0f} tokens, though a typical one is no longer"
    return None


def _relabelled(comparison: Comparison) -> str | None:
    before, after, change = comparison.before, comparison.after, comparison.change
    high, low = (after, before) if change > 0 else (before, after)
    has_lengths = before.lengths is not None and after.lengths is not None
    if has_lengths and any(
        abs(old - new) > 0.15 * old + 2 for old, new in zip(before.lengths or (), after.lengths or (), strict=True)
    ):
        return None

    def moved(row: Part) -> float:
        return float(row.n_after / after.n - row.n_before / before.n)

    values = sorted(comparison.slices[_RAW_REASON], key=moved)
    gone, come = values[0], values[-1]
    own, other = (come, gone) if change > 0 else (gone, come)
    if gone is come or high.k < FEWEST_EVENTS:
        return None
    other_share = max(other.n_before / before.n, other.n_after / after.n)
    # Either a minor value gave way whole, or the same lengths were there all along under the major one.
    swapped = (
        abs(moved(other)) >= 0.7 * other_share
        and other_share < 0.5
        and abs(moved(other) + change) <= 0.35 * abs(change)
    )
    if bunch(high.event_lengths):
        # Where most answers have that one length, it shows nothing.
        same_lengths = high.in_pile / high.n - 0.3 * abs(change) <= low.in_pile / low.n < 2 * abs(change) + 0.02
    else:
        timer = is_timer(high.k, high.event_latencies, high.event_lengths, high.finished_latencies)
        is_novel = min(own.n_before, own.n_after) == 0
        like_the_rest = has_lengths and high.lengths and high.event_lengths and high.event_lengths[1] <= high.lengths[1]
        same_lengths = bool(comparison.metric.is_about_limits and is_novel and not timer and like_the_rest)
    if not swapped and not same_lengths:
        return None
    old, new = (f'"{row.value}"' if row.value else "no reason" for row in (gone, come))
    return f"{new} took the place of {old}" + (" while lengths stayed put" if has_lengths else "")
