"""Encoded rows, and their split into learning and held-out ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.encoding.outputs import Outputs, Standardised
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.rows.holdout import hold_out_together
from fourierswarm.estimators.rows.source import RawRows

_CHUNK_ROWS = 2048  # their features take 64 MB at the default size
_CHUNK_CELLS = 2**23  # and a very wide table's encoding no more
_MAX_LEARNING_ROWS = 30_000  # the particles' steps could not make use of more
_MAX_LEARNING_CELLS = 2**24  # 64 MB in float32
_MIN_VALIDATION = 15  # on fewer rows, the choice of a penalty would be arbitrary
_MAX_HELD = 2000  # enough to rank settings whose errors differ by a few percent
_NEGLIGIBLE = 1e-6  # a weight that leaves a row out of a fit, but keeps the formulas finite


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
    """Runs of rows whose encoding and features take little memory."""
    return chunk_slices(n_rows, min(_CHUNK_ROWS, _CHUNK_CELLS // max(width, 1) + 1))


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
    """

    sample: Batch
    tuning: Batch
    n_held: int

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


def split_rows(rows: RawRows, encoder: RowEncoder, rng: np.random.Generator) -> Split:
    """Shuffle, bound and encode the `rows`, and hold some out."""
    width = len(encoder.columns.owners) + encoder.targets.encode(rows.y[:1]).shape[1]
    size = min(len(rows.y), _MAX_LEARNING_ROWS, _MAX_LEARNING_CELLS // width)
    rows = rows.take(rng.choice(len(rows.y), size, replace=False))
    n_held = int(min(0.25 * size, 100 + 0.14 * size, _MAX_HELD))
    sample = encoder.encode(rows)
    if rows.time is None and rows.groups is None:
        return Split(sample, sample, n_held)
    # Rows from a few groups, or from one short period, say less than as many independent ones.
    is_held = hold_out_together(rows, max(n_held, size // 6), rng)
    held, learning = np.flatnonzero(is_held)[:_MAX_HELD], np.flatnonzero(~is_held)
    sample = sample.take(np.concatenate([held, learning]))
    return Split(sample, _as_new_rows(sample, len(held), encoder), len(held))


def _as_new_rows(sample: Batch, n_held: int, encoder: RowEncoder) -> Batch:
    """The sample, with its held-out rows as a model of the others would meet them in `predict`."""
    x, y, weights, fit_weights = (array.copy() for array in sample)
    held, learning = slice(n_held), slice(n_held, None)
    if isinstance(encoder.targets, Standardised):
        trend = Extrapolation.fit(x[learning], encoder.columns).with_trend(x[learning], y[learning])
        y[held] -= trend.shift(x[held])
    x[held] = x[held].clip(x[learning].min(axis=0), x[learning].max(axis=0))
    fit_weights[held] = _NEGLIGIBLE
    return Batch(x, y, weights, fit_weights)
