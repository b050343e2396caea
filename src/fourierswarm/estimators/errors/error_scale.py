"""The size of a prediction's error, learned as a function of the row."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from fourierswarm.data.privacy import People
from fourierswarm.estimators.readouts import readout
from fourierswarm.estimators.readouts.additive import Ramps
from fourierswarm.estimators.rows.split import Batch
from fourierswarm.records import Shape, record

LEAST_SCALE = 1e-7  # float32's rounding

_MAX_OUTPUTS = 8  # whose predictions the scale may depend on


class Evidence(NamedTuple):
    """What the size of a row's error may depend on."""

    x: np.ndarray  # (n, d), encoded
    z: np.ndarray  # some Fourier features, for a scale that depends on columns together
    scores: np.ndarray  # (n, k), predicted
    leverages: np.ndarray  # (n,)

    @classmethod
    def of(cls, x: np.ndarray, z: np.ndarray, scores: np.ndarray, leverages: np.ndarray) -> Self:
        """From all the features `z`, of which it keeps up to 512 evenly spaced ones."""
        stride = -(-z.shape[1] // 512)
        return cls(x, z[:, ::stride] * stride**0.5, scores, leverages)

    def take(self, rows: slice) -> "Evidence":
        return Evidence(*(array[rows] for array in self))

    @property
    def inputs(self) -> np.ndarray:
        return np.column_stack([self.leverages, self.scores[:, -_MAX_OUTPUTS:], self.x])


@record("error scale")
class ScaleModel(NamedTuple):
    """A gamma regression of the absolute error, with a log link, kept between two `limits`."""

    ramps: Ramps
    weights: Annotated[np.ndarray, Shape("terms outputs")]
    intercept: Annotated[np.ndarray, Shape("outputs")]
    limits: Annotated[np.ndarray, Shape("2 outputs")]

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        residuals: np.ndarray,
        weights: np.ndarray,
        people: People,
        columns: np.ndarray,
    ) -> tuple[Self, np.ndarray]:
        """The model, and each row's scale when left out. `columns` has each one's prior share."""
        # Prior variances of the rise of the log scale: with the leverage, each output, each column.
        variances = np.r_[1.0, np.ones(min(residuals.shape[1], _MAX_OUTPUTS)), 2 * columns]
        # A scale is too noisy to resolve more ramps.
        ramps = Ramps.fit(evidence.inputs, people, variances, n_ramps=16, most=384)
        design = np.hstack([ramps.features(evidence.inputs), evidence.z], dtype=np.float32)
        sizes = np.abs(residuals) + LEAST_SCALE
        if len(design) < 30:  # too few rows to see the scale vary
            mean = np.average(sizes, axis=0, weights=weights)
            flat = np.zeros((design.shape[1], len(mean)))
            constant = cls(ramps, flat, np.log(mean), np.log([mean, mean]))
            return constant, np.broadcast_to(mean, sizes.shape)

        # A fit to the logarithms, which a chance zero must not rule, and then Fisher scoring.
        response, penalty = np.log(sizes + 0.3 * np.quantile(sizes, 0.25, axis=0)), 10.0
        for _ in range(3):
            rows = Batch(design, response.astype(np.float32), weights, weights)
            ridge, logs, *_ = readout.fit(np.asarray, rows, rows, penalty)
            response = logs + np.minimum(sizes / np.exp(logs), 6) - 1  # nor must an outlier
            penalty = ridge.penalty
        limits = np.array([logs.min(axis=0), logs.max(axis=0) + 1])
        return cls(ramps, ridge.weights, ridge.intercept, limits), np.exp(logs)

    def tempered(self, evidence: Evidence, residuals: np.ndarray, n_independent: float) -> Self:
        """Raised to a power from 0 to 1 and enlarged, to suit new groups' or later `residuals`.

        A learning row is left out alone, so its residual lacks what it shares with its neighbours.
        The power is a posterior mean, and its prior is about the share that is the row's own.
        """
        sizes, logs = np.abs(residuals) + LEAST_SCALE, np.log(self.predict(evidence))
        centre, powers = logs.mean(axis=0), np.linspace(0, 1, 11)[:, None]
        own_share = np.minimum(np.exp(logs).mean(axis=0) / sizes.mean(axis=0), 1) ** 2
        factors = np.mean(sizes / np.exp(powers[:, None] * (logs - centre)), axis=1)
        log_odds = -n_independent * np.log(factors) - ((powers - own_share) / 0.25) ** 2 / 2
        power = np.sum(powers * softmax(log_odds, axis=0), axis=0)
        level = np.log(np.mean(sizes / np.exp(power * (logs - centre)), axis=0)).clip(centre)
        intercept, limits = (power * (e - centre) + level for e in (self.intercept, self.limits))
        return self._replace(weights=power * self.weights, intercept=intercept, limits=limits)

    def predict(self, evidence: Evidence) -> np.ndarray:
        by_ramp, by_feature = np.split(self.weights, [len(self.ramps.heights)])
        logs = self.ramps.weighted_sum(evidence.inputs, by_ramp) + evidence.z @ by_feature
        logs += self.intercept
        return np.exp(logs.clip(*self.limits))
