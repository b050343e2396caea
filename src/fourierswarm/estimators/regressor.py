"""The regressor."""

from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from fourierswarm.columns.frames import TableLike
from fourierswarm.core.backends import fused
from fourierswarm.estimators import exact
from fourierswarm.estimators.base import ParticleEstimator, documented
from fourierswarm.estimators.exact import ExactReadout
from fourierswarm.estimators.extrapolation import Extrapolation
from fourierswarm.estimators.inputs import PerRow
from fourierswarm.estimators.outputs import ClassTotals, Standardised, best_share
from fourierswarm.estimators.source import RawRows
from fourierswarm.estimators.training import Trained
from fourierswarm.estimators.uncertainty import ErrorModel, Evidence

_POSTERIOR_DRAWS = 128  # they give the posterior's standard deviation to about 6%
_SCORED_ROWS = 4096  # whose leave-one-out errors the error model is fitted to
_LEAST_IMPORTANCE = 0.1  # a column can set the noise and have no effect on the mean
_DRIFT = 0.5  # standard deviations of the target by which it may leave a trend in one range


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

    _ARRAYS = ("_weights", "_intercept", "_centre", "_posterior_draws")
    _PARTS: ClassVar = {
        "_extrapolation": Extrapolation,
        "_exact": ExactReadout,
        "_targets": Standardised,
        "_errors": ErrorModel,
        "_noise": np.ndarray,
    }
    _targets: Standardised
    _errors: ErrorModel
    _noise: np.ndarray | None = None  # only models of format 1 have it, in place of the other parts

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
        found = self._map(
            X, partial(self._predict if self._noise is None else self._predict_format_1, return_std)
        )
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
        split, ridge, self._noise = trained.split, trained.ridge, None
        rows, held = split.tuning.take(slice(_SCORED_ROWS)), split.validation
        n_held = len(held.y)
        z = fused.features(rows.x, trained.cloud.frequencies)
        rest = trained.tuned.ridge.leave_one_out(z[n_held:], rows.take(slice(n_held, None)))
        scores, leverages = map(np.concatenate, zip(trained.tuned[1:3], rest, strict=True))

        rough, share = exact.fit_ridge(trained, len(rows.y)), np.zeros(1)
        if rough is not None:
            share = best_share(scores[:n_held], rough.scores[:n_held], held.y, held.weights)
            scores = scores + share * (rough.scores - scores)
        self._exact = rough and rough.readout.scaled(share)
        self._weights, self._intercept = ridge.weights * (1 - share), ridge.intercept * (1 - share)
        self._centre, self._posterior_draws = (
            ridge.centre,
            ridge.posterior_draws(_POSTERIOR_DRAWS, rng),
        )
        self._extrapolation = trained.extrapolation.with_trend(split.sample.x, split.sample.y)

        self._targets = self._targets.calibrated(scores[:n_held], held.y, held.weights)
        evidence = Evidence.of(rows.x, z, self._targets.blended(scores), leverages)
        n_calibrating = split.n_held if split.holds_enough else 0
        self._errors = ErrorModel.fit(
            evidence, rows, n_calibrating, trained.column_shares(_LEAST_IMPORTANCE)
        )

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
        excess = np.abs(self._extrapolation.excess(x))
        importances = self.feature_importances_[
            self.kernel_.encoder.owners[self._extrapolation.columns]
        ]
        drift = _DRIFT * np.sqrt(excess**2 @ importances)[:, None] / self._errors.rms
        widening = 1 + excess.max(axis=1, initial=0, keepdims=True)
        return _Forecast(blended, shift, np.hypot(scale * widening, drift))

    def _predict(self, with_std: bool, x: np.ndarray) -> np.ndarray:
        """The means, and optionally the standard deviations, along the second axis."""
        targets, m = self._targets, self._targets.n_targets
        inside, shift, scale = self._forecast(x, with_std)
        found = [self._bounded(targets.decode(inside + shift)[:, :m], shift[:, :m])]
        if scale is not None:
            found.append((scale * self._errors.rms * targets.scale)[:, :m])
        return np.stack(found, axis=1).reshape(len(x), -1, *targets.shape)

    def _quantiles(self, levels: np.ndarray, x: np.ndarray) -> np.ndarray:
        inside, shift, scale = self._forecast(x, with_scale=True)
        errors, outputs = self._errors.quantiles(inside, levels), self._targets.quantile_outputs
        values = self._targets.decode(inside + shift + scale * errors)[..., outputs]
        is_outside = self._is_outside(x)[:, None]
        values = self._bounded(values, shift[:, outputs], is_outside)
        return np.moveaxis(values, 0, -1).reshape(len(x), *self._targets.shape, len(levels))

    def _bounded(
        self, values: np.ndarray, shift: np.ndarray, is_outside: np.ndarray | bool = False
    ) -> np.ndarray:
        """Keep `values` within the targets' bounds, except where a trend leads across one."""
        low, high = self._targets.bounds
        # Outside the training range, the greatest target so far need not be a cap.
        high = np.where((shift > 0) | is_outside, np.inf, high)
        return values.clip(np.where(shift < 0, -np.inf, low), high)

    def _leverages(self, z: np.ndarray) -> np.ndarray:
        return np.sum(((z - self._centre) @ self._posterior_draws) ** 2, axis=1)

    def _predict_format_1(self, with_std: bool, x: np.ndarray) -> np.ndarray:
        """Its weights and its constant noise are in the targets' units, and shaped as they were."""
        z = fused.features(x, self.kernel_.frequencies)
        found = [z @ self._weights + self._intercept]
        if with_std and self._noise is not None:
            found.append(np.multiply.outer(np.sqrt(1 + self._leverages(z)), self._noise))
        return np.stack(found, axis=1)
