"""A column's values, with nothing left of those that too few people share.

Every later step learns from these, so neither the rows nor the model file can hold the others.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from fourierswarm.columns.integer_dates import find_pattern
from fourierswarm.data.dependence.view import View
from fourierswarm.data.privacy import People
from fourierswarm.generators.tables.encoding.codec import MADE_UP
from fourierswarm.generators.tables.encoding.quantiser import Quantiser

POOL = "other"  # the label of all the rare ones, where they are not made up


class Protection(NamedTuple):
    """Withholds what under `fewest` of the `people` share. With 0, it withholds nothing."""

    people: People
    fewest: int

    @classmethod
    def of(cls, view: View, fewest: int) -> "Protection":
        found = People.find(view) if fewest else People()
        # A key such as 202401 marks a month and nobody; and a lone column's repeats are no copies.
        names = [
            name
            for name in found.columns
            if view.is_label(name) or not find_pattern(view.values(name))
        ]
        copies = found.units[len(found.columns) :] if len(view.names) > 1 else []
        units = [found.units[found.columns.index(name)] for name in names]
        return cls(People(units + copies, names), fewest)

    def take(self, rows: np.ndarray) -> "Protection":
        return Protection(self.people.take(rows), self.fewest)

    def is_shared(self, values: np.ndarray) -> np.ndarray:
        return self.people.sharing(values) >= self.fewest

    def labels(self, labels: np.ndarray, is_text: bool) -> np.ndarray:
        """Rare labels become `MADE_UP` if they are like names, and otherwise the `POOL`.

        If even that would be rare, or they are no text, they become those of random rows.
        """
        is_rare = ~self.is_shared(labels) & pd.notna(labels)
        if not is_rare.any():
            return labels
        pooled, common = labels.copy(), labels[~is_rare & pd.notna(labels)]
        n_people, n_labels = self.people.sharing(is_rare)[is_rare][0], len(set(labels[is_rare]))
        if len(common) and (n_people < self.fewest or not is_text):
            pooled[is_rare] = np.random.default_rng(0).choice(common, is_rare.sum())
        else:
            pooled[is_rare] = MADE_UP if n_labels >= max(10, n_people / 3) else POOL
        return pooled

    def numbers(self, numbers: np.ndarray) -> np.ndarray:
        """The tails are top-coded, and a number that could single someone out gives way."""
        if self.fewest < 2 or np.isnan(numbers).all():
            return numbers
        (finite,) = np.nonzero(np.isfinite(numbers))
        is_kept = np.isnan(numbers) | (np.isinf(numbers) & self.is_shared(numbers))
        grid, own = Quantiser.fit(numbers), self.take(finite)
        raw = grid.to_positions(numbers)
        if not (ends := own._ends(raw[finite])):
            return np.where(is_kept, numbers, np.nan)
        values, first, counts = np.unique(raw[finite], return_index=True, return_counts=True)
        is_shared, is_inside = own.is_shared(raw[finite])[first], values == values.clip(*ends)
        # So few values could become levels, and one of those tells that somebody has it.
        is_scale = is_inside.sum() <= min(20, len(finite) / 3) and is_shared.any()
        is_exact = is_scale | _are_sparse(values) | (counts >= self.fewest)
        exact, shared = values[is_inside & is_exact & ~is_shared], values[is_shared]

        positions = raw.clip(*ends)
        (rows,) = np.nonzero(np.isin(positions, exact) & ~is_kept)
        rows = rows[np.argsort(positions[rows], kind="stable")]
        before = positions[rows]
        if len(exact) >= self.fewest and not is_scale:
            positions[rows] = _microaggregated(before, self.fewest)
            # One that would pass several common numbers joins the nearest instead.
            is_far = np.abs(shared.searchsorted(positions[rows]) - shared.searchsorted(before)) > 1
            rows, before = rows[is_far], before[is_far]
        others = values[is_inside & (is_shared if is_shared.any() else ~is_exact)]
        positions[rows] = _nearest(others, before) if len(others) else values.mean()
        return np.where(is_kept, numbers, grid.to_numbers(positions))

    def _ends(self, positions: np.ndarray) -> tuple[float, float] | None:
        """The least and the greatest position that enough people reach, if there are enough."""
        ends, rising = [], np.argsort(positions, kind="stable")
        for order in (rising, rising[::-1]):
            units = [order, *(own[order] for own in self.people.units)]
            firsts = [np.flatnonzero(~pd.Index(own).duplicated()) for own in units]
            if min(map(len, firsts)) < self.fewest:
                return None
            ends.append(positions[order[max(own[self.fewest - 1] for own in firsts)]])
        return min(ends), max(ends)


def _are_sparse(values: np.ndarray) -> np.ndarray:
    """Whether, near each distinct value, under a quarter of the possible ones are taken.

    Elsewhere a rare value is coarse, as an age or a month is, and singles nobody out.
    """
    if len(values) < 5:
        return np.ones(len(values), bool)
    spans = np.pad(values[4:] / 16 - values[:-4] / 16, 2, "edge")
    return maximum_filter1d(spans, 9) > np.diff(values / 2).min() * 2


def _nearest(choices: np.ndarray, values: np.ndarray) -> np.ndarray:
    return choices[np.searchsorted(choices[1:] / 2 + choices[:-1] / 2, values)]


def _microaggregated(ordered: np.ndarray, size: int) -> np.ndarray:
    """Sorted numbers in groups of at least `size` distinct ones, each spread evenly about its mean.

    The groups part at the widest gaps, and a spread stays inside its group, so clusters stay apart.
    """
    values, rank = np.unique(ordered, return_inverse=True)
    gaps = np.diff(values, prepend=values[0])
    gaps[:size], gaps[max(len(gaps) - size + 1, 0) :] = 0, 0
    widths = np.lexsort((np.random.default_rng(0).random(len(gaps)), gaps)).argsort()  # no ties
    groups = np.cumsum((gaps > 0) & (widths == maximum_filter1d(widths, 2 * size - 1)))
    means = np.bincount(groups, values / np.bincount(groups)[groups])
    # A spread ends between a group's two outermost numbers, or before them.
    middles, lasts = values[1:] / 2 + values[:-1] / 2, np.bincount(groups).cumsum() - 2
    reaches = np.minimum(means - middles[np.append(0, lasts[:-1] + 2)], middles[lasts] - means)
    own = groups[rank]
    shares = (np.arange(len(own)) - own.searchsorted(own) + 0.5) / np.bincount(own)[own]
    return means[own] + reaches[own] * (2 * shares - 1)
