"""Targets as the readout sees them: `encode` maps raw ones to outputs of shape (rows, k)."""

import math
import sys
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.stats import skew
from sklearn.utils.validation import check_array

from fourierswarm._notes import notify
from fourierswarm.data.privacy import People
from fourierswarm.estimators.encoding.classes import OneHot
from fourierswarm.records import Shape, record

_FEWEST_VALUES = 20  # among fewer distinct values, none can be called an outlier
_UNBOUNDED = sys.float_info.max


@record("standardised targets")
class Standardised(NamedTuple):
    """The targets, followed by the logarithms of the skewed ones, each standardised.

    A skewed target is predicted both directly and through its logarithm, and the two are blended.
    Its quantiles come from the logarithm alone.

    Attributes
    ----------
    shape
        That of one row's targets, as they were given: empty, or their number.
    limits
        Outliers are clipped to these in training. They are rows' own targets, so are not kept.
    bounds
        Inside the training range, no prediction passes these: a cap, or a positive target's floor.
    skewed, offsets
        The skewed targets, and what is added to each before the logarithm is taken.
    smearing, log_share
        The factor that makes a mean of an exponentiated logarithm (Duan 1983), and its share.
    """

    shape: Annotated[np.ndarray, Shape("axes", positive=True)]
    limits: np.ndarray | None
    bounds: Annotated[np.ndarray, Shape("2 targets")]
    skewed: Annotated[np.ndarray, Shape("logs")]
    offsets: Annotated[np.ndarray, Shape("logs")]
    centre: Annotated[np.ndarray, Shape("outputs")]
    scale: Annotated[np.ndarray, Shape("outputs", positive=True)]
    smearing: Annotated[np.ndarray, Shape("logs", positive=True)]
    log_share: Annotated[np.ndarray, Shape("logs")]

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray, people: People) -> Self:
        values = as_numbers(y)
        limits = np.transpose([_outlier_limits(target) for target in values.T])
        targets = values.clip(*limits).T
        offsets = np.array([_log_offset(target) for target in targets])
        (skewed,) = np.nonzero(~np.isnan(offsets))
        raw = cls(
            shape=np.array(y.shape[1:], int),
            limits=limits,
            bounds=np.transpose([_bounds(target, people) for target in targets]),
            skewed=skewed,
            offsets=offsets[skewed],
            centre=np.zeros(1),
            scale=np.ones(1),
            smearing=np.ones(len(skewed)),
            log_share=np.zeros(len(skewed)),
        )
        outputs = raw.encode(values)
        centre = np.average(outputs, axis=0, weights=weights)
        reach = np.abs(outputs - centre).max(axis=0)
        reach[reach == 0] = 1  # dividing by it first keeps the squares from overflowing
        spread = np.sqrt(np.average(((outputs - centre) / reach) ** 2, axis=0, weights=weights))
        return raw._replace(centre=centre, scale=reach * np.where(spread > 0, spread, 1))

    @property
    def n_targets(self) -> int:
        return self.bounds.shape[1]

    @property
    def quantile_outputs(self) -> np.ndarray:
        """For each target, the output whose quantiles it takes."""
        outputs = np.arange(self.n_targets)
        outputs[self.skewed] = np.arange(self.n_targets, len(self.centre))
        return outputs

    def encode(self, y: np.ndarray) -> np.ndarray:
        values = as_numbers(y) if self.limits is None else as_numbers(y).clip(*self.limits)
        # The floor holds for a row outside the sample, which may be smaller than any in it.
        positive = np.maximum(values, self.bounds[0].clip(0))[:, self.skewed] + self.offsets
        return (np.hstack([values, np.log(positive)]) - self.centre) / self.scale

    def weights(self, y: np.ndarray, given: np.ndarray) -> np.ndarray:
        return given

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs of shape (..., k) in their targets' units."""
        values = outputs * self.scale + self.centre
        logs = np.minimum(values[..., self.n_targets :], 600)  # keeps exp finite
        values[..., self.n_targets :] = np.exp(logs) - self.offsets
        return values

    def blended(self, scores: np.ndarray) -> np.ndarray:
        """Predicted outputs, with each skewed target's blended with that through its logarithm."""
        scores, direct = scores.copy(), scores[:, self.skewed]
        scores[:, self.skewed] += self.log_share * (self._through_log(scores) - direct)
        return scores

    def calibrated(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """With the smearing and the share that suit held-out `scores` for the outputs `y`."""
        logs = slice(self.n_targets, None)
        ratios = np.exp((y[:, logs] - scores[:, logs]) * self.scale[logs])
        smeared = self._replace(smearing=np.average(ratios, axis=0, weights=weights))
        direct, truth = scores[:, self.skewed], y[:, self.skewed]
        share = best_share(direct, smeared._through_log(scores), truth, weights)
        return smeared._replace(log_share=share, limits=None)

    def bounded(self, values: np.ndarray, shift: np.ndarray, is_outside: np.ndarray) -> np.ndarray:
        """Keep decoded targets within their bounds, except where a trend's `shift` leads across."""
        low, high = self.bounds
        # Outside the training range, the greatest target so far need not be a cap.
        high = np.where((shift > 0) | is_outside[:, None], np.inf, high)
        return values.clip(np.where(shift < 0, -np.inf, low), high)

    def is_at_bounds(self, outputs: np.ndarray) -> np.ndarray:
        """Whether each target is at its floor, and at its cap: shape (2, n, targets)."""
        own = slice(self.n_targets)
        with np.errstate(over="ignore"):
            bounds = ((self.bounds - self.centre[own]) / self.scale[own]).astype(np.float32)
        return outputs[:, own] == bounds[:, None]

    def _through_log(self, scores: np.ndarray) -> np.ndarray:
        medians = self.decode(scores)[:, self.n_targets :]
        means = (medians + self.offsets) * self.smearing - self.offsets
        return (means - self.centre[self.skewed]) / self.scale[self.skewed]


Outputs = OneHot | Standardised


def best_share(
    first: np.ndarray, second: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each column, the share of `second` in the blend with `first` that best predicts `y`.

    It is the posterior mean under a uniform prior, so few or noisy rows leave it near one half.
    """
    shares = np.linspace(0, 1, 21)[:, None]
    errors = np.array([weights @ (first + s * (second - first) - y) ** 2 for s in shares]) + 1e-30
    likelihoods = np.exp(-len(y) / 2 * np.log(errors / errors.min(axis=0)))
    return np.sum(shares * likelihoods, axis=0) / likelihoods.sum(axis=0)


def as_numbers(y: np.ndarray) -> np.ndarray:
    """Finite targets of shape (n, m)."""
    try:
        values = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    except (TypeError, ValueError) as error:
        raise ValueError(f"the target must hold finite numbers: {error}") from error
    return values.reshape(len(values), -1)


def _outlier_limits(target: np.ndarray) -> tuple[float, float]:
    """Under a squared error, one typing error would outweigh all the other rows."""
    distinct = np.unique(target)
    if len(distinct) < _FEWEST_VALUES:
        return -_UNBOUNDED, _UNBOUNDED
    tail = math.ceil(0.01 * len(distinct))
    low, high = distinct[tail].item(), distinct[-1 - tail].item()
    reach = 10 * (high - low)  # beyond the range of the middle 98%
    fences = max(low - reach, -_UNBOUNDED), min(high + reach, _UNBOUNDED)
    is_wild = (target < fences[0]) | (target > fences[1])
    if not is_wild.any():
        return fences
    notify(
        f"the target is wild in {is_wild.sum():,} row(s), such as about {target[is_wild][0]:.1g} "
        f"where nearly all lie from {low:.2g} to {high:.2g}: those count as the nearest value "
        "that is not"
    )
    return target[~is_wild].min(), target[~is_wild].max()


def _bounds(target: np.ndarray, people: People) -> tuple[float, float]:
    """An extreme value that many rows share is a bound, such as a cap."""
    is_tied = People().sharing(target) >= max(0.01 * len(target), 10)
    is_bound = is_tied & people.may_show(target)
    low, high = target.min(), target.max()
    floor = _power_of_two(low / 2) if low >= 0 else -_UNBOUNDED
    return (
        low if is_bound[target.argmin()] else floor,
        high if is_bound[target.argmax()] else _UNBOUNDED,
    )


def _power_of_two(value: float) -> float:
    """The greatest one up to the `value`, which is then nobody's own number; 0 stays 0."""
    return value and 2.0 ** math.floor(math.log2(value))


def _log_offset(target: np.ndarray) -> float:
    """What to add to a skewed target before taking its logarithm; NaN for any other target."""
    if target.min() < 0 or len(np.unique(target)) < _FEWEST_VALUES:
        return math.nan
    offset = 0.0 if target.min() > 0 else _power_of_two(np.quantile(target[target > 0], 0.1))
    skewness = skew(target / target.max())
    # An exponential distribution has 2. Above it, errors tend to grow with the target.
    helps = skewness > 2 and abs(skew(np.log(target + offset))) < skewness / 2
    return offset if helps else math.nan
