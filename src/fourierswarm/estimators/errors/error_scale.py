"""The size of a prediction's error, learned as a function of the row."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from fourierswarm.estimators.parts import Shape
from fourierswarm.estimators.readouts import readout
from fourierswarm.estimators.readouts.additive import Ramps
from fourierswarm.estimators.rows.split import Batch

LEAST_SCALE = 1e-7  # float32's rounding

_FOURIER_FEATURES = 512  # of the cloud's, for a scale that depends on several columns together
_MAX_OUTPUTS = 8  # whose predictions the scale may depend on
# Prior variances of the rise of the log scale, from one end of an input to the other.
_PREDICTION_VARIANCE = 1.0
_LEVERAGE_VARIANCE = 1.0
_COLUMN_VARIANCE = 2.0  # for all the columns together
_RAMPS = 16  # for each input: a scale is too noisy to resolve more
_MAX_RAMPS = 384  # bounds the cost in wide tables
_FIRST_PENALTY = 10.0  # where the search starts
_LOG_OFFSET = 0.3  # of the residuals' lower quartile: keeps a chance zero from ruling a logarithm
_SCORING_STEPS = 2  # of Fisher scoring, after the fit to the logarithms
_MAX_RATIO = 6.0  # of a residual to its scale, in a scoring step, so that outliers do not rule it
_FEWEST_ROWS = 30  # from fewer, the scale is taken to be constant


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

    def design(self, ramps: Ramps) -> np.ndarray:
        return np.hstack([ramps.features(self.inputs), self.z])


class ScaleModel(NamedTuple):
    """A gamma regression of the absolute error, with a log link, kept between two `limits`."""

    ramps: Ramps
    weights: Annotated[np.ndarray, Shape("terms outputs")]
    intercept: Annotated[np.ndarray, Shape("outputs")]
    limits: Annotated[np.ndarray, Shape("2 outputs")]

    @classmethod
    def fit(
        cls, evidence: Evidence, residuals: np.ndarray, weights: np.ndarray, columns: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The model, and each row's scale when left out. `columns` has each one's prior share."""
        by_output = [_PREDICTION_VARIANCE] * min(residuals.shape[1], _MAX_OUTPUTS)
        variances = np.r_[_LEVERAGE_VARIANCE, by_output, _COLUMN_VARIANCE * columns]
        ramps = Ramps.fit(evidence.inputs, variances, _RAMPS, _MAX_RAMPS)
        design = evidence.design(ramps).astype(np.float32)
        sizes = np.abs(residuals) + LEAST_SCALE
        if len(design) < _FEWEST_ROWS:
            mean = np.average(sizes, axis=0, weights=weights)
            flat = np.zeros((design.shape[1], len(mean)))
            constant = cls(ramps, flat, np.log(mean), np.log([mean, mean]))
            return constant, np.broadcast_to(mean, sizes.shape)

        response = np.log(sizes + _LOG_OFFSET * np.quantile(sizes, 0.25, axis=0))
        penalty = _FIRST_PENALTY
        for _ in range(_SCORING_STEPS + 1):
            rows = Batch(design, response.astype(np.float32), weights, weights)
            ridge, logs, *_ = readout.fit(np.asarray, rows, rows, penalty)
            response = logs + np.minimum(sizes / np.exp(logs), _MAX_RATIO) - 1
            penalty = ridge.penalty
        limits = np.array([logs.min(axis=0), logs.max(axis=0) + 1])
        return cls(ramps, ridge.weights, ridge.intercept, limits), np.exp(logs)

    def predict(self, evidence: Evidence) -> np.ndarray:
        logs = evidence.design(self.ramps) @ self.weights + self.intercept
        return np.exp(logs.clip(*self.limits))
