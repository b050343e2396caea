"""A second readout, under the rough kernel, on a bounded sample of the rows.

Held-out rows then decide how it is blended with the Fourier readout.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from fourierswarm.estimators.readouts import logistic, readout
from fourierswarm.estimators.readouts.levels import Levels
from fourierswarm.estimators.readouts.rough_kernel import RoughFeatures, RoughReadout
from fourierswarm.estimators.rows.split import Batch
from fourierswarm.estimators.training import Trained


class RoughFit(NamedTuple):
    """A readout, and what it predicts for the sample's first rows when they are left out."""

    readout: RoughReadout
    scores: np.ndarray


def fit_ridge(trained: Trained, n_scored: int, by_class: bool = False) -> RoughFit | None:
    """Ridge regression; None if it could add little to the Fourier readout."""
    split = trained.split
    if not split.holds_enough:
        return None
    features, sample, tuning = _features(trained, 0.15, by_class)  # suits the tuning tables
    tuned = readout.fit(np.asarray, tuning, tuning.take(slice(split.n_held)), penalty=0.3)
    if tuned.error > 4 * trained.tuned.error:  # the target is smooth
        return None
    scored, ridge = tuning.take(slice(n_scored)), tuned.ridge
    if not split.is_independent:
        moments = readout.Moments.of(np.asarray, sample.chunks(), ridge.centre)
        ridge = readout.Ridge.solve(moments, ridge.penalty)
    scores, _ = tuned.left_out(scored.x, scored)
    return RoughFit(features.readout(ridge.weights, ridge.intercept), scores)


def fit_logistic(trained: Trained, prior: float) -> RoughFit | None:
    """Logistic regression for two classes, the second of which has this `prior`."""
    split = trained.split
    if not split.holds_enough:
        return None
    features, sample, tuning = _features(trained, 4.0)  # logits are more nearly additive
    problem = logistic.Problem.of(tuning, float(logit(prior)))
    penalty, coefficients, held_logits = logistic.tune(problem, split.n_held)
    coefficients = logistic.newton(problem._replace(rows=sample), penalty, coefficients)
    found = features.readout(coefficients[1:, None], coefficients[:1] + problem.offset)
    return RoughFit(found, held_logits[:, None])


def _features(
    trained: Trained, variance: float, by_class: bool = False
) -> tuple[RoughFeatures, Batch, Batch]:
    """The features, and those of the split's sample and tuning rows.

    The additive part has this `variance`, beside the Laplace kernel's 1.
    """
    max_rows = 10_240  # their features take 140 MB, and their Gram matrix about a second
    split, first = trained.split, slice(max_rows)
    sample, learning = split.sample.take(first), split.learning.take(first)
    levels = Levels.fit(learning.x, learning.y, trained.model.kernel.encoder.large_categories)
    shares = trained.column_shares(floor=0.005)  # room for an effect that the ridge has missed
    labels = sample.y.argmax(axis=1) * by_class
    labels[: split.n_held * by_class] = -1  # or the centres would know the held-out classes
    people, frequencies = split.people.take(first), trained.cloud.frequencies
    features = RoughFeatures.fit(sample.x, people, labels, frequencies, shares, variance, levels)
    sample = sample._replace(x=features(sample.x))
    if split.is_independent:
        return features, sample, sample
    z = np.vstack([features(split.held.x), sample.x[split.n_held :]])
    return features, sample, split.tuning.take(first)._replace(x=z)
