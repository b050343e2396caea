"""The area under the ROC curve, with its confidence interval."""

import math

import numpy as np
from scipy.stats import rankdata

_Z = 1.96  # for 95%
_MIN_GROUPS = 10  # with fewer on a side, the variance cannot be estimated


def auc_interval(
    scores: np.ndarray, first: np.ndarray, group: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """The chance that a row of the first side has the higher score, and its 95% interval.

    The interval has DeLong's variance, summed within groups, in Wilson's form.
    """
    ranks, influence, n_groups = rankdata(scores), np.empty(len(scores)), []
    for side, sign in ((~first, -1), (first, 1)):
        beaten = (ranks[side] - rankdata(ranks[side])) / (~side).sum()
        auc = float(beaten.mean())
        influence[side] = sign * (beaten - auc) / side.sum()
        n_groups.append(np.count_nonzero(np.bincount(group[side])))
    variance, size = np.sum(np.bincount(group, influence) ** 2), float(min(n_groups))
    if variance > 1e-18 and size >= _MIN_GROUPS:
        size = auc * (1 - auc) / variance
    pull = _Z**2 / size
    middle, reach = auc + pull / 2, math.sqrt(pull * auc * (1 - auc) + pull**2 / 4)
    return auc, (max((middle - reach) / (1 + pull), 0.0), min((middle + reach) / (1 + pull), 1.0))
