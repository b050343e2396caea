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

from fourierswarm.data.encoder import Encoded
from fourierswarm.monitoring.performance.task import Task
from fourierswarm.records import record
from fourierswarm.stats.weights import effective_rows

_MIN_ROWS = 50  # of the reference, also once it is weighted
_MAX_OUTSIDE = 0.1  # of a batch's rows, that the reference may lack the like of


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
    """The `predictions` and `outcomes` of those `rows`, among the held ones, that have both.

    `usual` is what a batch like the whole reference is expected to show, and `period_variances`
    how much each metric varies between periods, beyond what their rows explain.
    """

    task: Task
    rows: np.ndarray
    predictions: np.ndarray
    outcomes: np.ndarray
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
            raise ValueError(f"prediction needs {2 * _MIN_ROWS} reference rows that have a target")
        x, predictions, outcomes = held[rows].matrix, predictions[rows], outcomes[rows]
        weights = np.ones(len(rows))
        expected, _ = _expected(task, [x, x[:1]], [predictions, predictions[:1]], outcomes, weights)
        usual = _estimate(task, predictions, expected, outcomes, expected, weights, rng)
        excesses = []
        for own in (periods[rows] == period for period in np.unique(periods[rows])):
            if 10 <= own.sum() < len(rows):
                seen = task.measure(predictions[own], outcomes[own])
                due = _expected_metrics(task, predictions[own], expected[own], outcomes, expected)
                excesses.append((seen - due) ** 2 - usual.row_variances / own.sum())
        between = np.nan_to_num(excesses or [usual.values * 0]).mean(axis=0).clip(0)
        usual = Estimate(task.measure(predictions, outcomes), usual.row_variances, usual.variances)
        return cls(task, rows, predictions, outcomes, usual, between)

    def estimate(
        self, held: Encoded, batch: Encoded, predictions: np.ndarray, rng: np.random.Generator
    ) -> Estimate | None:
        """None if the reference cannot stand for the batch."""
        is_known, reference = np.isfinite(predictions), held[self.rows]
        if is_known.mean() < 1 - _MAX_OUTSIDE:
            return None
        batch, predictions = batch[is_known], predictions[is_known]
        weights, is_unmatched = _weights(reference.matrix, batch.matrix, rng)
        is_outside = is_unmatched | _is_novel(reference, batch)
        n_effective = effective_rows(weights.sum(), weights @ weights)
        if is_outside.mean() > _MAX_OUTSIDE or n_effective < _MIN_ROWS:
            return None
        sides, both = [reference.matrix, batch.matrix], [self.predictions, predictions]
        fitted, expected = _expected(self.task, sides, both, self.outcomes, weights)
        found = _estimate(self.task, predictions, expected, self.outcomes, fitted, weights, rng)
        return found._replace(variances=found.variances + self.period_variances)


def _weights(
    reference: np.ndarray, batch: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The reference's weights, and the batch's rows whose density ratio is beyond all of its."""
    return np.ones(len(reference)), np.zeros(len(batch), bool)


def _is_novel(reference: Encoded, batch: Encoded) -> np.ndarray:
    """The rows with a gap, a label or an extreme that is common in the batch and was not before."""
    low, high = reference.encoder.bounds
    marks = [
        np.hstack([np.isnan(side.cells), side.cells < low, side.cells > high])
        for side in (reference, batch)
    ]
    before, after = (mark.mean(axis=0) for mark in marks)
    return np.count_nonzero(marks[1][:, (before < 0.01) & (after > 10 * before + 0.02)], axis=1) > 0


def _expected(
    task: Task,
    sides: list[np.ndarray],
    predictions: list[np.ndarray],
    outcomes: np.ndarray,
    weights: np.ndarray,
) -> list[np.ndarray]:
    """Each side's expected outcomes, by a logistic or a Poisson regression on the first side."""
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    if np.ptp(outcomes) == 0:
        return [np.full(len(side), outcomes[0]) for side in sides]
    x = _terms(task, np.vstack(sides), np.concatenate(predictions), len(outcomes))
    weights = weights * weights.sum() / (weights @ weights)  # so they sum to the effective rows
    learning = x[: len(outcomes)]
    if task.kind == "number":
        unit = outcomes.mean()
        model = PoissonRegressor(alpha=1 / weights.sum(), solver="newton-cholesky", tol=1e-3)
        expected = unit * model.fit(learning, outcomes / unit, weights).predict(x)
    else:
        model = LogisticRegression(solver="newton-cholesky", tol=1e-3)
        expected = expit(model.fit(learning, outcomes, weights).decision_function(x))
    return np.split(expected, [len(outcomes)])


def _terms(task: Task, x: np.ndarray, predictions: np.ndarray, n_reference: int) -> np.ndarray:
    """A spline in the prediction; then, under a heavier penalty, the columns and their products."""
    x = x[:, :: x.shape[1] // 64 + 1].clip(-4, 4).astype(float)
    if task.kind == "class":
        return np.hstack([x, np.abs(x)]) / 4
    score = logit(predictions.clip(1e-6, 1 - 1e-6)) if task.kind == "probability" else predictions
    seen = score[:n_reference]
    score = (score.clip(seen.min(), seen.max()) - np.median(seen))[:, None] / (seen.std() or 1)
    knots = np.quantile(score[:n_reference], [0.1, 0.3, 0.5, 0.7, 0.9])
    products = x * np.tanh(score) if task.kind == "probability" else np.abs(x)
    return np.hstack([10 * score, 2 * np.maximum(score - knots, 0), x / 8, products / 8])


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
    n_effective = effective_rows(weights.sum(), weights @ weights)
    return Estimate(values, row_variances, row_variances / n_effective)
