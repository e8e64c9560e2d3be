"""How long responses would be with no cap: the Kaplan-Meier estimate, with truncated lengths as lower bounds."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Z = 2.326  # one-sided 99%: a cap that proves too small costs more than a few spare tokens
_FEWEST_FREE, _MOST_EACH = 5, 10  # so few responses, each standing for so many truncated ones, show nothing
# Past the data, lengths are taken to be lognormal. The spread is fitted to each of these shares of the longest finished
# responses. Real lengths are mixtures: the more the fits disagree, the more the range is that of real routes' spreads.
_TAIL_SHARES = (0.5, 0.2, 0.05)
_AGREE, _DISAGREE = 0.06, 0.46  # the log of the largest fit over the smallest
_REAL_SPREADS, _LEAST_SPREAD = (0.12, 1.25), 0.02
_HEAVIER = 0.15  # a mixture reaches this much further than its fits, as a rule
_MARGINS = (0.85, 1.08)
LOW, LIKELY, HIGH = range(3)

_z = np.vectorize(lambda longer: -NormalDist().inv_cdf(min(max(longer, 1e-12), 1 - 1e-9)), otypes=[float])
_longer = np.vectorize(lambda z: math.erfc(z / math.sqrt(2)) / 2, otypes=[float])


class _Curve:
    """One group's responses. Assumes that which cap a request got says nothing about how long its response would be."""

    def __init__(self, lengths: NDArray[Any], is_censored: NDArray[np.bool_]) -> None:
        self.lengths, index = np.unique(lengths.astype(np.int64), return_inverse=True)
        counts, censored = np.bincount(index), np.bincount(index, is_censored)
        at_risk, ended = np.cumsum(counts[::-1])[::-1], counts - censored
        self.longer = np.cumprod(1 - ended / at_risk)
        is_blind = (at_risk[1:] < _FEWEST_FREE) & (self.longer[:-1] * len(lengths) > _MOST_EACH * at_risk[1:])
        known = int(np.argmax(is_blind)) + 1 if is_blind.any() else len(at_risk)
        self.lengths, self.longer, at_risk, ended, censored = (
            it[:known] for it in (self.lengths, self.longer, at_risk, ended, censored)
        )
        # The number of responses that were free to reach each length: Peto's effective sample size.
        still_free = np.cumprod(1 - censored / np.maximum(at_risk - ended, 1))
        self.sample = len(lengths) * np.concatenate([[1.0], still_free[:-1]])
        self.last, self.ends_truncated = max(int(self.lengths[-1]), 1), bool(self.longer[-1])

    def at(self, caps: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The share longer than each cap, at most, past the last truncation; and the sample behind it."""
        index = np.searchsorted(self.lengths, caps, side="right") - 1
        return np.where(index >= 0, self.longer[index], 1.0), self.sample[np.maximum(index, 0)]

    @cached_property
    def _left(self) -> float:
        return min(max(float(self.longer[-1]), 1 / (self.sample[-1] + 1)), 0.999)

    @cached_property
    def _spreads(self) -> tuple[float, float, float]:
        """The low, the likely and the high one. A Weibull fit is given as the spread that reaches as far."""
        left, fits = self._left, []
        for share in _TAIL_SHARES:
            longer = left + (1 - left) * share * np.linspace(0.05, 1, 20)
            places = np.minimum(np.searchsorted(-self.longer, -longer), len(self.lengths) - 1)
            below, points = (
                np.log(self.last / np.maximum(self.lengths[places], 1)),
                np.array([left / 50, left, *longer]),
            )
            z, w = _z(points), np.log(-np.log(points))
            heavy, light = (below @ (y[1] - y[2:]) / np.square(y[1] - y[2:]).sum() for y in (z, w))
            fits.append(np.log(np.maximum([light * (w[0] - w[1]) / (z[0] - z[1]), heavy], _LEAST_SPREAD)))
        least, most = _REAL_SPREADS
        light, heavy = np.minimum(np.exp(np.mean(fits, axis=0)), [most / 2, most])
        doubt = np.clip((np.ptp(np.array(fits)[:, 1]) - _AGREE) / (_DISAGREE - _AGREE), 0, 1)
        low, high = _MARGINS[0] * light, min(_MARGINS[1] * heavy, most)
        return (
            low + doubt * min(least - low, 0),
            min(math.sqrt(light * heavy) * (1 + _HEAVIER * doubt), most),
            high + doubt * (most - high),
        )

    def extended(self, caps: NDArray[Any], guess: int = LIKELY) -> NDArray[np.float64]:
        """The share longer than each cap, with the tail where the data end."""
        longer, beyond = self.at(caps)[0], caps >= self.last
        longer[beyond] = _longer(_z(self._left) + np.log(caps[beyond] / self.last) / self._spreads[guess])
        return longer


class Survival:
    """A weighted mix of groups, such as models, each with its own lengths and its own truncations."""

    def __init__(self, parts: Sequence[tuple[float, NDArray[Any], NDArray[np.bool_]]]) -> None:
        """For each group: its weight, its responses' lengths, and which of those are only lower bounds."""
        whole = sum(weight for weight, _, _ in parts)
        self._curves = [(weight / whole, _Curve(lengths, is_censored)) for weight, lengths, is_censored in parts]
        self.total = sum(len(lengths) for _, lengths, _ in parts)
        self._lengths = np.unique(np.concatenate([curve.lengths for _, curve in self._curves]))
        self.longest = int(self._lengths[-1])

    def truncation_rate(self, cap: int) -> float | None:
        """The share of responses longer than ``cap``, or None beyond the last truncation, where little is known."""
        shares = [(weight * float(curve.at(np.array(cap))[0]), curve) for weight, curve in self._curves]
        unknown = sum(share for share, curve in shares if curve.ends_truncated and cap > curve.last + curve.last // 100)
        rate = sum(share for share, _ in shares)
        return None if unknown > 0.1 * rate else rate

    def smallest_cap(self, target: float, *, with_confidence: bool = True) -> int | None:
        """The least length with at most ``target`` of responses beyond it, by default at 99% confidence."""
        parts = [(weight, *curve.at(self._lengths)) for weight, curve in self._curves]
        rates = np.sum([weight * longer for weight, longer, _ in parts], axis=0)
        if with_confidence:
            sample = 1 / np.sum([weight**2 / size for weight, _, size in parts], axis=0)
            rates = _poisson_upper(rates * sample) / sample
        enough = np.flatnonzero(rates <= target)
        return int(self._lengths[enough[0]]) if enough.size else None

    def need(self, target: float, guess: int = LIKELY) -> int:
        """The cap that would just meet the target. The low and the high guess allow for chance in the sample too."""
        chance = math.exp((LIKELY - guess) / math.sqrt(target * self.total + 1))
        caps = np.union1d(self._lengths, np.geomspace(1, 1000 * max(self.longest, 1), 1000))
        rates = np.sum([weight * curve.extended(caps, guess) for weight, curve in self._curves], axis=0)
        return math.ceil(float(caps[min(int(np.count_nonzero(rates > target * chance)), len(caps) - 1)]))

    def mean_length(self, cap: int) -> float:
        """The mean output under ``cap``: the area under the curve up to it."""
        beyond = np.geomspace(min(curve.last for _, curve in self._curves), max(cap, self.longest, 1), 400)
        edges = np.minimum(np.union1d([0, *beyond], self._lengths), cap)
        return sum(
            weight
            * float(np.diff(edges) @ (curve.extended(edges[:-1]) if curve.ends_truncated else curve.at(edges[:-1])[0]))
            for weight, curve in self._curves
        )


def sample_needed(target: float) -> int:
    """Responses needed to show a rate under ``target`` when none of them is truncated."""
    return math.ceil(5 / target - 1e-6)


def _poisson_upper(events: NDArray[np.float64]) -> NDArray[np.float64]:
    """The upper confidence limit of a Poisson count, by Byar's approximation."""
    return np.asarray((events + 1) * (1 - 1 / (9 * (events + 1)) + _Z / (3 * np.sqrt(events + 1))) ** 3)
