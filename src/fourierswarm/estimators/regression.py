"""The regressor."""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fourierswarm.columns.frames import TableLike
from fourierswarm.estimators.base import ParticleEstimator
from fourierswarm.estimators.docstrings import documented
from fourierswarm.estimators.encoding.outputs import Standardised
from fourierswarm.estimators.regression_model import RegressionModel
from fourierswarm.estimators.rows.inputs import PerRow, with_targets
from fourierswarm.estimators.rows.training_set import TrainingSet
from fourierswarm.estimators.training import Trained


@documented
class ParticleRegressor(MultiOutputMixin, RegressorMixin, ParticleEstimator):
    """Kernel ridge regression that learns its kernel, with calibrated error bars.

    It takes one target or several.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    The noise grows with x, and so do the intervals.

    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 6, (500, 1))
    >>> y = np.sin(x[:, 0]) + rng.normal(0, x[:, 0] / 20)
    >>> model = fs.ParticleRegressor(32, n_steps=10, random_state=0).fit(x, y)
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    >>> narrow, wide = np.diff(model.predict_interval([[1.0], [5.0]], coverage=0.9))[:, 0]
    >>> bool(wide > 2 * narrow)
    True
    >>> model.predict_quantiles([[1.0], [5.0]], [0.1, 0.5, 0.9]).shape
    (2, 3)
    """

    _model: RegressionModel

    def fit(
        self,
        X: TableLike,
        y: PerRow,
        sample_weight: PerRow = None,
        *,
        time: PerRow = None,
        groups: PerRow = None,
    ) -> Self:
        """Learn from a table, and targets of shape (n,) or (n, m).

        {fit_parameters}
        """
        return self._fit(X, y=y, sample_weight=sample_weight, time=time, groups=groups)

    def predict(
        self, X: TableLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The predictions, shaped as the targets were. A Dask `X` gives a lazy Dask array.

        With `return_std`, also the standard deviation of each one's error. It follows the noise
        and the density of the training rows, and grows with gaps and outside their range.
        """
        check_is_fitted(self)
        found = self._map(X, partial(self._model.moments, with_std=return_std))
        return (found[:, 0], found[:, 1]) if return_std else found[:, 0]

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> np.ndarray:
        """The lower and upper ends of an interval that holds the target with this probability.

        The shape is (n, 2), or (n, m, 2) for several targets. See `predict_quantiles`.
        A coverage that the training rows are too few to show is refused: 90% takes 19 of them.
        """
        check_is_fitted(self)
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")
        self._model.check_coverage(coverage)
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])

    def predict_quantiles(self, X: TableLike, quantiles: ArrayLike) -> np.ndarray:
        """Quantiles of each row's target: shape (n, q), or (n, m, q) for several targets.

        They are calibrated conformally on the rows that `fit` held out, so on average they hold
        for new rows that are like those.
        """
        check_is_fitted(self)
        levels = np.atleast_1d(np.asarray(quantiles, np.float64))
        if levels.ndim != 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"quantiles must be numbers between 0 and 1, not {quantiles!r}")
        return self._map(X, partial(self._model.quantiles, levels))

    def score(self, X: TableLike, y: PerRow, sample_weight: PerRow = None) -> float:
        """R², for any arguments that `fit` takes."""
        return super().score(*with_targets(self, X, y, sample_weight))

    def _encode_targets(self, rows: TrainingSet) -> Standardised:
        return Standardised.of(rows.sample.y, rows.sample.weights, rows.people)

    def _finish(
        self, trained: Trained, targets: Standardised, rng: np.random.Generator
    ) -> RegressionModel:
        return RegressionModel.fit(trained, targets, rng)
