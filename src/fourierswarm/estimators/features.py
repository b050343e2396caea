"""The supervised transformer."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fourierswarm._limits import check_memory
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.targets import look_real
from fourierswarm.estimators import inputs
from fourierswarm.estimators.base import ParticleEstimator, documented
from fourierswarm.estimators.outputs import OneHot, Standardised


@documented
class ParticleFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ParticleEstimator):
    """Fourier features of a kernel that is learned for the target, two for each particle.

    Each row's features have length one, so a linear model on them wants a light penalty.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import fourierswarm as fs
    >>> from sklearn.datasets import load_iris
    >>> x, y = load_iris(return_X_y=True)
    >>> fs.ParticleFeatures(16, random_state=0).fit_transform(x, y).shape
    (150, 32)
    """

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a table and its target.

        Numbers are real targets if they have fractions or more than ``max(32, √n)`` distinct
        values, and otherwise classes.
        """
        frame = inputs.table(self, X, reset=True)
        y, weights = inputs.target(self, y, len(frame)), inputs.weights(sample_weight, len(frame))
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if look_real(y):
            self._learn(frame, Standardised.of(inputs.numbers(y), weights), weights)
        else:
            self._learn(frame, OneHot.of(*np.unique(y, return_inverse=True), weights), weights)
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """The cosines, then the sines, over √N: shape (n, 2N)."""
        if hasattr(X, "shape") and hasattr(self, "kernel_"):
            needed = 16 * X.shape[0] * self._n_features_out
            check_memory(needed, "the features", "use fewer rows at a time, or fewer particles")
        return np.concatenate(list(self._features(X)))

    @property
    def _n_features_out(self) -> int:
        return 2 * len(self.kernel_.frequencies)
