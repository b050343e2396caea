"""Copies of training rows, and distances to them. Columns hold floats or labels."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

_DISTINCT_SHARE = 0.9  # of the rows, for a column or a table to single rows out


def identifying_columns(
    training: pd.DataFrame, numbers: list[Hashable], keep: list[Hashable]
) -> list[list[Hashable]]:
    """The sets of columns in which to seek copies.

    Whole `numbers` that are all distinct could be record numbers, and drawing those again would
    hide a copy. So they are left out; and if rows then look alike, all columns are tried as well.
    """
    skipped = [name for name in numbers if name not in keep and _could_be_key(training[name])]
    rest = [name for name in training if name not in skipped]
    if not skipped or not rest:
        return [list(training)]
    is_enough = 1 - training[rest].duplicated().mean() > _DISTINCT_SHARE
    return [rest] if is_enough else [rest, list(training)]


def _could_be_key(column: pd.Series) -> bool:
    present = column.dropna()
    key_share = 0.9  # of record numbers are distinct, even if they were drawn with replacement
    is_distinct = present.nunique() > max(key_share * len(present), len(column) / 2)
    return bool(is_distinct and (present % 1 == 0).all())


def copies(rows: pd.DataFrame, training: pd.DataFrame, skip_own: bool = False) -> float:
    """The share of `rows` that equal a training row; with `skip_own`, other than themselves.

    Numbers are compared in float32, unless that would merge a column's values.
    """
    pooled = pd.concat([rows, training])
    for name, column in training.select_dtypes("floating").items():
        with np.errstate(over="ignore"):
            if column.astype(np.float32).nunique() >= _DISTINCT_SHARE * column.nunique():
                pooled[name] = pooled[name].astype(np.float32) + 0  # −0.0 is 0.0
    hashes = pd.util.hash_pandas_object(pooled, index=False).to_numpy()
    counts = pd.Series(hashes[len(rows) :]).value_counts()
    return float((counts.reindex(hashes[: len(rows)]) > int(skip_own)).mean())


def nearest(x: np.ndarray, among: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each row's nearest few of `among`, and their numbers."""
    search = NearestNeighbors(n_neighbors=min(count, len(among)), algorithm="brute").fit(among)
    distances, found = search.kneighbors(x)
    return distances.round(5), found  # finer differences are the search's rounding


class RowDistances:
    """Euclidean distances, with numbers standardised and two labels about one unit apart."""

    def __init__(self, training: pd.DataFrame) -> None:
        self.training = training[:200_000]  # the search for the nearest is by brute force
        parts = [self._encode_column(name, self.training) for name in training]
        self._owners = np.repeat(range(len(parts)), [part.shape[1] for part in parts])
        self.known = np.hstack(parts)
        self._distinct, self._places, self._counts = np.unique(
            self.known, axis=0, return_inverse=True, return_counts=True
        )

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        return np.hstack([self._encode_column(name, rows) for name in self.training])

    def scale(self, name: Hashable) -> float:
        column = self.training[name]
        return float(np.nan_to_num(column[np.isfinite(column)].std(ddof=0))) or 1.0

    def outside(self, name: Hashable) -> np.ndarray:
        """Which encoded columns come from other columns than this one."""
        return self._owners != list(self.training).index(name)

    def to_training(self, rows: pd.DataFrame, skip_own: bool = False) -> np.ndarray:
        return nearest(self.encode(rows), self.known, 1 + skip_own)[0][:, -1]

    def copy_ratios(self, x: np.ndarray) -> np.ndarray:
        """An encoded row's distance to the nearest distinct training row, over that to the next."""
        return _ratios(nearest(x, self._distinct, 2)[0])

    def own_copy_ratios(self, n: int) -> np.ndarray:
        """The same for the first `n` training rows, each against the others."""
        distances = nearest(self.known[:n], self._distinct, 3)[0]
        has_twin = self._counts[self._places.ravel()[:n]] > 1
        return np.where(has_twin, 0, _ratios(distances[:, min(1, len(self._distinct) - 1) :]))

    def share_nearer(
        self, rows: pd.DataFrame, held_out: pd.DataFrame, rng: np.random.Generator
    ) -> float:
        """The share of `rows` whose nearest real row is a training row, rescaled so chance is ½."""
        real = np.vstack([self.known, self.encode(held_out)])
        order = rng.permutation(len(real))  # so that ties fall at random
        found = order[nearest(self.encode(rows), real[order])[1][:, 0]]
        share, chance = np.mean(found < len(self.known)), len(self.known) / len(real)
        return float(np.interp(share, [0, chance, 1], [0, 0.5, 1]))

    def _encode_column(self, name: Hashable, rows: pd.DataFrame) -> np.ndarray:
        known, cells = self.training[name], rows[name]
        far = 100.0  # standard deviations; an infinity lies this far out
        if known.dtype.kind == "f":
            scaled = (cells - known[np.isfinite(known)].mean()) / self.scale(name)
            parts = [scaled.clip(-far, far).fillna(0), *[cells.isna()] * known.hasnans]
            return np.column_stack(parts).astype(float)
        levels = known.fillna("\x1f").value_counts().index
        # Labels of a column with an indicator each; the rest get random directions.
        max_indicators = 32
        width = min(len(levels), max_indicators)
        signs = np.random.default_rng(0).choice([-1, 1], (len(levels) - width, width)) / width**0.5
        table = np.vstack([np.eye(width), signs, np.zeros(width)]) / 2**0.5
        return table[levels.get_indexer(cells.fillna("\x1f"))]


def _ratios(distances: np.ndarray) -> np.ndarray:
    return distances[:, 0] / np.maximum(distances[:, -1], 1e-12)
