"""The training rows: encoded only when asked for, and split into learning and held-out ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.data.schema import Schema
from fourierswarm.estimators.outputs import Outputs

_CHUNK_CELLS, _CHUNK_ROWS = 2**23, 2048
_MAX_LEARNING_ROWS, _MAX_LEARNING_CELLS = 30_000, 2**24
_MIN_CHECKS, _MAX_HELD = 15, 2000


class Batch(NamedTuple):
    """Encoded rows (b, d) and their targets (b, m), both float32, with weights (b,)."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(*(array[rows] for array in self))

    def chunks(self) -> Iterator["Batch"]:
        return map(self.take, pieces(len(self.x), 1))


def pieces(n_rows: int, width: int) -> list[slice]:
    """Runs of rows whose encoding and features take little memory."""
    size = min(_CHUNK_ROWS, _CHUNK_CELLS // max(width, 1) + 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


@dataclass(frozen=True)
class Rows:
    """The `kept` rows of a raw table, with every row's targets and weight."""

    frame: pd.DataFrame
    kept: np.ndarray
    schema: Schema
    targets: Outputs
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Batch:
        parts = self.schema.encode(self.frame.iloc[rows]), self.targets.at(rows), self.weights[rows]
        return Batch(*(np.asarray(part, np.float32) for part in parts))

    def chunks(self, report: Callable[[float], None]) -> Iterator[Batch]:
        for rows in pieces(len(self.kept), len(self.schema.owners)):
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
    def checks(self) -> Batch:
        """The rows that judge a readout: the held-out ones, and others where those are few."""
        return self.sample.take(slice(max(self.n_held, _MIN_CHECKS)))


def split(rows: Rows, rng: np.random.Generator) -> Split:
    n, width = len(rows.kept), len(rows.schema.owners) + rows.targets.at(rows.kept[:1]).shape[1]
    size = min(n, _MAX_LEARNING_ROWS, _MAX_LEARNING_CELLS // width)
    sample = rows.take(rng.choice(rows.kept, size, replace=False))
    return Split(sample, int(min(0.25 * size, 100 + 0.14 * size, _MAX_HELD)))
