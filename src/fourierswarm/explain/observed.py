"""One column on one side, as a reader sees it: weighted values, their shares and quantiles."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.data import text
from fourierswarm.data.encoder import Column
from fourierswarm.data.privacy import RARE_LABEL, People
from fourierswarm.stats.weights import effective_rows


@dataclass(frozen=True)
class Observed:
    """What `readable` gives, with its rows' weights, and their `people` if any have several."""

    values: pd.Series
    weights: np.ndarray
    people: People | None = None

    def __getitem__(self, kept: np.ndarray | pd.Series) -> "Observed":
        kept = np.asarray(kept)
        return Observed(
            self.values[kept], self.weights[kept], self.people and self.people.take(kept)
        )

    @property
    def shown_numbers(self) -> pd.Index:
        """The values that enough people share to be named."""
        return pd.Index(self.values[(self.people or People()).may_show(self.values)].unique())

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


def readable(
    column: Column,
    cells: pd.Series,
    people: People,
    known: Collection[str] = (),
    numbers: np.ndarray | None = None,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """A column as it may be shown: labels, texts' summaries, or numbers in their own unit.

    Dates are in seconds, and a vector is given by its length. A label or a word is withheld unless
    enough of these `people` share it, or it is `known` to be common. `numbers` saves reading the
    cells again, and `rng` goes to `text.summaries`.
    """
    if column.use == "words":
        return text.summaries(cells, people, known, rng)
    numbers = column.read(cells) if numbers is None else numbers
    numbers = np.linalg.norm(numbers, axis=1) if numbers.shape[1] > 1 else numbers[:, 0]
    if column.use == "gaps" or column.spec.kind == "boolean":
        words = ["present"] if column.use == "gaps" else ["False", "True"]
        return np.array([*words, None], object)[np.nan_to_num(numbers, nan=-1).astype(int)]
    if not column.is_category:
        return numbers + float(column.spec.origin)
    labels = np.array([*column.levels, None], object)[np.nan_to_num(numbers, nan=-1).astype(int)]
    if (is_new := numbers < 0).any():
        labels[is_new] = as_labels(cells[is_new]).str[:200]
    is_shown = pd.isna(labels) | people.may_show(labels) | pd.Index(labels).isin(known)
    return np.where(is_shown, labels, RARE_LABEL)


def observed_cells(column: Column, cells: pd.Series) -> Observed:
    """Raw cells, each of another person."""
    values = pd.Series(readable(column, cells, People()), name=column.name)
    return Observed(values, np.ones(len(cells)))


def drawable(column: Column, values: pd.Series) -> pd.Series:
    """What `readable` gave, as a plot takes it."""
    if column.use == "words":
        return text.lengths(values)
    if column.use == "values" and column.spec.kind == "date":
        return pd.Series(values.to_numpy().astype("datetime64[s]"), name=values.name)
    return values
