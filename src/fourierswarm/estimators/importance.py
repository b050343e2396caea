"""Which columns the predictions depend on."""

import math

import numpy as np

from fourierswarm.core.backends import fused

_ROWS = 600  # gives each share to about a tenth of itself
_FEWEST_ROWS = 64  # still ranks the columns of a very wide table
_BUDGET = 2**26  # sines, or about a second


def importances(
    x: np.ndarray, owners: np.ndarray, n_columns: int, frequencies: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each raw column's share of the squared change in the predictions when one is shuffled.

    The rows `x` must be in random order. Changing a column turns each particle's wave by an angle
    that depends on that column alone, so a wide table costs no more for each column.
    """
    x = x[: int(np.clip(_BUDGET / (n_columns * len(frequencies)), _FEWEST_ROWS, _ROWS))]
    n, changes = len(frequencies), np.zeros(n_columns)
    z = fused.features(x, frequencies)
    cosines, sines, before = z[:, :n] * math.sqrt(n), z[:, n:] * math.sqrt(n), z @ weights
    for column in np.unique(owners):
        own = x[:, owners == column]
        turn = fused.features(np.roll(own, 1, axis=0) - own, frequencies[:, owners == column])
        after = (cosines * turn[:, :n] - sines * turn[:, n:]) @ weights[:n]
        after += (sines * turn[:, :n] + cosines * turn[:, n:]) @ weights[n:]
        changes[column] = np.sum((after - before) ** 2)
    return changes / (changes.sum() or 1.0)
