"""Encodes more rows as a sample of them was encoded."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import level_codes
from fourierswarm.data.encode import Encoded
from fourierswarm.data.kinds import numbers_in

_KNOTS, _MAX_LABELS = 2048, 10_000
_UNSEEN = -3  # a code that no indicator stands for


class Recoder:
    """Small enough to send to a worker: it keeps each column's curve, and not the sample.

    A number between two of the sample's gets a value between theirs, and one beyond them gets the
    last one's.
    """

    def __init__(self, columns: Mapping[Hashable, pd.Series], encoded: Encoded) -> None:
        self.blank, self.names = encoded.of_cells(encoded.cells[:0].copy()), list(columns)
        self.numbers: dict[Hashable, tuple[np.ndarray, np.ndarray, float]] = {}
        self.labels: dict[Hashable, tuple[list[str | None], np.ndarray]] = {}
        for (name, column), cells in zip(columns.items(), encoded.cells.T, strict=True):
            if pd.api.types.is_numeric_dtype(column):
                self.numbers[name] = _curve(column.to_numpy(np.float64), cells)
            else:
                places, levels = pd.factorize(column, use_na_sentinel=False)
                common = np.argsort(-np.bincount(places), kind="stable")[:_MAX_LABELS]
                codes = cells[np.unique(places, return_index=True)[1][common]]
                known = [None if pd.isna(level) else level for level in levels[common]]
                self.labels[name] = known, np.append(codes, _UNSEEN)

    def __call__(self, frame: pd.DataFrame, first_row: int = 0) -> Encoded:
        cells = np.empty((len(frame), len(self.names)), np.float32)
        for out, name in zip(cells.T, self.names, strict=True):
            if name in self.labels:
                labels, codes = self.labels[name]
                out[:] = codes[level_codes(frame[name], labels)]
            else:
                knots, heights, gap = self.numbers[name]
                values = numbers_in(frame[name], first_row)
                out[:] = np.where(np.isnan(values), gap, np.interp(values, knots, heights))
        return self.blank.of_cells(cells)


def _curve(values: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Knots, their encoded heights, and what a missing cell becomes."""
    gap = np.nan if np.isnan(values).any() else 0.0
    (finite,) = np.nonzero(np.isfinite(values))
    if not len(finite):
        return np.zeros(1), np.zeros(1), gap
    order = finite[np.argsort(values[finite])]
    some = order[np.linspace(0, len(order) - 1, _KNOTS).astype(int)]
    knots, firsts = np.unique(values[some], return_index=True)
    return knots, cells[some][firsts].astype(np.float64), gap
