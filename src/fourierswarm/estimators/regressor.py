"""The regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from fourierswarm.estimators import inputs
from fourierswarm.estimators.base import ParticleEstimator, documented
from fourierswarm.estimators.outputs import Standardised

_DOUBTS = 128  # draws from the posterior: they give the model's own error to about 6%


@documented
class ParticleRegressor(MultiOutputMixin, RegressorMixin, ParticleEstimator):
    """Kernel ridge regression that learns its kernel, for one target or several.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    _ARRAYS = ("_weights", "_intercept", "_noise", "_centre", "_doubts")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table, and targets of shape (n,) or (n, m)."""
        frame = inputs.table(self, X, reset=True)
        y, weights = inputs.target(self, y, len(frame)), inputs.weights(sample_weight, len(frame))
        targets = Standardised.of(inputs.numbers(y), weights)
        ridge, checks = self._learn(frame, targets, weights)
        squares = (ridge.scores - checks.y) ** 2 / (1 + ridge.leverages[:, None])
        noise = np.sqrt(np.average(squares, axis=0, weights=checks.weights))
        shape = y.shape[1:]  # predictions are shaped as the targets were
        self._weights = (ridge.weights * targets.scale).reshape(-1, *shape)
        self._intercept = (ridge.intercept * targets.scale + targets.centre).reshape(shape)
        self._noise = (noise * targets.scale).reshape(shape)
        self._centre, self._doubts = ridge.centre, ridge.doubts(_DOUBTS, self._rng())
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions, shaped as the targets were.

        With `return_std`, also the standard deviation of each one's error: the noise, as measured
        on held-out rows, and the model's own doubt, which grows away from the training rows.
        """
        means, leverages = [], []
        for z in self._features(X):
            means.append(z @ self._weights + self._intercept)
            if return_std:
                leverages.append(np.sum(((z - self._centre) @ self._doubts) ** 2, axis=1))
        if not return_std:
            return np.concatenate(means)
        widening = np.sqrt(1 + np.concatenate(leverages))
        return np.concatenate(means), np.multiply.outer(widening, self._noise)
