"""One encoder for each kind of column. Each is fitted once, saved, and applied to later rows.

A gap or an unknown label is encoded as NaN. No encoder keeps a value that few people share.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, notify
from fourierswarm.columns.labels import level_codes, level_counts
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.scaling import column_scaling, two_valued
from fourierswarm.data.privacy import FEWEST_PEOPLE, People, pooled_quantiles
from fourierswarm.estimators.encoding import cycles as cyclic
from fourierswarm.records import record

_SOFT_LIMIT = 5.0  # standard deviations, towards which outliers are squeezed
_ONE_HOT_LEVELS = 32  # beyond these, a hashed code is narrower than indicators


@record("number encoder")
@dataclass(frozen=True)
class NumberEncoder:
    """A number, date or duration by its size and by its rank; learning picks the better view.

    A column with `gaps` also gets an indicator of them. A constant one has no `scale`. Dates and
    times also get their place in each of their `cycles`.
    """

    spec: ColumnSpec
    gaps: bool
    centre: float = 0.0
    scale: float | None = None
    knots: tuple[float, ...] = ()
    ranks: tuple[float, ...] = ()
    cycles: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_scaling([self.centre, *self.knots, *self.ranks], self.scale)
        if len(self.knots) != len(self.ranks) or list(self.knots) != sorted(self.knots):
            raise ValueError("a column's quantiles are out of order, or do not match their ranks")

    @classmethod
    def fit(cls, spec: ColumnSpec, values: np.ndarray, people: People, ranked: bool) -> Self:
        gaps = bool(0 < np.isnan(values).sum() < len(values))
        people, values = people.take(np.isfinite(values)), values[np.isfinite(values)]
        if len(values) == 0 or not _varies_among_people(values, people):
            return cls(spec, gaps)
        if two_valued(values):  # as far apart as two categories
            low, high = values.min(), values.max()
            return cls(spec, gaps, low / 2 + high / 2, (high - low) / math.sqrt(2))
        some = slice(None, None, len(values) // 20_000 + 1)  # enough to place the quantiles
        (centre,), (scale,) = column_scaling(values[:, None], values[some, None])
        scale = float(f"{scale:.2g}")  # in a column of nearly all zeros, it is the greatest value
        sample = np.sort(values[some])
        encoder = cls(spec, gaps, centre, scale, cycles=cyclic.cycles_in(spec, sample))
        count = min(256, len(sample) // FEWEST_PEOPLE)  # so that their pools do not overlap
        knots = pooled_quantiles(values[some], count, people.take(some)) if ranked else sample[:0]
        if len(knots) < 3:
            return encoder
        ranks = (sample.searchsorted(knots) + sample.searchsorted(knots, "right")) / 2
        seen = np.interp(sample, knots, ranks)
        # The floor keeps a column of mostly ties from being blown up.
        ranks = (ranks - seen.mean()) / (max(seen.std(), 0.15 * np.ptp(seen)) or 1.0)
        return replace(encoder, knots=tuple(knots), ranks=tuple(ranks))

    @property
    def width(self) -> int:
        n_cyclic = sum(cyclic.WIDTHS[cycle] for cycle in self.cycles)
        return (self.scale is not None) + bool(self.knots) + n_cyclic + self.gaps

    @property
    def gain(self) -> float:
        """The factor on the size and on the rank, which together count as one column."""
        return 1 / math.sqrt(2) if self.knots else 1.0

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        values, views = self.spec.to_numbers(column, first_row), []
        if self.scale is not None:
            views.append(soft_clipped(values, self.centre, self.scale))
        if self.knots:
            ranks = np.interp(values, self.knots, self.ranks)
            views = [view * self.gain for view in (*views, ranks)]
        views += cyclic.encode(values, self.cycles)
        missing = np.isnan(values)
        return np.stack([np.where(missing, np.nan, v) for v in views] + [missing] * self.gaps, 1)


@record("vector encoder")
@dataclass(frozen=True)
class VectorEncoder:
    """An embedding. Its coordinates share one `scale`, which keeps the distances between rows."""

    spec: ColumnSpec
    gaps: bool
    centres: tuple[float, ...]
    scale: float

    def __post_init__(self) -> None:
        _check_scaling(self.centres, self.scale)
        if len(self.centres) != self.spec.width:
            raise ValueError("a column of vectors has the wrong number of centres")

    @classmethod
    def fit(cls, spec: ColumnSpec, values: np.ndarray) -> Self:
        known = np.ma.masked_invalid(values)
        # A long vector starts with the weight of eight number columns.
        scale = math.sqrt(known.var(axis=0).filled(0).sum() / min(spec.width, 8))
        gaps = bool(np.isnan(values).all(axis=1).any())
        return cls(spec, gaps, tuple(known.mean(axis=0).filled(0)), scale or 1.0)

    @property
    def width(self) -> int:
        return self.spec.width + self.gaps

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        values = self.spec.to_numbers(column, first_row)
        sizes = np.nan_to_num(soft_clipped(values, np.array(self.centres), self.scale))
        missing = np.isnan(values).all(axis=1)
        sizes[missing] = np.nan
        return np.column_stack([sizes] + [missing] * self.gaps)


@record("category encoder")
@dataclass(frozen=True)
class CategoryEncoder:
    """The common `levels` get an indicator each, and the rest a code of hashed signs.

    Either way, two levels lie about equally far apart. None is the missing level. One that was
    rare or never seen is blank, which the kernel sees as all zeros: midway between the others.
    """

    levels: list[str | None]

    @classmethod
    def fit(cls, column: pd.Series, people: People) -> Self:
        with collected() as notes:
            levels = level_counts([column]).index
        codes = level_codes(column, levels)
        shared = np.unique(codes[people.may_show(codes) & (codes >= 0)])
        if len(shared) == len(levels):  # or a note on spelling could quote a rare label
            notify(*notes)
        return cls(list(levels[shared[:4096]]) if len(levels) > 1 else [])  # bounds the cost

    @property
    def width(self) -> int:
        return self._table.shape[1]

    @property
    def is_hashed(self) -> bool:
        return len(self.levels) > _ONE_HOT_LEVELS

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        return self._table[level_codes(column, self.levels)]

    @cached_property
    def _table(self) -> np.ndarray:
        """A row for each level, and a last one for unknown levels."""
        own, rest = min(len(self.levels), _ONE_HOT_LEVELS), self.levels[_ONE_HOT_LEVELS:]
        hash_bits = 32  # two random codes of this length are nearly orthogonal
        table = np.zeros((len(self.levels) + 1, own + hash_bits * self.is_hashed))
        table[:own, :own], table[-1] = np.eye(own), np.nan
        for row, level in zip(table[own:], rest, strict=False):
            digest = hashlib.sha256(str(level).encode(errors="replace")).digest()
            bits = np.unpackbits(np.frombuffer(digest, np.uint8))[:hash_bits]
            row[own:] = (2.0 * bits - 1) / math.sqrt(hash_bits)
        return table


ColumnEncoder = NumberEncoder | VectorEncoder | CategoryEncoder


def soft_clipped(
    values: np.ndarray, centre: float | np.ndarray = 0.0, scale: float = 1.0
) -> np.ndarray:
    """Standardised numbers, with outliers squeezed."""
    with np.errstate(over="ignore"):
        sizes = np.clip((values - centre) / scale, -1e9, 1e9)
    return sizes / np.hypot(1, sizes / _SOFT_LIMIT)


def unclipped(views: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Standardised numbers, from the size `views` of columns with these `gains`."""
    sizes = views / gains
    return sizes / np.sqrt(np.maximum(1 - (sizes / _SOFT_LIMIT) ** 2, 1e-12))


def _check_scaling(values: Sequence[float], scale: float | None) -> None:
    if not np.isfinite(values).all() or (scale is not None and not scale > 0):
        raise ValueError("a column's centre or scale is impossible")


def _varies_among_people(values: np.ndarray, people: People) -> bool:
    """Whether enough people differ from the commonest value that a mean does not give them away."""
    codes, _ = pd.factorize(values)
    differs = codes != np.bincount(codes).argmax()
    return bool(people.may_show(differs)[differs].any())
