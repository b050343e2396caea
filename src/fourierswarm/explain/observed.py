"""One column on one side, as a reader sees it: weighted values, their shares and quantiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fourierswarm.data.alignment import Alignment
from fourierswarm.data.encoder import Column
from fourierswarm.detect.pooling import Pooled
from fourierswarm.stats.weights import effective_rows


@dataclass(frozen=True)
class Observed:
    """Labels, texts or numbers, and their weights. Dates are in seconds."""

    values: pd.Series
    weights: np.ndarray

    def __getitem__(self, kept: np.ndarray | pd.Series) -> "Observed":
        return Observed(self.values[np.asarray(kept)], self.weights[np.asarray(kept)])

    @property
    def size(self) -> float:
        return effective_rows(max(self.weights.sum(), 0), self.weights @ self.weights)

    def share(self, kept: np.ndarray | pd.Series) -> float:
        return float(self.weights[np.asarray(kept)].sum() / self.weights.sum())

    @cached_property
    def shares(self) -> pd.Series:
        """Of each value but the missing one, in the values' order."""
        return pd.Series(self.weights / self.weights.sum()).groupby(self.values.to_numpy()).sum()

    def quantiles(self, levels: list[float]) -> np.ndarray:
        order = np.argsort(self.values.to_numpy())
        cumulative = self.weights[order].cumsum() - self.weights[order] / 2
        rising = np.maximum.accumulate(cumulative) / self.weights.sum()  # weights can be negative
        return np.interp(levels, rising, self.values.to_numpy()[order])


def observed(alignment: Alignment, column: Column, pooled: Pooled) -> list[Observed]:
    """The column in a and in b. A vector is given by its length."""
    if column.use == "words":
        raw = pd.concat([frame[column.name] for frame in alignment.frames])
        values = raw.to_numpy(object)[pooled.order]
    else:
        numbers = alignment.read(column)[pooled.order]
        values = np.linalg.norm(numbers, axis=1) if numbers.shape[1] > 1 else numbers[:, 0]
        values = readable(column, values)
    series, weights = pd.Series(values, name=column.name), pooled.row_weights
    return [Observed(series[side], weights[side]) for side in (pooled.in_a, ~pooled.in_a)]


def readable(column: Column, numbers: np.ndarray) -> np.ndarray:
    """What a column read, as labels or as numbers in its own unit."""
    if column.use == "gaps" or column.spec.kind == "boolean":
        words = ["present"] if column.use == "gaps" else ["False", "True"]
        return np.array([*words, None], object)[np.nan_to_num(numbers, nan=-1).astype(int)]
    if column.is_category:
        labels = np.array([*column.levels, None, "(a rare label)"], object)
        return labels[np.nan_to_num(numbers, nan=-2).astype(int)]
    return numbers + float(column.spec.origin)
