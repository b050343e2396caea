"""The training rows: encoded only when asked for, and split into learning and held-out ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.estimators.encoder import TableEncoder
from fourierswarm.estimators.outputs import Outputs

_CHUNK_ROWS = 2048  # their features take 64 MB at the default size
_CHUNK_CELLS = 2**23  # and a very wide table's encoding no more
_MAX_LEARNING_ROWS = 30_000  # the particles' steps could not make use of more
_MAX_LEARNING_CELLS = 2**24  # 64 MB in float32
_MIN_VALIDATION = 15  # on fewer rows, the choice of a penalty would be arbitrary
_MAX_HELD = 2000  # enough to rank settings whose errors differ by a few percent


class Batch(NamedTuple):
    """Encoded rows (b, d) and their targets (b, m), both float32, with weights (b,)."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(*(array[rows] for array in self))

    def chunks(self) -> Iterator["Batch"]:
        return map(self.take, row_chunks(len(self.x), 1))


def row_chunks(n_rows: int, width: int) -> list[slice]:
    """Runs of rows whose encoding and features take little memory."""
    return chunk_slices(n_rows, min(_CHUNK_ROWS, _CHUNK_CELLS // max(width, 1) + 1))


@dataclass(frozen=True)
class Rows:
    """The `kept` rows of a raw table, with every row's targets and weight."""

    frame: pd.DataFrame
    kept: np.ndarray
    encoder: TableEncoder
    targets: Outputs
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Batch:
        parts = (
            self.encoder.encode(self.frame.iloc[rows]),
            self.targets.at(rows),
            self.weights[rows],
        )
        return Batch(*(np.asarray(part, np.float32) for part in parts))

    def chunks(self, report: Callable[[float], None]) -> Iterator[Batch]:
        for rows in row_chunks(len(self.kept), len(self.encoder.owners)):
            report(rows.start / len(self.kept))
            yield self.take(self.kept[rows])


class Split(NamedTuple):
    """A bounded, shuffled sample. The particles never see its first `n_held` rows."""

    sample: Batch
    n_held: int

    @property
    def held(self) -> Batch:
        return self.sample.take(slice(self.n_held))

    @property
    def learning(self) -> Batch:
        return self.sample.take(slice(self.n_held, None))

    @property
    def validation(self) -> Batch:
        """The rows that judge a readout: the held-out ones, and others where those are few."""
        return self.sample.take(slice(max(self.n_held, _MIN_VALIDATION)))


def split(rows: Rows, rng: np.random.Generator) -> Split:
    n, width = len(rows.kept), len(rows.encoder.owners) + rows.targets.at(rows.kept[:1]).shape[1]
    size = min(n, _MAX_LEARNING_ROWS, _MAX_LEARNING_CELLS // width)
    sample = rows.take(rng.choice(rows.kept, size, replace=False))
    return Split(sample, int(min(0.25 * size, 100 + 0.14 * size, _MAX_HELD)))
