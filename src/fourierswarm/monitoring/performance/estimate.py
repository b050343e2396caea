"""A batch's performance without its labels.

The reference's labelled rows are weighted to stand for the batch, a model of their outcomes is
calibrated under those weights, and the metrics follow from its expectations in the batch. So the
estimate holds if either the weights or that model are right. It assumes that like rows still have
like labels.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from fourierswarm.core.density_ratio import fit_density_ratio
from fourierswarm.data.encoder import Encoded
from fourierswarm.monitoring.performance.task import Task
from fourierswarm.records import record
from fourierswarm.stats.trees import Trees
from fourierswarm.stats.weights import effective_rows

_MIN_ROWS = 50  # of the reference, also once it is weighted


@record("performance_estimate")
class Estimate(NamedTuple):
    """By metric: its expected value, one row's variance, and the value's own variance."""

    values: np.ndarray
    row_variances: np.ndarray
    variances: np.ndarray

    def errors(self, n_rows: int) -> np.ndarray:
        """The standard error of what so many labelled rows will show."""
        return np.sqrt(self.variances + self.row_variances / n_rows)


@record("scored_reference")
@dataclass(frozen=True)
class ScoredReference:
    """The encoded `cells` of some of the reference's rows, with their `predictions` and `outcomes`.

    Each of the `trees` learned the outcomes of half of those rows, and `guesses` has what they gave
    for the other half. `usual` is what a batch like the whole reference is expected to show, and
    `period_variances` how much each metric varies between periods, beyond what their rows explain.
    """

    task: Task
    cells: np.ndarray
    predictions: np.ndarray
    outcomes: np.ndarray
    trees: tuple[Trees, ...]
    guesses: np.ndarray
    usual: Estimate
    period_variances: np.ndarray

    @classmethod
    def fit(
        cls,
        task: Task,
        held: Encoded,
        predictions: np.ndarray,
        labels: np.ndarray,
        periods: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        outcomes = task.outcomes(predictions, labels)
        (rows,) = np.nonzero(~np.isnan(outcomes))
        if len(rows) < _MIN_ROWS:
            raise ValueError(f"prediction needs {_MIN_ROWS} reference rows that have a target")
        x, predictions, outcomes = held[rows].matrix, predictions[rows], outcomes[rows]
        weights = np.ones(len(rows))
        trees, guesses = _cross_fitted(task, x, predictions, outcomes, rng)
        terms = _terms(task, x, predictions, guesses, len(rows))
        expected = _expected(task, terms, outcomes, weights)
        usual = _estimate(task, predictions, expected, outcomes, expected, weights, rng)
        excesses = []
        for own in (periods[rows] == period for period in np.unique(periods[rows])):
            if 10 <= own.sum() < len(rows):
                seen = task.measure(predictions[own], outcomes[own])
                due = _expected_metrics(task, predictions[own], expected[own], outcomes, expected)
                excesses.append((seen - due) ** 2 - usual.row_variances / own.sum())
        between = np.nan_to_num(excesses or [usual.values * 0]).mean(axis=0).clip(0)
        usual = Estimate(task.measure(predictions, outcomes), usual.row_variances, usual.variances)
        return cls(task, held.cells[rows], predictions, outcomes, trees, guesses, usual, between)

    def estimate(
        self, batch: Encoded, predictions: np.ndarray, rng: np.random.Generator
    ) -> Estimate | None:
        """None if the reference cannot stand for the batch."""
        is_known, reference = np.isfinite(predictions), Encoded(batch.encoder, self.cells)
        max_outside = 0.1  # of a batch's rows, that the reference may lack the like of
        if is_known.mean() < 1 - max_outside:
            return None
        batch, predictions = batch[is_known], predictions[is_known]
        if len(batch) < _MIN_ROWS:  # too few to learn weights from: the calibration stands alone
            weights, matched = np.ones(len(reference)), np.ones(len(batch))
        else:
            ratio = fit_density_ratio(reference.matrix, batch.matrix, rng, n_fixed=32, n_rounds=0)
            weights, matched = ratio.weights(reference.matrix), ratio.matched(batch.matrix)
        outside = 1 - np.mean(matched * ~_is_novel(reference, batch))
        n_effective = effective_rows(weights.sum(), np.sum(weights**2))
        if outside > max_outside or n_effective < _MIN_ROWS:
            return None
        guesses = np.mean([trees(batch.matrix)[:, 0] for trees in self.trees], axis=0)
        x, both = np.vstack([reference.matrix, batch.matrix]), np.r_[self.predictions, predictions]
        terms = _terms(self.task, x, both, np.r_[self.guesses, guesses], len(reference))
        fitted, expected = np.split(
            _expected(self.task, terms, self.outcomes, weights), [len(weights)]
        )
        found = _estimate(self.task, predictions, expected, self.outcomes, fitted, weights, rng)
        return found._replace(variances=found.variances + self.period_variances)


def _is_novel(reference: Encoded, batch: Encoded) -> np.ndarray:
    """The rows with a gap, a label or an extreme that is common in the batch and was not before."""
    low, high = reference.encoder.bounds
    marks = [
        np.hstack([np.isnan(side.cells), side.cells < low, side.cells > high])
        for side in (reference, batch)
    ]
    before, after = (mark.mean(axis=0) for mark in marks)
    return np.count_nonzero(marks[1][:, (before < 0.01) & (after > 10 * before + 0.02)], axis=1) > 0


def _cross_fitted(
    task: Task,
    x: np.ndarray,
    predictions: np.ndarray,
    outcomes: np.ndarray,
    rng: np.random.Generator,
) -> tuple[tuple[Trees, ...], np.ndarray]:
    """Extremely randomised trees for the outcomes, or for what the predictions have missed."""
    from sklearn.ensemble import ExtraTreesRegressor

    y = outcomes - predictions if task.kind == "probability" else outcomes
    folds, trees, guesses = np.arange(len(x)) % 2, [], np.zeros(len(x))
    for fold in (0, 1):
        forest = ExtraTreesRegressor(20, min_samples_leaf=10, random_state=rng.integers(2**32))
        forest.fit(x[folds != fold], y[folds != fold])
        trees.append(Trees.of([(tree, tree.tree_.value[:, :, 0] / 20) for tree in forest]))
        guesses[folds == fold] = trees[-1](x[folds == fold])[:, 0]
    return tuple(trees), guesses


def _expected(
    task: Task, terms: np.ndarray, outcomes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Every row's expected outcome, by a logistic or a Poisson regression on the first rows."""
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    if np.ptp(outcomes) == 0:
        return np.full(len(terms), outcomes[0])
    weights = weights * weights.sum() / (weights @ weights)  # so they sum to the effective rows
    learning, unit = terms[: len(outcomes)], outcomes.mean()
    if task.kind == "number":
        model = PoissonRegressor(alpha=1 / weights.sum(), solver="newton-cholesky", tol=1e-3)
        return unit * model.fit(learning, outcomes / unit, weights).predict(terms)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-3)
    return expit(model.fit(learning, outcomes, weights).decision_function(terms))


def _terms(
    task: Task, x: np.ndarray, predictions: np.ndarray, guesses: np.ndarray, n_reference: int
) -> np.ndarray:
    """The trees' guess, a spline in the prediction, and the columns under a heavier penalty."""

    def standardised(values: np.ndarray) -> np.ndarray:
        seen = values[:n_reference]
        return (values.clip(seen.min(), seen.max()) - np.median(seen))[:, None] / (seen.std() or 1)

    x = x[:, :: x.shape[1] // 64 + 1].clip(-4, 4).astype(float) / 8
    guess = standardised(
        np.log(guesses + 1e-3 * guesses.mean() + 1e-300) if task.kind == "number" else guesses
    )
    if task.kind == "class":
        return np.hstack([guess, x])
    is_chance = task.kind == "probability"
    score = standardised(logit(predictions.clip(1e-6, 1 - 1e-6)) if is_chance else predictions)
    knots = np.quantile(score[:n_reference], [0.1, 0.3, 0.5, 0.7, 0.9])
    products = x * np.tanh(score) if is_chance else np.abs(x)
    return np.hstack([guess, 10 * score, 2 * np.maximum(score - knots, 0), x, products])


def _expected_metrics(
    task: Task,
    predictions: np.ndarray,
    expected: np.ndarray,
    outcomes: np.ndarray,
    fitted: np.ndarray,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Of rows with these `expected` outcomes. The reference shows how errors spread."""
    values = task.measure(predictions, expected)
    if task.kind == "number" and fitted.any():
        squares = (np.average(each**2, weights=weights) for each in (outcomes, fitted))
        values[1] *= np.sqrt(np.divide(*squares))
    return values


def _estimate(
    task: Task,
    predictions: np.ndarray,
    expected: np.ndarray,
    outcomes: np.ndarray,
    fitted: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> Estimate:
    """The variance comes from outcomes that are drawn for these rows."""
    rows = rng.integers(len(expected), size=1000)
    shape = 200, len(rows)
    if task.kind == "number":
        ratios = np.divide(outcomes, fitted, np.zeros_like(fitted), where=fitted > 0)
        drawn = expected[rows] * rng.choice(ratios, shape, p=weights / weights.sum())
    else:
        drawn = 1.0 * (rng.random(shape) < expected[rows])
    variances = len(rows) * np.ma.masked_invalid(task.measure(predictions[rows], drawn)).var(axis=0)
    row_variances = variances.filled(1.0)
    values = _expected_metrics(task, predictions, expected, outcomes, fitted, weights)
    n_effective = effective_rows(weights.sum(), np.sum(weights**2))
    return Estimate(values, row_variances, row_variances / n_effective)
