"""The regressor."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from fourierswarm.columns.frames import TableLike
from fourierswarm.estimators import inputs
from fourierswarm.estimators.base import ParticleEstimator, documented
from fourierswarm.estimators.outputs import Standardised

_POSTERIOR_DRAWS = 128  # they give the posterior's standard deviation to about 6%


@documented
class ParticleRegressor(MultiOutputMixin, RegressorMixin, ParticleEstimator):
    """Kernel ridge regression that learns its kernel, for one target or several.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> x = np.linspace(0, 6, 100)[:, None]
    >>> model = fs.ParticleRegressor(random_state=0).fit(x, np.sin(x[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    """

    _ARRAYS = ("_weights", "_intercept", "_noise", "_centre", "_posterior_draws")

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a table, and targets of shape (n,) or (n, m)."""
        frame = inputs.table(self, X, reset=True)
        y, weights = inputs.target(self, y, len(frame)), inputs.weights(sample_weight, len(frame))
        targets = Standardised.of(inputs.numbers(y), weights)
        ridge, validation = self._learn(frame, targets, weights)
        squares = (ridge.scores - validation.y) ** 2 / (1 + ridge.leverages[:, None])
        noise = np.sqrt(np.average(squares, axis=0, weights=validation.weights))
        shape = y.shape[1:]  # predictions are shaped as the targets were
        self._weights = (ridge.weights * targets.scale).reshape(-1, *shape)
        self._intercept = (ridge.intercept * targets.scale + targets.centre).reshape(shape)
        self._noise = (noise * targets.scale).reshape(shape)
        self._centre, self._posterior_draws = (
            ridge.centre,
            ridge.posterior_draws(_POSTERIOR_DRAWS, self._rng()),
        )
        return self

    def predict(
        self, X: TableLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The predictions, shaped as the targets were.

        With `return_std`, also the standard deviation of each one's error: the noise, as measured
        on held-out rows, and the posterior's variance, which grows away from the training rows.
        """
        means, leverages = [], []
        for z in self._features(X):
            means.append(z @ self._weights + self._intercept)
            if return_std:
                leverages.append(np.sum(((z - self._centre) @ self._posterior_draws) ** 2, axis=1))
        if not return_std:
            return np.concatenate(means)
        widening = np.sqrt(1 + np.concatenate(leverages))
        return np.concatenate(means), np.multiply.outer(widening, self._noise)
