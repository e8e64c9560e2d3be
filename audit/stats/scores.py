"""What would the samples that were truncated have scored, had they run to their end?"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PRIOR = np.diag([0.05, 0.3])  # it keeps a fit finite where every sample is right, or every long one wrong
_LEAST_WEIGHT = 0.4  # of the shortest sample, which says least about the truncated ones
_ROUNDS = 30


def expected_share(lengths: NDArray[Any], shares: NDArray[Any], truncated: int) -> float:
    """Their mean score, from 0 to 1, given those of the finished samples.

    Long samples are the hard ones. A logistic curve is fitted to the score against the normal score of the length's
    rank among all samples. The truncated ones hold the top ranks, so their own lengths need not be known.
    """
    count = len(lengths)
    ranks = (np.arange(count + truncated) + 0.5) / (count + truncated)
    places = np.array([NormalDist().inv_cdf(rank) for rank in ranks.tolist()])
    places -= places[count - 1]
    # Equal lengths share one score, so that the order of the rows plays no part.
    _, group, sizes = np.unique(lengths, return_inverse=True, return_counts=True)
    scores = np.repeat(np.bincount(group, shares) / sizes, sizes)
    terms, weights = np.column_stack([np.ones(count), places[:count]]), np.linspace(_LEAST_WEIGHT, 1, count)
    fit = np.zeros(2)
    for _ in range(_ROUNDS):
        chance = _logistic(terms @ fit)
        curvature = terms.T @ (terms * (weights * chance * (1 - chance))[:, None]) + _PRIOR
        fit += np.clip(np.linalg.solve(curvature, terms.T @ (weights * (scores - chance)) - _PRIOR @ fit), -2, 2)
    if fit[1] >= 0:  # a score that rises with length is not trusted to go on rising
        return float(np.average(scores, weights=weights))
    return float(_logistic(fit[0] + fit[1] * places[count:]).mean())


def _logistic(x: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(x / 2)) / 2)
