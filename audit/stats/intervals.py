"""Confidence intervals for a rate whose events come in bursts."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z95 = 1.959964
_DAY, _WEEK = 24, 168
_MIN_HOURS = 6
_NEAR_LAGS = 6
_FAR_LAGS = slice(12, 36)
_TINY = 1e-9


def wilson(events: float, total: float, burstiness: float = 1.0) -> tuple[float, float]:
    """The 95% Wilson score interval, on a sample shrunk by the design effect `burstiness`."""
    if total <= 0:
        return 0.0, 1.0
    rate = min(max(events / total, 0.0), 1.0)
    pull = _Z95**2 * max(burstiness, 1.0) / total
    middle = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (max(middle - half, 0.0) if rate > 0 else 0.0, min(middle + half, 1.0) if rate < 1 else 1.0)


def burstiness(n: ArrayLike, k: ArrayLike) -> float:
    """Variance of the event total over its binomial variance, at least 1, from hourly buckets.

    Von Neumann's successive differences, which a step or an incident touches only at its edges,
    times a correction for short-lived autocorrelation. Cycles are taken out first: they repeat, so
    they add no uncertainty to the mean.
    """
    totals, events = np.asarray(n, dtype=np.float64), np.asarray(k, dtype=np.float64)
    hours = np.flatnonzero((totals > 0) & np.isfinite(totals) & np.isfinite(events))
    totals, events = totals[hours], events[hours]
    if len(hours) < _MIN_HOURS or not 0 < events.sum() < totals.sum():
        return 1.0

    period = _WEEK if len(hours) >= 2 * _WEEK else _DAY if len(hours) >= 3 * _DAY else 1
    slot = hours % period
    slot_totals = np.bincount(slot, totals)[slot]
    usual = np.bincount(slot, events)[slot] / slot_totals
    residual = events - totals * usual
    # Each bucket helped to fit its own slot, which shrinks its residual by a known share.
    free_share = 1 - totals / slot_totals
    binomial = totals * usual * (1 - usual) * slot_totals / np.maximum(slot_totals - 1, 1)
    expected = binomial * free_share
    if expected.sum() < _TINY:
        return 1.0

    differences = np.diff(residual)
    hourly = float(differences @ differences / ((expected[1:] + expected[:-1]).sum() + _TINY))
    scores = residual / np.sqrt(np.maximum(expected, expected.mean()))
    return max(hourly * _persistence(scores), 1.0)


def _persistence(scores: NDArray[np.float64]) -> float:
    """Long-run variance over the variance that successive differences see."""
    size = len(scores)
    if size < 2 * _FAR_LAGS.stop:
        return 1.0
    # Winsorised, so that a few hours of incident do not pass for lasting correlation.
    limit = 4 * float(np.abs(scores).mean())
    scores = np.clip(scores, -limit, limit)
    padded = np.concatenate([scores, np.zeros(_FAR_LAGS.stop)])
    covariance = np.correlate(padded, scores) / (size - np.arange(_FAR_LAGS.stop + 1))
    # A step raises every lag alike, so the far lags measure it and it can be taken off.
    near = covariance[: _NEAR_LAGS + 1] - max(float(covariance[_FAR_LAGS].mean()), 0.0)
    evidence = float(near[1:4].sum() / (near[0] + _TINY)) * math.sqrt(size / 3)
    if near[0] <= near[1] or evidence < 1.5:
        return 1.0
    return min(max(float((near[0] + 2.4 * near[1:].sum()) / (near[0] - near[1])), 1.0), 10.0)
