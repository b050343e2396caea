"""What a table's columns were in training, so that later rows become the same numbers."""

import hashlib
import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.core.scaling import column_scaling, two_valued
from fourierswarm.data.cells import ALWAYS_MISSING
from fourierswarm.data.kinds import always_differs, as_numbers, as_text, named_as_id, numbers_in
from fourierswarm.data.rulers import as_dates, date_format
from fourierswarm.data.together import folded, same_names, spelled_like, typed_together

_SAMPLE_ROWS = 20_000
_KNOTS = 256
_MAX_RANKED = 256  # columns; in wider tables, a second view of each costs more than it gives
_REACH = 5.0  # standard deviations, towards which outliers are squeezed
_OWN_LEVELS, _MAX_LEVELS, _CODE_BITS = 32, 4096, 32


@dataclass(frozen=True)
class Numbers:
    """A number is seen by its size and by its rank, and learning picks the better view.

    A column with `gaps` also gets an indicator of them. A constant one has no `scale`.
    """

    centre: float
    scale: float | None
    knots: list[float]
    ranks: list[float]
    gaps: bool
    dates: str | None  # the format in which text is read, if it holds dates

    @classmethod
    def of(cls, column: pd.Series, ranked: bool, dates: str | None) -> "Numbers":
        values = column.to_numpy(np.float64)
        gaps = 0 < np.isnan(values).sum() < len(values)
        values = values[np.isfinite(values)]
        if len(values) == 0 or values.min() == values.max():
            return cls(0.0, None, [], [], bool(gaps), dates)
        low, high, sample = values.min(), values.max(), values[:: len(values) // _SAMPLE_ROWS + 1]
        if two_valued(values):  # as far apart as two categories
            return cls(low / 2 + high / 2, (high - low) / math.sqrt(2), [], [], bool(gaps), dates)
        (centre,), (scale,) = column_scaling(values[:, None], sample[:, None])
        sample = np.sort(sample)
        knots = np.unique(sample[np.linspace(0, len(sample) - 1, _KNOTS).astype(int)])
        if not ranked or len(knots) < 3:
            return cls(centre, scale, [], [], bool(gaps), dates)
        ranks = (sample.searchsorted(knots) + sample.searchsorted(knots, "right")) / 2
        seen = np.interp(sample, knots, ranks)
        ranks = (ranks - seen.mean()) / max(seen.std(), 0.15 * np.ptp(seen))
        return cls(centre, scale, knots.tolist(), ranks.tolist(), bool(gaps), dates)

    @property
    def width(self) -> int:
        return (self.scale is not None) + bool(self.knots) + self.gaps

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        values, views = numbers_in(column, first_row, self.dates), []
        if self.scale is not None:
            with np.errstate(over="ignore"):
                sizes = np.clip((values - self.centre) / self.scale, -1e9, 1e9)
            views.append(sizes / np.hypot(1, sizes / _REACH))
        if self.knots:
            views = [view / math.sqrt(2) for view in (*views, np.interp(values, *self._curve))]
        missing = np.isnan(values)
        return np.stack([np.where(missing, 0, view) for view in views] + [missing] * self.gaps, 1)

    @cached_property
    def _curve(self) -> np.ndarray:
        return np.array([self.knots, self.ranks])


@dataclass(frozen=True)
class Labels:
    """The common `levels` get an indicator each, and the rest a code of hashed signs.

    Either way, two levels lie about equally far apart. None is the missing level, and one that
    was never seen is all zeros: midway between the others.
    """

    levels: list[str | None]

    @classmethod
    def of(cls, column: pd.Series) -> "Labels":
        counts = column.value_counts(dropna=False, sort=False).sort_values(
            ascending=False, kind="stable"
        )
        kept = counts.index[: np.clip((counts > 1).sum(), _OWN_LEVELS, _MAX_LEVELS)]
        return cls([None if pd.isna(level) else level for level in kept])

    @property
    def width(self) -> int:
        return self._table.shape[1] if len(self.levels) > 1 else 0

    def encode(self, column: pd.Series, first_row: int) -> np.ndarray:
        return self._table[self.places(column)]

    def places(self, column: pd.Series) -> np.ndarray:
        """Each cell's place among the levels, however it is spelled; −1 if it has none."""
        is_mixed = column.dtype == object and pd.api.types.infer_dtype(column) == "mixed"
        places, values = pd.factorize(as_text(column) if is_mixed else column)  # lists have no hash
        distinct = pd.Series(np.asarray(values))
        if as_numbers(distinct) is not None:
            distinct = spelled_like(distinct, pd.Series(self.levels, dtype=object).dropna())
        found = [self._places.get(v, self._places.get(folded(v), -1)) for v in as_text(distinct)]
        return np.array([*found, self._places.get(None, -1)])[places]

    @cached_property
    def _places(self) -> dict[str | None, int]:
        exact = {level: place for place, level in enumerate(self.levels)}
        gaps = dict.fromkeys(ALWAYS_MISSING, exact.get(None, -1))
        return gaps | {folded(level): place for level, place in exact.items() if level} | exact

    @cached_property
    def _table(self) -> np.ndarray:
        own, rest = min(len(self.levels), _OWN_LEVELS), self.levels[_OWN_LEVELS:]
        table = np.zeros((len(self.levels) + 1, own + _CODE_BITS * bool(rest)))
        table[:own, :own] = np.eye(own)
        for row, level in zip(table[own:], rest, strict=False):
            digest = hashlib.sha256(str(level).encode(errors="replace")).digest()
            bits = np.unpackbits(np.frombuffer(digest, np.uint8))[:_CODE_BITS]
            row[own:] = (2.0 * bits - 1) / math.sqrt(_CODE_BITS)
        return table


class Schema:
    """Encodes the columns of a table, by position.

    Attributes
    ----------
    owners : array of shape (width,)
        The raw column behind each encoded one.
    """

    def __init__(self, columns: Sequence[Numbers | Labels]) -> None:
        self.columns = list(columns)
        self.owners = np.repeat(range(len(columns)), [column.width for column in columns])

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Schema":
        """Learn each column's kind and scale. Identifiers and free text are left out."""
        notes: list[str] = []
        ranked = frame.shape[1] <= _MAX_RANKED
        schema = cls([_learn(name, column, ranked, notes) for name, column in frame.items()])
        for note in notes:
            notify(note)
        return schema

    def encode(self, frame: pd.DataFrame, first_row: int = 0) -> np.ndarray:
        """Float64 rows of shape (n, width). Errors count rows from `first_row`."""
        parts = [
            column.encode(cells, first_row)
            for column, (_, cells) in zip(self.columns, frame.items(), strict=True)
            if column.width
        ]
        return np.hstack(parts, dtype=np.float64) if parts else np.zeros((len(frame), 1))

    @property
    def holds_labels(self) -> np.ndarray:
        return np.array([isinstance(column, Labels) for column in self.columns])

    def lined_up(self, table: pd.DataFrame, names: np.ndarray | None) -> pd.DataFrame:
        """A file's columns in the order of training, where they were called `names`."""
        width = len(self.columns)
        notes: list[str] = []
        if names is None or (table.attrs.get("numbered") and table.shape[1] == width):
            if table.shape[1] != width:
                raise ValueError(f"it has {table.shape[1]} columns, and the model takes {width}")
            return table.set_axis(range(width) if names is None else names, axis=1)
        table = same_names(table, list(names), notes)
        used = [name for name, column in zip(names, self.columns, strict=True) if column.width]
        if missing := [repr(name) for name in used if name not in table]:
            raise ValueError(f"it lacks the column(s) {listed(missing)}, which the model uses")
        if extra := [repr(name) for name in table if name not in names]:
            notes.append(f"the model does not use the column(s) {listed(extra)}")
        for note in notes:
            notify(note)
        return table.reindex(columns=names)

    def described(self) -> list[dict[str, Any]]:
        """The schema as JSON, for `restored`."""
        return list(map(asdict, self.columns))

    @classmethod
    def restored(cls, described: list[dict[str, Any]]) -> "Schema":
        return cls([(Labels if "levels" in each else Numbers)(**each) for each in described])


def _learn(name: Hashable, column: pd.Series, ranked: bool, notes: list[str]) -> Numbers | Labels:
    if isinstance(column.dtype, pd.CategoricalDtype):  # the user has said what it is
        column = column.astype(object)
        numbers = as_numbers(column)
        no_words = pd.Series([], dtype=object)
        return Labels.of(as_text(column) if numbers is None else spelled_like(column, no_words))
    dates, column = date_format(column), as_dates(column)
    # Distinct whole numbers and rising dates can be fair inputs, so they need a telling name.
    measured = as_numbers(column) is not None and not named_as_id(name)
    if not measured and (reason := always_differs(name, [column])):
        notes.append(f"column {name!r} is not used: it holds {reason}")
        return Labels([])
    (typed,) = typed_together(name, {"X": column}, notes)
    if pd.api.types.is_numeric_dtype(typed):
        return Numbers.of(typed, ranked, dates)
    return Labels.of(typed)
