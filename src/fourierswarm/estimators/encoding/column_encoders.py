"""One encoder for each kind of column. Each is fitted once, saved, and applied to later rows."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fourierswarm import _compat
from fourierswarm.columns.labels import level_codes
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.scaling import column_scaling, two_valued
from fourierswarm.estimators.encoding import cycles as cyclic

_SAMPLE_ROWS = 20_000  # enough to place the quantiles
_KNOTS = 256  # quantiles, between which a rank is interpolated
_MIN_RANK_SPREAD = 0.15  # of the ranks' range, so that a column of mostly ties is not blown up
_SOFT_LIMIT = 5.0  # standard deviations, towards which outliers are squeezed
_VECTOR_VARIANCE = 8  # a long vector starts with the weight of this many number columns
_ONE_HOT_LEVELS = 32  # beyond these, a hashed code is narrower than indicators
_HASH_BITS = 32  # two random codes of this length are nearly orthogonal
_MAX_LEVELS = 4096  # rarer levels have too few rows to learn from


@dataclass(frozen=True)
class NumberEncoder:
    """A number, date or duration by its size and by its rank; learning picks the better view.

    A column with `gaps` also gets an indicator of them. A constant one has no `scale`. Dates and
    times also get their place in each of their `cycles`.
    """

    spec: ColumnSpec | None  # None in models of format 1, which knew numbers and durations alike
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
    def fit(cls, spec: ColumnSpec, values: np.ndarray, ranked: bool) -> Self:
        gaps = bool(0 < np.isnan(values).sum() < len(values))
        values = values[np.isfinite(values)]
        if len(values) == 0 or values.min() == values.max():
            return cls(spec, gaps)
        low, high, sample = values.min(), values.max(), values[:: len(values) // _SAMPLE_ROWS + 1]
        if two_valued(values):  # as far apart as two categories
            return cls(spec, gaps, low / 2 + high / 2, (high - low) / math.sqrt(2))
        (centre,), (scale,) = column_scaling(values[:, None], sample[:, None])
        sample = np.sort(sample)
        knots = np.unique(sample[np.linspace(0, len(sample) - 1, _KNOTS).astype(int)])
        encoder = cls(spec, gaps, centre, scale, cycles=cyclic.cycles_in(spec, sample))
        if not ranked or len(knots) < 3:
            return encoder
        ranks = (sample.searchsorted(knots) + sample.searchsorted(knots, "right")) / 2
        seen = np.interp(sample, knots, ranks)
        ranks = (ranks - seen.mean()) / max(seen.std(), _MIN_RANK_SPREAD * np.ptp(seen))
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
        spec = self.spec or ColumnSpec("duration" if column.dtype.kind == "m" else "number")
        values, views = spec.to_numbers(column, first_row), []
        if self.scale is not None:
            views.append(_soft_clipped(values, self.centre, self.scale))
        if self.knots:
            ranks = np.interp(values, self.knots, self.ranks)
            views = [view * self.gain for view in (*views, ranks)]
        views += cyclic.encode(values, self.cycles)
        missing = np.isnan(values)
        return np.stack([np.where(missing, 0, view) for view in views] + [missing] * self.gaps, 1)

    def __setstate__(self, fields: Mapping[str, Any]) -> None:
        vars(self).update(vars(restored(fields)))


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
        scale = math.sqrt(known.var(axis=0).filled(0).sum() / min(spec.width, _VECTOR_VARIANCE))
        gaps = bool(np.isnan(values).all(axis=1).any())
        return cls(spec, gaps, tuple(known.mean(axis=0).filled(0)), scale or 1.0)

    @property
    def width(self) -> int:
        return self.spec.width + self.gaps

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        values = self.spec.to_numbers(column, first_row)
        sizes = np.nan_to_num(_soft_clipped(values, np.array(self.centres), self.scale))
        return np.column_stack([sizes] + [np.isnan(values).all(axis=1)] * self.gaps)


@dataclass(frozen=True)
class CategoryEncoder:
    """The common `levels` get an indicator each, and the rest a code of hashed signs.

    Either way, two levels lie about equally far apart. None is the missing level, and one that
    was never seen is all zeros: midway between the others.
    """

    levels: list[str | None]

    @classmethod
    def fit(cls, counts: pd.Series) -> Self:
        return cls(list(counts.index[: np.clip((counts > 1).sum(), _ONE_HOT_LEVELS, _MAX_LEVELS)]))

    @property
    def width(self) -> int:
        return self._table.shape[1] if len(self.levels) > 1 else 0

    @property
    def is_hashed(self) -> bool:
        return len(self.levels) > _ONE_HOT_LEVELS

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        return self._table[level_codes(column, self.levels)]

    @cached_property
    def _table(self) -> np.ndarray:
        """A row for each level, and a last one for unknown levels."""
        own, rest = min(len(self.levels), _ONE_HOT_LEVELS), self.levels[_ONE_HOT_LEVELS:]
        table = np.zeros((len(self.levels) + 1, own + _HASH_BITS * self.is_hashed))
        table[:own, :own] = np.eye(own)
        for row, level in zip(table[own:], rest, strict=False):
            digest = hashlib.sha256(str(level).encode(errors="replace")).digest()
            bits = np.unpackbits(np.frombuffer(digest, np.uint8))[:_HASH_BITS]
            row[own:] = (2.0 * bits - 1) / math.sqrt(_HASH_BITS)
        return table


ColumnEncoder = NumberEncoder | VectorEncoder | CategoryEncoder


def restored(saved: Mapping[str, Any]) -> ColumnEncoder:
    """The encoder that ``dataclasses.asdict`` or a pickle, of any release, described."""
    if "levels" in saved:
        return CategoryEncoder(**saved)
    fields = _compat.number_encoder_fields(saved)
    if isinstance(fields["spec"], dict):
        fields["spec"] = ColumnSpec(**fields["spec"])
    return (VectorEncoder if "centres" in fields else NumberEncoder)(**fields)


def unclipped(views: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Standardised numbers, from the size `views` of columns with these `gains`."""
    sizes = views / gains
    return sizes / np.sqrt(np.maximum(1 - (sizes / _SOFT_LIMIT) ** 2, 1e-12))


def _check_scaling(values: Sequence[float], scale: float | None) -> None:
    if not np.isfinite(values).all() or (scale is not None and not scale > 0):
        raise ValueError("a column's centre or scale is impossible")


def _soft_clipped(values: np.ndarray, centre: float | np.ndarray, scale: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        sizes = np.clip((values - centre) / scale, -1e9, 1e9)
    return sizes / np.hypot(1, sizes / _SOFT_LIMIT)
