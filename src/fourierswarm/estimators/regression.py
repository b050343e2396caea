"""The regressor."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from fourierswarm.columns.frames import TableLike
from fourierswarm.core.backends import fused
from fourierswarm.estimators.base import ParticleEstimator
from fourierswarm.estimators.docstrings import documented
from fourierswarm.estimators.encoding.classes import ClassTotals
from fourierswarm.estimators.encoding.outputs import Standardised, best_share
from fourierswarm.estimators.errors.error_scale import Evidence
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.errors.uncertainty import ErrorModel
from fourierswarm.estimators.parts import Layout, Shape
from fourierswarm.estimators.readouts import exact
from fourierswarm.estimators.rows.inputs import PerRow
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.estimators.training import Trained

_POSTERIOR_DRAWS = 128  # they give the posterior's standard deviation to about 6%
_SCORED_ROWS = 4096  # whose leave-one-out errors the error model is fitted to
_LEAST_IMPORTANCE = 0.1  # a column can set the noise and have no effect on the mean
_DRIFT = 0.5  # standard deviations of the target by which it may leave a trend in one range
_LEAST_DRIFT_WEIGHT = 0.01  # a column with no effect inside its range may have one far outside


class _Forecast(NamedTuple):
    """Standardised outputs, each of shape (n, k)."""

    inside: np.ndarray  # the prediction at the nearest point of the training range
    shift: np.ndarray  # what trends add beyond it
    scale: np.ndarray | None  # of the error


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

    _extrapolation: Extrapolation
    _targets: Standardised
    _errors: ErrorModel
    _noise: np.ndarray | None = None  # only models of format 1 have it, in place of those three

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
        and the density of the training rows, and grows outside their range.
        """
        found = self._map(X, partial(self._outputs, with_std=return_std))
        return (found[:, 0], found[:, 1]) if return_std else found[:, 0]

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> np.ndarray:
        """The lower and upper ends of an interval that holds the target with this probability.

        The shape is (n, 2), or (n, m, 2) for several targets. See `predict_quantiles`.
        """
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])

    def predict_quantiles(self, X: TableLike, quantiles: ArrayLike) -> np.ndarray:
        """Quantiles of each row's target: shape (n, q), or (n, m, q) for several targets.

        They are calibrated conformally on the rows that `fit` held out, so on average they hold
        for new rows that are like those.
        """
        levels = np.atleast_1d(np.asarray(quantiles, np.float64))
        if levels.ndim != 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"quantiles must be numbers between 0 and 1, not {quantiles!r}")
        if self._noise is not None:
            raise ValueError(
                "this model was fitted by an earlier version, which did not calibrate its errors: "
                "fit it again for intervals and quantiles"
            )
        return self._map(X, partial(self._quantiles, levels))

    def _encode_targets(self, sample: RawRows, classes: ClassTotals | None) -> Standardised:
        self._targets = Standardised.of(sample.y, sample.weights)
        return self._targets

    def _finish(self, trained: Trained, rng: np.random.Generator) -> None:
        split, ridge = trained.split, trained.ridge
        rows, held = split.tuning.take(slice(_SCORED_ROWS)), split.validation
        z = fused.features(rows.x, trained.cloud.frequencies)
        scores, leverages = trained.left_out(z, rows)

        share, self._exact, self._noise = np.zeros(1), None, None
        first = slice(len(held.y))
        if found := exact.fit_ridge(trained, len(rows.y)):
            share = best_share(scores[first], found.scores[first], held.y, held.weights)
            scores = scores + share * (found.scores - scores)
            self._exact = found.readout.scaled(share)
        self._weights, self._intercept = (1 - share) * ridge.weights, (1 - share) * ridge.intercept
        self._centre = ridge.centre
        self._posterior_draws = ridge.posterior_draws(_POSTERIOR_DRAWS, rng)
        self._extrapolation = trained.extrapolation.with_trend(split.sample.x, split.sample.y)

        self._targets = self._targets.calibrated(scores[first], held.y, held.weights)
        evidence = Evidence.of(rows.x, z, self._targets.blended(scores), leverages)
        n_calibrating = split.n_held if split.holds_enough else 0
        columns = trained.column_shares(_LEAST_IMPORTANCE)
        self._errors = ErrorModel.fit(evidence, rows, n_calibrating, columns)

    def _forecast(self, x: np.ndarray, with_scale: bool) -> _Forecast:
        inside = self._extrapolation.clip(x)
        z = fused.features(inside, self.kernel_.frequencies)
        scores = z @ self._weights + self._intercept
        if self._exact is not None:
            scores += self._exact.predict(inside)
        blended = self._targets.blended(scores)
        shift = self._targets.blended(scores + self._extrapolation.shift(x)) - blended
        if not with_scale:
            return _Forecast(blended, shift, None)
        scale = self._errors.scale.predict(Evidence.of(inside, z, blended, self._leverages(z)))
        distance = self._distance_outside(x)
        drift = _DRIFT * distance / self._errors.rms
        return _Forecast(blended, shift, np.hypot(scale * (1 + distance), drift))

    def _distance_outside(self, x: np.ndarray) -> np.ndarray:
        """From the training range, in ranges, with each column weighted by its importance."""
        owners = self.kernel_.encoder.owners[self._extrapolation.columns]
        weights = np.maximum(self.feature_importances_[owners], _LEAST_DRIFT_WEIGHT)
        return np.sqrt(self._extrapolation.excess(x) ** 2 @ weights)[:, None]

    def _outputs(self, x: np.ndarray, with_std: bool = True) -> np.ndarray:
        """The means, and optionally the standard deviations, along the second axis."""
        if self._noise is not None:
            return self._outputs_of_format_1(x, self._noise)
        targets, own = self._targets, slice(self._targets.n_targets)
        inside, shift, scale = self._forecast(x, with_std)
        means = targets.decode(inside + shift)[:, own]
        found = [targets.bounded(means, shift[:, own], is_outside=np.zeros(len(x), bool))]
        if scale is not None:
            found.append((scale * self._errors.rms * targets.scale)[:, own])
        return np.stack(found, axis=1).reshape(len(x), -1, *targets.shape)

    def _outputs_of_format_1(self, x: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Its weights and its constant noise are in the targets' units, and shaped as they were."""
        z = fused.features(x, self.kernel_.frequencies)
        stds = np.multiply.outer(np.sqrt(1 + self._leverages(z)), noise)
        return np.stack([z @ self._weights + self._intercept, stds], axis=1)

    def _quantiles(self, levels: np.ndarray, x: np.ndarray) -> np.ndarray:
        targets, own = self._targets, self._targets.quantile_outputs
        inside, shift, scale = self._forecast(x, with_scale=True)
        outputs = inside + shift + scale * self._errors.quantiles(inside, levels)
        is_outside = self._extrapolation.is_outside(x)
        values = targets.bounded(targets.decode(outputs)[..., own], shift[:, own], is_outside)
        return np.moveaxis(values, 0, -1).reshape(len(x), *targets.shape, len(levels))

    def _leverages(self, z: np.ndarray) -> np.ndarray:
        draws = self._posterior_draws.astype(z.dtype)
        return np.sum((z @ draws - self._centre @ draws) ** 2, axis=1)

    @classmethod
    def _layout(cls, present: Collection[str]) -> Layout:
        layout = super()._layout(present) | {
            "_centre": Shape("features"),
            "_posterior_draws": Shape("features draws"),
            "_weights": Shape("features outputs?"),
            "_intercept": Shape("outputs?"),
        }
        if "_noise" in present:
            return layout | {"_noise": Shape("outputs?")}
        return layout | {
            "_extrapolation": Extrapolation,
            "_targets": Standardised,
            "_errors": ErrorModel,
        }

    def _check_values(self) -> None:
        super()._check_values()
        if not self._posterior_draws.any(axis=1).all():
            raise ValueError("some of its posterior draws are blank")
        if self._noise is not None and (self._noise < 0).any():
            raise ValueError("its noise is negative")
