"""The area under the ROC curve, for weighted rows too, with its confidence interval."""

import math

import numpy as np
from scipy.special import ndtri


def auc_interval(
    scores: np.ndarray,
    first: np.ndarray,
    group: np.ndarray,
    weights: np.ndarray,
    confidence: float = 0.95,
) -> tuple[float, tuple[float, float]]:
    """The chance that a row of the first side has the higher score, and its interval.

    The interval has DeLong's variance, summed within groups, in Wilson's form.
    """
    distinct, rank = np.unique(scores, return_inverse=True)
    shares = weights / np.where(first, weights[first].sum(), weights[~first].sum())
    masses = [np.bincount(rank[side], shares[side], len(distinct)) for side in (first, ~first)]
    area = auc(*masses)
    beaten = np.where(first, _below(masses[1])[rank], 1 - _below(masses[0])[rank])
    variance = np.sum(np.bincount(group, shares * (beaten - area)) ** 2)
    size = float(min(np.count_nonzero(np.bincount(group[side])) for side in (first, ~first)))
    min_groups = 10  # with fewer on a side, the variance cannot be estimated
    if variance > 1e-18 and size >= min_groups and 0 < area < 1:
        size = area * (1 - area) / variance
    pull = float(ndtri((1 + confidence) / 2)) ** 2 / size
    middle, reach = area + pull / 2, math.sqrt(pull * area * (1 - area) + pull**2 / 4)
    low, high = (middle - reach) / (1 + pull), (middle + reach) / (1 + pull)
    return area, (min(max(low, 0.0), area), max(min(high, 1.0), area))


def auc(first: np.ndarray, second: np.ndarray) -> float:
    """From each side's share at each score, in rising order. Negative weights can overshoot."""
    return float(np.clip(first @ _below(second), 0, 1))


def _below(shares: np.ndarray) -> np.ndarray:
    return shares.cumsum() - shares / 2  # a tie counts half
