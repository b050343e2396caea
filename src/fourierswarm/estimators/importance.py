"""Which columns the predictions depend on, and what is lost when one is blank."""

import math

import numpy as np

from fourierswarm.core.backends import fused
from fourierswarm.estimators.encoding.encoder import TableEncoder


class Sensitivity:
    """How a Fourier readout's predictions for rows `x`, in random order, change with one column.

    A change turns each particle's wave by an angle that depends on that column alone, so a wide
    table costs no more for each column.
    """

    def __init__(
        self, x: np.ndarray, encoder: TableEncoder, frequencies: np.ndarray, weights: np.ndarray
    ) -> None:
        # 600 rows give each share to a tenth of itself, and 64 still rank a wide table's columns.
        affordable = 2**25 // (len(encoder.columns) * len(frequencies))
        self.x, self.encoder = x[: np.clip(affordable, 64, 600)], encoder
        self.frequencies, self.weights = frequencies, weights
        z = fused.features(self.x, frequencies)
        self.before = z @ weights
        self.cosines, self.sines = np.split(z * math.sqrt(len(frequencies)), 2, axis=1)

    def importances(self) -> np.ndarray:
        """Each raw column's share of the squared change in the predictions when one is shuffled."""
        changes, shuffled = np.zeros(len(self.encoder.columns)), np.roll(self.x, 1, axis=0)
        for column in np.unique(self.encoder.owners):
            changes[column] = self._mean_squares(column, shuffled).sum()
        return changes / (changes.sum() or 1.0)

    def blank_errors(self, n_blank: np.ndarray) -> np.ndarray:
        """`Model.blank_errors`, if each encoded column was blank in this many training rows."""
        errors = np.zeros((self.encoder.width, self.weights.shape[1]))
        blank = np.broadcast_to(self.encoder.blank_row, self.x.shape)
        for column, first in zip(*np.unique(self.encoder.owners, return_index=True), strict=True):
            if n_blank[first] < 100:  # from more, the model learns the error for itself
                errors[first] = np.sqrt(self._mean_squares(column, blank))
        return errors

    def _mean_squares(self, column: int, other: np.ndarray) -> np.ndarray:
        """Of the change in each output, when a raw `column` is taken from the `other` rows."""
        own, n = self.encoder.owners == column, len(self.frequencies)
        turn = fused.features(other[:, own] - self.x[:, own], self.frequencies[:, own])
        after = (self.cosines * turn[:, :n] - self.sines * turn[:, n:]) @ self.weights[:n]
        after += (self.sines * turn[:, :n] + self.cosines * turn[:, n:]) @ self.weights[n:]
        return np.mean((after - self.before) ** 2, axis=0)
