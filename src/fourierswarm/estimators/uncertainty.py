"""The distribution of a prediction's error, which varies with the row.

1. A `ScaleModel` learns the size of the errors from the learning rows' leave-one-out residuals.
2. Those residuals, over their predicted scale, give the shape, in a few bins of the prediction.
3. The held-out rows, which took no part in either, calibrate every quantile: this is distributional
   conformal prediction (Chernozhukov, Wüthrich and Zhu 2021).

Everything here is in standardised outputs, of which there are k.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from fourierswarm.estimators import readout
from fourierswarm.estimators.ramps import Ramps
from fourierswarm.estimators.rows import Batch

_FOURIER_FEATURES = 512  # of the cloud's, for a scale that depends on several columns together
_MAX_OUTPUTS = 8  # whose predictions the scale may depend on
_PREDICTION_VARIANCE = 1.0  # prior variances of the log scale's rise: along a prediction,
_LEVERAGE_VARIANCE = 1.0  # along the leverage,
_COLUMN_VARIANCE = 2.0  # and along all the columns together
_RAMPS = 16  # for each of those
_MAX_RAMPS = 384
_SCORING_STEPS = 2  # of Fisher scoring, after the fit to the logarithms
_MAX_RATIO = 6.0  # of a residual to its scale, in a scoring step, so that outliers do not rule it
_FEWEST_ROWS = 30  # from fewer, the scale is taken to be constant
_ROWS_PER_BIN = 600  # they place a 90% interval's coverage to about 1%
_MAX_BINS = 5
_NORMAL_ROWS = 30  # the weight, in rows, of the normal shape in each bin's
_NORMAL_SCORES = np.linspace(-2.5, 2.5, 21)  # at which a shape is kept
_TINY = 1e-7  # float32's rounding: no scale is smaller


class Evidence(NamedTuple):
    """What the size of a row's error may depend on."""

    x: np.ndarray  # (n, d), encoded
    z: np.ndarray  # (n, at most _FOURIER_FEATURES)
    scores: np.ndarray  # (n, k), predicted
    leverages: np.ndarray  # (n,)

    @classmethod
    def of(cls, x: np.ndarray, z: np.ndarray, scores: np.ndarray, leverages: np.ndarray) -> Self:
        """From all the features `z`, of which it keeps evenly spaced ones."""
        stride = -(-z.shape[1] // _FOURIER_FEATURES)
        return cls(x, z[:, ::stride] * stride**0.5, scores, leverages)

    def take(self, rows: slice) -> "Evidence":
        return Evidence(*(array[rows] for array in self))

    @property
    def inputs(self) -> np.ndarray:
        return np.column_stack([self.leverages, self.scores[:, -_MAX_OUTPUTS:], self.x])


class ScaleModel(NamedTuple):
    """A gamma regression of the absolute error, with a log link, kept between two `limits`."""

    ramps: Ramps
    weights: np.ndarray
    intercept: np.ndarray
    limits: np.ndarray

    @classmethod
    def fit(
        cls, evidence: Evidence, residuals: np.ndarray, weights: np.ndarray, columns: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The model, and each row's scale when left out. `columns` has each one's prior share."""
        n_outputs = min(residuals.shape[1], _MAX_OUTPUTS)
        variances = np.r_[
            _LEVERAGE_VARIANCE, [_PREDICTION_VARIANCE] * n_outputs, _COLUMN_VARIANCE * columns
        ]
        ramps = Ramps.fit(evidence.inputs, variances, _RAMPS, _MAX_RAMPS)
        design, sizes = _design(ramps, evidence).astype(np.float32), np.abs(residuals) + _TINY
        mean = np.average(sizes, axis=0, weights=weights)
        if len(design) < _FEWEST_ROWS:
            flat = np.zeros((design.shape[1], len(mean)))
            return cls(ramps, flat, np.log(mean), np.log([mean, mean])), mean + 0 * sizes
        response, penalty = np.log(sizes + 0.3 * np.quantile(sizes, 0.25, axis=0)), 10.0
        for _ in range(_SCORING_STEPS + 1):
            rows = Batch(design, response.astype(np.float32), weights, weights)
            ridge, logs, *_ = readout.fit(np.asarray, rows, rows, penalty)
            response = logs + np.minimum(sizes / np.exp(logs), _MAX_RATIO) - 1
            penalty = ridge.penalty
        limits = np.array([logs.min(axis=0), logs.max(axis=0) + 1])
        return cls(ramps, ridge.weights, ridge.intercept, limits), np.exp(logs)

    def predict(self, evidence: Evidence) -> np.ndarray:
        logs = _design(self.ramps, evidence) @ self.weights + self.intercept
        return np.exp(logs.clip(*self.limits))


class ErrorModel(NamedTuple):
    """The distribution of the errors.

    Attributes
    ----------
    rms : array of shape (k,)
        The held-out errors' root mean square, in scales.
    centres, shapes : arrays of shapes (k, bins) and (k, bins, normal scores)
        Each bin's median prediction, and the quantiles of its errors, in scales.
    conformity, positions : arrays of shape (k, held)
        The held-out errors as normal scores under their shapes, sorted; and the normal scores
        that a calibrated model would give them.
    """

    scale: ScaleModel
    rms: np.ndarray
    centres: np.ndarray
    shapes: np.ndarray
    conformity: np.ndarray
    positions: np.ndarray

    @classmethod
    def fit(cls, evidence: Evidence, rows: Batch, n_held: int, columns: np.ndarray) -> Self:
        """From `rows` and their left-out scores. The first `n_held` calibrate; with 0, all do."""
        held, learning = slice(n_held or None), slice(n_held, None)
        residuals = rows.y - evidence.scores
        scale, scales = ScaleModel.fit(
            evidence.take(learning), residuals[learning], rows.weights[learning], columns
        )
        by_output = zip(evidence.scores[learning].T, (residuals[learning] / scales).T, strict=True)
        found = [_shapes(scores, errors, rows.weights[learning]) for scores, errors in by_output]
        centres, shapes = map(np.array, zip(*found, strict=True))

        errors, weights = residuals[held] / scale.predict(evidence.take(held)), rows.weights[held]
        rms = np.sqrt(np.average(errors**2, axis=0, weights=weights))
        conformity, positions = [], []
        for j, scores in enumerate(evidence.scores[held].T):
            own_shapes = _bin_shares(scores, centres[j]) @ shapes[j]
            own = np.array(
                [
                    _extended(e, s, _NORMAL_SCORES)
                    for e, s in zip(errors[:, j], own_shapes, strict=True)
                ]
            )
            order = own.argsort()
            conformity.append(own[order])
            positions.append(ndtri(_plotting_positions(weights[order])))
        return cls(
            scale,
            np.maximum(rms, _TINY),
            centres,
            shapes,
            np.array(conformity),
            np.array(positions),
        )

    def quantiles(self, scores: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The errors' quantiles, in scales, for rows with these `scores`: shape (levels, n, k)."""
        nominal, found = ndtri(levels), []
        for j, own in enumerate(scores.T):
            inside = nominal.clip(*self.positions[j, [0, -1]])
            spread = max(self.conformity[j].std(), 1.0)  # carries it past the held-out extremes
            wanted = np.interp(inside, self.positions[j], self.conformity[j])
            wanted += spread * (nominal - inside)
            # Calibration only widens: the learning rows' errors are too small, if anything, so
            # held-out ones that are smaller still are so by chance.
            wanted = np.where(nominal > 0, np.maximum(wanted, nominal), wanted)
            wanted = np.where(nominal < 0, np.minimum(wanted, nominal), wanted)
            wanted[nominal == 0] = 0
            by_bin = np.array(
                [_extended(wanted, _NORMAL_SCORES, shape) for shape in self.shapes[j]]
            )
            found.append((_bin_shares(own, self.centres[j]) @ by_bin).T)
        return np.stack(found, axis=-1)


def _design(ramps: Ramps, evidence: Evidence) -> np.ndarray:
    return np.hstack([ramps.features(evidence.inputs), evidence.z])


def _shapes(
    scores: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's median score, and its errors' quantiles at `_NORMAL_SCORES`."""
    bins = np.array_split(scores.argsort(), np.clip(len(scores) // _ROWS_PER_BIN, 1, _MAX_BINS))
    shapes = []
    for rows in bins:
        rows = rows[errors[rows].argsort()]
        seen = np.interp(ndtr(_NORMAL_SCORES), _plotting_positions(weights[rows]), errors[rows])
        normal = _NORMAL_SCORES * np.sqrt(np.pi / 2)  # whose mean absolute value is one scale
        shapes.append(np.average([seen, normal], axis=0, weights=[len(rows), _NORMAL_ROWS]))
    return np.array([np.median(scores[rows]) for rows in bins]), np.array(shapes)


def _plotting_positions(weights: np.ndarray) -> np.ndarray:
    """The chance that a new value falls below each sorted one: i / (n + 1), for equal weights."""
    totals = np.cumsum(weights, dtype=np.float64)
    return (totals + (weights.mean() - weights) / 2) / (totals[-1] + weights.mean())


def _bin_shares(scores: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Linear interpolation between the bins, as a matrix of shape (n, bins)."""
    return np.transpose([np.interp(scores, centres, unit) for unit in np.eye(len(centres))])


def _extended(at: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear interpolation, continued past the ends with the slope from end to end."""
    return np.interp(at, knots, values) + (at - at.clip(knots[0], knots[-1])) * np.ptp(
        values
    ) / np.ptp(knots)
