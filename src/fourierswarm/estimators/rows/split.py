"""Encoded rows, and their split into learning and held-out ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.data.design import Design
from fourierswarm.data.privacy import People
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.encoding.outputs import Outputs, Standardised
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.estimators.rows.training_set import TrainingSet

_MIN_VALIDATION = 15  # on fewer rows, the choice of a penalty would be arbitrary


class Batch(NamedTuple):
    """Encoded rows (b, d) and their outputs (b, k), both float32, with two weights of shape (b,).

    Scores count a row by `weights`, and fits by `fit_weights`.
    """

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    fit_weights: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(*(array[rows] for array in self))

    def chunks(self) -> Iterator["Batch"]:
        return map(self.take, row_chunks(len(self.x), 1))

    def squared_error(self, scores: np.ndarray) -> float:
        return float(np.average(np.sum((scores - self.y) ** 2, axis=1), weights=self.weights))


def row_chunks(n_rows: int, width: int) -> list[slice]:
    """Runs of rows whose encoding and features take at most 64 MB each, at the default size."""
    return chunk_slices(n_rows, min(2048, 2**23 // max(width, 1) + 1))


class RowEncoder(NamedTuple):
    """Encodes raw rows with their targets. Weights are divided by `mean_weight`."""

    columns: TableEncoder
    targets: Outputs
    mean_weight: float

    def encode(self, rows: RawRows) -> Batch:
        weights = self.targets.weights(rows.y, rows.weights) / self.mean_weight
        parts = self.columns.encode(rows.frame), self.targets.encode(rows.y), weights, weights
        return Batch(*(np.asarray(part, np.float32) for part in parts))

    def chunks(self, rows: RawRows) -> Iterator[Batch]:
        slices = row_chunks(len(rows.y), len(self.columns.owners))
        return (self.encode(rows.take(chunk)) for chunk in slices)


class Split(NamedTuple):
    """A bounded, shuffled sample. The particles never see its first `n_held` rows.

    Settings are chosen on `tuning`. Independent rows are left out of a fit one at a time, so it is
    then the `sample` itself. With `time` or `groups`, the held-out rows are left out together.
    `n_blank` counts the rows in which each encoded column has a gap or an unknown label.
    """

    sample: Batch
    tuning: Batch
    n_held: int
    design: Design
    people: People
    n_blank: np.ndarray

    @property
    def is_independent(self) -> bool:
        return self.tuning is self.sample

    @property
    def holds_enough(self) -> bool:
        """Whether the held-out rows are enough to judge by themselves."""
        return self.n_held >= _MIN_VALIDATION

    @property
    def held(self) -> Batch:
        return self.tuning.take(slice(self.n_held))

    @property
    def learning(self) -> Batch:
        return self.tuning.take(slice(self.n_held, None))

    @property
    def validation(self) -> Batch:
        """The rows that judge a readout: the held-out ones, and others where those are few."""
        return self.tuning.take(slice(max(self.n_held, _MIN_VALIDATION)))


def split_rows(rows: TrainingSet, encoder: RowEncoder, rng: np.random.Generator) -> Split:
    """Shuffle, bound and encode the sample of the `rows`, and hold some out."""
    raw, design = rows.sample, rows.design
    width = len(encoder.columns.owners) + encoder.targets.encode(raw.y[:1]).shape[1]
    size = min(len(raw.y), 30_000, 2**24 // width)  # the particles could not make use of more
    order = rng.choice(len(raw.y), size, replace=False)
    most_held = 2000  # enough to rank settings whose errors differ by a few percent
    n_held = int(min(0.25 * size, 100 + 0.14 * size, most_held))
    if not design.is_independent:
        # Rows from a few groups, or from one short period, say less than as many independent ones.
        is_held = design.take(order).hold_out(max(n_held, size // 6), rng)
        n_held = min(int(is_held.sum()), most_held)
        order = np.concatenate([order[is_held][:n_held], order[~is_held]])
    sample = encoder.encode(raw := raw.take(order))
    tuning = sample if design.is_independent else _as_new_rows(sample, n_held, encoder)
    n_blank = np.isnan(encoder.columns.encode(raw.frame, blank=np.nan)).sum(axis=0)
    return Split(sample, tuning, n_held, design.take(order), rows.people.take(order), n_blank)


def _as_new_rows(sample: Batch, n_held: int, encoder: RowEncoder) -> Batch:
    """The sample, with its held-out rows as a model of the others would meet them in `predict`."""
    x, y, weights, fit_weights = (array.copy() for array in sample)
    held, learning = slice(n_held), slice(n_held, None)
    if isinstance(encoder.targets, Standardised):
        ranges = Extrapolation.fit(x[learning], encoder.columns)
        y[held] -= ranges.with_trend(x[learning], y[learning], encoder.columns).shift(x[held])
    x[held] = x[held].clip(x[learning].min(axis=0), x[learning].max(axis=0))
    fit_weights[held] = 1e-6  # leaves them out of a fit, but keeps the formulas finite
    return Batch(x, y, weights, fit_weights)
