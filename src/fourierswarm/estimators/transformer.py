"""The supervised transformer."""

from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fourierswarm._limits import check_memory
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.targets import look_real
from fourierswarm.estimators.base import ParticleEstimator
from fourierswarm.estimators.docstrings import documented
from fourierswarm.estimators.encoding.classes import ClassTotals, OneHot
from fourierswarm.estimators.encoding.outputs import Outputs, Standardised
from fourierswarm.estimators.rows.inputs import PerRow, is_chunked
from fourierswarm.estimators.rows.training_set import TrainingSet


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

    def fit(
        self,
        X: TableLike,
        y: PerRow,
        sample_weight: PerRow = None,
        *,
        time: PerRow = None,
        groups: PerRow = None,
    ) -> Self:
        """Learn from a table and its target.

        Numbers are real targets if they have fractions or more than ``max(32, √n)`` distinct
        values, and otherwise classes.

        {fit_parameters}
        """
        return self._fit(X, y=y, sample_weight=sample_weight, time=time, groups=groups)

    def _encode_targets(self, rows: TrainingSet) -> Outputs:
        sample = rows.sample
        y = sample.y[:, 0] if sample.y.shape[1:] == (1,) else sample.y
        if look_real(y):
            return Standardised.of(y, sample.weights, rows.people)
        return OneHot.of(ClassTotals.summed(y, sample.weights), y)

    def transform(self, X: TableLike) -> np.ndarray:
        """The cosines, then the sines, over √N: shape (n, 2N)."""
        check_is_fitted(self)
        if hasattr(X, "shape") and not is_chunked(X):
            needed = 16 * X.shape[0] * self._n_features_out
            check_memory(needed, "the features", "use fewer rows at a time, or fewer particles")
        return self._map(X, self._model.features)

    @property
    def _n_features_out(self) -> int:
        return 2 * len(self.kernel_.frequencies)
