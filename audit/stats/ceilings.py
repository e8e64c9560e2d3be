"""Find the caps that nobody logged, from where output lengths gather."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

SMALLEST_CEILING = 16  # below this, a spike is as likely a fixed-form response as a cap
BEYOND_CHANCE = 1e-3
_SURE = 14.0  # log likelihood ratio: about one chance in ten million, for any one length
_SURE_AT_A_ROUND_NUMBER = 8.0
_MOST_CANDIDATES, _MANY_LENGTHS = 40, 12
_ON_STEPS = 0.85  # of the gaps between lengths; a cap between two steps makes two others
_MOST_EDGES = 64  # lengths tried as each edge of a spike
_LONG_RUN, _SHORT_RUN = 0.5, 0.8  # where a smooth run starts, as a share of its spike's length


@dataclass(frozen=True)
class Spike:
    """Responses that ended at, or just short of, one cap."""

    cap: int
    lowest: int
    highest: int
    finished: int
    truncated: int
    expected: float  # finished responses that would have these lengths anyway

    @property
    def has_excess(self) -> bool:
        return self.finished >= 10 * self.expected and chance_of(self.finished, self.expected) < BEYOND_CHANCE


def find_spikes(lengths: Counts, finished: Counts, truncated: Counts, searches: int = 1) -> list[Spike]:
    """The spikes in one route and model, given counts for each length in rising order.

    A spike is either where logged truncations gather, or a spike far above its neighbours at the end of a smooth
    run of lengths. The smooth run is what tells a cap from a fixed-form response. The more routes and models are
    searched (``searches``), the higher a spike must stand.
    """
    seen = finished + truncated > 0
    lengths, finished, truncated = lengths[seen], finished[seen], truncated[seen]
    step = _step(lengths)
    histogram, truncations = _Histogram(lengths, finished + truncated, step), _Histogram(lengths, truncated, step)
    reach = np.where(lengths >= 100, np.maximum(lengths // 100, 2), 0)
    scores = np.maximum(histogram.surprise(lengths, lengths), histogram.surprise(lengths - reach // 2, lengths))
    candidates = np.flatnonzero((scores >= _SURE_AT_A_ROUND_NUMBER / 2) | (truncated > 0))
    candidates = candidates[np.lexsort((-scores[candidates], -truncated[candidates]))][:_MOST_CANDIDATES]
    if not len(candidates):
        return []
    lowest, highest, best = _best_ranges(candidates, reach[candidates], histogram)
    lowest, highest = _widened(lengths[candidates], lowest, highest, truncations)
    spikes: list[Spike] = []
    for i in np.flatnonzero(_may_be_spikes(lowest, highest, best, histogram, truncations)):
        if any(spike.lowest <= lengths[candidates[i]] <= spike.highest for spike in spikes):
            continue
        spike = _spike_in(int(lowest[i]), int(highest[i]), best[i], histogram, truncations, searches)
        if spike and all(spike.highest < other.lowest or spike.lowest > other.highest for other in spikes):
            spikes.append(spike)
    return spikes


def roundness(cap: int) -> int:
    """How likely a person is to pick this number as a cap: from 3, for a power of two, down to 0."""
    if cap & (cap - 1) == 0:
        return 3
    if cap % 100 == 0 or cap % 128 == 0:
        return 2
    return int(cap % 50 == 0 or cap % 64 == 0 or (cap < 200 and (cap % 10 == 0 or cap % 16 == 0)))


def chance_of(count: int, expected: float) -> float:
    """A close upper bound on the chance of a Poisson count this high."""
    if count <= expected:
        return 1.0
    log_mass = count * math.log(max(expected, 1e-9)) - expected - math.lgamma(count + 1)
    return min(math.exp(log_mass) / (1 - expected / (count + 1)), 1.0)


def shortest_significant_run(in_spike: int, longer: int) -> int:
    """The shortest run of at-cap responses that is significant (p < 1e-4)."""
    return max(math.ceil(math.log(1e-4 / (longer + 1)) / math.log(in_spike / (in_spike + longer))), 3)


def _step(lengths: Counts) -> int:
    """Some logs round their counts, or count in blocks. The gaps that this leaves make no length a spike."""
    gaps = np.diff(lengths)
    if len(gaps) < _MANY_LENGTHS:
        return 1
    usual = int(np.bincount(np.minimum(gaps, 1024)).argmax())
    return usual if np.mean(gaps % usual == 0) >= _ON_STEPS else 1


class _Histogram:
    def __init__(self, lengths: Counts, counts: Counts, step: int) -> None:
        self.lengths, self.step = lengths[counts > 0], step
        self.running = np.concatenate([[0], np.cumsum(counts[counts > 0])])

    def side(self, highest: Counts | int) -> Counts:
        """How many lengths, on either side of a range, make its background."""
        side: Counts = np.maximum(np.asarray(highest) // 8, max(8, 2 * self.step)) // self.step * self.step
        return side

    def between(self, lowest: Counts | int, highest: Counts | int) -> Counts:
        start = np.searchsorted(self.lengths, lowest)
        counts: Counts = self.running[np.searchsorted(self.lengths, highest, side="right")] - self.running[start]
        return counts

    def is_smooth_below(self, lowest: Counts | int, share: float) -> NDArray[np.bool_]:
        """Whether many different lengths occur between ``lowest`` and that share of it."""
        start = (np.asarray(lowest) * share).astype(np.int64)
        distinct = np.searchsorted(self.lengths, lowest) - np.searchsorted(self.lengths, start)
        needed = np.minimum(self.between(start, lowest - 1) / 3, (lowest - start) / 2)
        is_smooth: NDArray[np.bool_] = distinct >= np.maximum(needed, 3)
        return is_smooth

    def background(self, lowest: Counts | int, highest: Counts | int) -> tuple[Counts, Counts]:
        """The count on the busier side of a range, and the width that it was taken over."""
        side = self.side(highest)
        return np.maximum(self.between(lowest - side, lowest - 1), self.between(highest + 1, highest + side)), side

    def surprise(self, lowest: Counts, highest: Counts) -> NDArray[np.float64]:
        """Binomial log likelihood ratio for a range being at least twice as dense as its background."""
        inside, width = self.between(lowest, highest), highest - lowest + self.step
        outside, side = self.background(lowest, highest)
        total, share = np.maximum(inside + outside, 1), width / (width + side)
        ratio = inside * np.log(np.maximum(inside, 1) / (total * share))
        ratio += outside * np.log(np.maximum(outside, 1) / (total * (1 - share)))
        return np.where(inside * side >= 2 * outside * width, ratio, 0.0)


def _best_ranges(places: Counts, reach: Counts, histogram: _Histogram) -> tuple[Counts, Counts, NDArray[np.float64]]:
    """The edges and the score of the most surprising range around each of the histogram's ``places``."""
    lengths = histogram.lengths[places]
    # The axes are place, upper edge and lower edge.
    middle, steps = places[:, None, None], np.arange(min(reach.max() + 1, _MOST_EDGES))
    first, last = np.maximum(middle - steps[::-1], 0), np.minimum(middle + steps[:, None], len(histogram.lengths) - 1)
    lows, highs = histogram.lengths[first], histogram.lengths[last]
    inside, width = histogram.running[last + 1] - histogram.running[first], highs - lows + 1
    # A background that may be too low is cheap to count, and leaves only a few ranges to score in full.
    side, least_side = histogram.side(highs), histogram.side(lengths)[:, None, None]
    outside = np.maximum(histogram.between(lows - least_side, lows - 1), histogram.between(highs + 1, highs + side))
    place, high, low = np.nonzero((width <= reach[:, None, None] + 1) & (inside * side >= 2 * outside * width))
    scores = np.zeros(inside.shape)
    scores[place, high, low] = histogram.surprise(lows[place, 0, low], highs[place, high, 0])

    place = np.arange(len(places))
    high, low = np.divmod(scores.reshape(len(places), -1).argmax(axis=1), len(steps))
    best = scores[place, high, low]
    return np.where(best > 0, lows[place, 0, low], lengths), np.where(best > 0, highs[place, high, 0], lengths), best


def _widened(lengths: Counts, lowest: Counts, highest: Counts, truncations: _Histogram) -> tuple[Counts, Counts]:
    """Take in nearby truncations. Lengths scatter around a cap, and a few responses do not show how far."""
    first = np.searchsorted(truncations.lengths, lengths - lengths // 256)
    last = np.searchsorted(truncations.lengths, lengths + lengths // 256, side="right") - 1
    near, lowest, highest = first <= last, lowest.copy(), highest.copy()
    lowest[near] = np.minimum(lowest[near], truncations.lengths[first[near]])
    highest[near] = np.maximum(highest[near], truncations.lengths[last[near]])
    return lowest, highest


def _may_be_spikes(
    lowest: Counts, highest: Counts, scores: NDArray[np.float64], histogram: _Histogram, truncations: _Histogram
) -> NDArray[np.bool_]:
    """A quick filter that saves most calls of `_spike_in`: False where that would find nothing, whatever the cap."""
    truncated = truncations.between(lowest, highest)
    truncations_gather = (truncated >= max(2, min(truncations.running[-1] / 10, 20))) | (
        (truncated > 0) & (highest >= histogram.lengths[-1])
    )
    near_a_power_of_two = np.frexp(highest - 3)[1] < np.frexp(highest + highest // 128)[1]
    is_smooth = histogram.is_smooth_below(lowest, _LONG_RUN) | histogram.is_smooth_below(lowest, _SHORT_RUN)
    may_end_a_run = is_smooth | near_a_power_of_two | (highest >= histogram.lengths[-1])
    possible: NDArray[np.bool_] = truncations_gather | (scores >= _SURE_AT_A_ROUND_NUMBER) & may_end_a_run
    return possible


def _spike_in(
    lowest: int, highest: int, score: float, histogram: _Histogram, truncations: _Histogram, searches: int
) -> Spike | None:
    cap = _nearest_cap(highest, scattered=lowest < highest)
    count, truncated = int(histogram.between(lowest, highest)), int(truncations.between(lowest, highest))

    at_the_top = highest >= histogram.lengths[-1]
    fewest = (
        2 if lowest == highest or 2 * truncated > count else 4
    )  # two truncations can fall near each other by chance
    truncations_gather = truncated >= max(fewest, min(truncations.running[-1] / 10, 20)) or (
        truncated > 0 and at_the_top and roundness(cap) > 0
    )
    width = highest - lowest + histogram.step
    is_scattered = truncated < 3 * width * np.divide(*truncations.background(lowest, highest))
    sure = (_SURE_AT_A_ROUND_NUMBER if roundness(cap) >= 2 else _SURE) + math.log(searches)
    is_spike = score >= sure and count >= 3 and cap >= SMALLEST_CEILING
    if not (truncations_gather and not is_scattered) and not (
        is_spike and _ends_a_smooth_run(lowest, highest, cap, histogram)
    ):
        return None
    outside, side = histogram.background(lowest, highest)
    expected = float((outside + 0.5) / side * width)
    return Spike(cap, lowest, highest, count - truncated, truncated, expected)


def _nearest_cap(highest: int, *, scattered: bool) -> int:
    above = max(highest // 256, int(highest >= 100)) * (2 if scattered else 1)
    first, last = highest - 2 * (highest >= 500), highest + above
    # Only the multiples next to `highest` can be both the roundest and the nearest.
    steps = (1, 10, 16, 50, 64, 100, 128, 1 << highest.bit_length() >> 1 or 1)
    multiples = {(highest // step + up) * step for step in steps for up in (0, 1)}
    options = sorted(cap for cap in multiples if first <= cap <= last)
    return max(options, key=lambda cap: (roundness(cap), -abs(cap - highest)))


def _ends_a_smooth_run(lowest: int, highest: int, cap: int, histogram: _Histogram) -> bool:
    # A stock reply is seldom both the longest of many lengths and a round number of tokens.
    is_round_top = roundness(cap) >= 2 and highest >= histogram.lengths[-1] and len(histogram.lengths) >= _MANY_LENGTHS
    if is_round_top or (roundness(cap) == 3 and cap >= 1024):
        return True
    return bool(histogram.is_smooth_below(lowest, _LONG_RUN if roundness(cap) >= 2 else _SHORT_RUN))
