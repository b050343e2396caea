"""The one rule of privacy: a value that fewer than five people share does not leave the table."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.data.dependence.copies import find_copies
from fourierswarm.data.dependence.units import as_units, find_unit_columns
from fourierswarm.data.dependence.view import View

FEWEST_PEOPLE = 5
RARE_LABEL = "(a rare label)"  # is shown in place of one that the rule withholds


@dataclass(frozen=True)
class People:
    """Who each row is about. With no `units`, every row is another person.

    Attributes
    ----------
    units : list of arrays
        Each row's unit, by each column that names units and by copies. Any of these could be the
        people, so a value counts as shared by the fewest that it has in any.
    columns : list
        The columns that name units.
    """

    units: list[np.ndarray] = field(default_factory=list)
    columns: list[Hashable] = field(default_factory=list)

    @classmethod
    def find(cls, view: View) -> Self:
        columns, copies = find_unit_columns(view), find_copies(view)
        units = [column.units for column in columns] + ([] if copies is None else [copies])
        return cls(units, [column.name for column in columns])

    @classmethod
    def named_by(cls, frame: pd.DataFrame, columns: list[Hashable]) -> Self:
        """For more rows of a table whose `columns` were found before."""
        present = [name for name in columns if name in frame]
        return cls([as_units(as_labels(frame[name])) for name in present], present)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)([units[rows] for units in self.units], self.columns)

    def sharing(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """For each row, how many people have its value. A gap counts as a value."""
        codes, _ = pd.factorize(values, use_na_sentinel=False)
        counts = np.bincount(codes)
        for units in self.units:
            pairs = pd.unique(units * len(counts) + codes)
            counts = np.minimum(counts, np.bincount(pairs % len(counts)))
        return counts[codes]

    def may_show(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """For each row, whether enough people share its value."""
        return self.sharing(values) >= FEWEST_PEOPLE


def rounded_by_spread(numbers: np.ndarray) -> np.ndarray:
    """The numbers, rounded to about a hundredth of their range."""
    spread = np.ptp(numbers)
    return numbers.round(2 - int(np.ceil(np.log10(spread)))) if 0 < spread < np.inf else numbers


def pooled_quantiles(numbers: np.ndarray, count: int, people: People | None = None) -> np.ndarray:
    """Up to `count` rising quantiles, from the least to the greatest, that are nobody's own number.

    One that too few people share gives way to the mean of the five nearest distinct numbers.
    """
    distinct, first, counts = np.unique(numbers, return_index=True, return_counts=True)
    places = counts.cumsum().searchsorted(np.linspace(1, len(numbers), count))
    width = min(FEWEST_PEOPLE, len(distinct))
    starts = (places - width // 2).clip(0, len(distinct) - width)
    means = np.sum(distinct[starts[:, None] + np.arange(width)] / width, axis=1)
    is_shared = (people or People()).may_show(numbers)[first[places]]
    return np.unique(np.where(is_shared, distinct[places], means))


def shared_knots(numbers: np.ndarray, people: People, count: int) -> np.ndarray:
    """Pooled quantiles of the rows, and of the distinct values, which resolve a column of ties."""
    distinct, firsts = np.unique(numbers, return_index=True)
    shared = distinct[people.may_show(numbers)[firsts]]
    # Pooled quantiles that overlapped much could be solved for the numbers in them.
    knots = [
        pooled_quantiles(numbers, min(count, len(numbers) // FEWEST_PEOPLE + 1), people),
        pooled_quantiles(distinct, min(count, len(distinct) // (2 * FEWEST_PEOPLE))),
        shared[:: len(shared) // count + 1],
    ]
    return np.unique(np.concatenate(knots).astype(numbers.dtype))
