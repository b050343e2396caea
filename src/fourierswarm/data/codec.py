"""A column as a code and a mark, and back.

The code says which of the column's `levels` a cell holds: a category, a value that comes far more
often than its neighbours, or nothing. One more code stands for all the rest. For numbers, the
mark on a ruler then says which of the rest the cell holds.
"""

import base64
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from fourierswarm._notes import listed
from fourierswarm.data import formats
from fourierswarm.data.cells import TRUTHS
from fourierswarm.data.identifiers import as_labels, first_unused, identifies, levels_and_rare
from fourierswarm.data.margins import Margin
from fourierswarm.data.rulers import Ruler
from fourierswarm.data.together import folded

_FEW_VALUES, _FEWER_VALUES, _FEW_SCALES, _MAX_MASSES = 20, 10, 4, 32
_SPANS = pd.IntervalDtype, pd.PeriodDtype


@dataclass(frozen=True)
class Codec:
    """One column.

    Attributes
    ----------
    levels : list
        Labels, or marks on the `ruler`. None is a missing cell.
    margin : Margin or None
        The distribution of the marks that are no level.
    rare : list of (label or None, count)
        The labels that are no level. None stands for those that are replaced by made-up ones.
    replaced : str or None
        Why none of the column's own values come out, if they do not.
    first_id : int or None
        Where made-up identifiers start, if they are numbers.
    categories : list or None
        Those of a categorical dtype, which is `ordered` or not.
    originals : str or None
        The same as Parquet in base 64, if they are intervals or dates, which JSON cannot hold.
    """

    name: Any
    dtype: str
    levels: list[Any]
    ruler: Ruler | None = None
    margin: Margin | None = None
    rare: list[Any] = field(default_factory=list)
    replaced: str | None = None
    first_id: int | None = None
    categories: list[Any] | None = None
    ordered: bool = False
    originals: str | None = None

    @classmethod
    def of(cls, name: Hashable, column: pd.Series, notes: list[str], few: int) -> "Codec":
        """Numbers with so `few` values are all levels."""
        present, gap = column.dropna(), [None] * column.hasnans
        ruler, common = Ruler.of(present), (name, _dtype_name(column.dtype))
        if reason := identifies(name, present, ruler):
            notes.append(f"column {name!r} holds {reason}, so made-up values take its place")
            first = None if ruler is None else first_unused(present)
            return cls(*common, gap, rare=[(None, 1)], replaced=reason, first_id=first)
        if ruler is not None:
            masses = _masses(marks := ruler.marks(present), few)
            rest = marks[~np.isin(marks, masses)]
            margin = Margin.of(rest, masses, ruler.step is not None) if len(rest) else None
            return cls(*common, gap + masses.tolist(), ruler, margin)
        levels, rare = levels_and_rare(as_labels(present).value_counts(sort=False))
        codec = cls(*common, gap + levels, rare=rare)
        if rare and rare[-1][0] is None:
            notes.append(f"in column {name!r}, the rarest labels are replaced by made-up ones")
        elif column.dtype == "category":
            own, ordered = column.cat.categories.to_series(), column.cat.ordered
            categories = as_labels(own).tolist()
            return replace(codec, categories=categories, ordered=ordered, originals=_packed(own))
        return codec

    @classmethod
    def restored(cls, described: dict[str, Any]) -> "Codec":
        """From `dataclasses.asdict`, through JSON."""
        codec = cls(**described)
        name = tuple(codec.name) if isinstance(codec.name, list) else codec.name
        ruler = codec.ruler and Ruler(**described["ruler"])
        margin = codec.margin and Margin(**described["margin"])
        return replace(codec, name=name, ruler=ruler, margin=margin)

    @property
    def n_codes(self) -> int:
        return len(self.levels) + bool(self.margin or self.rare)

    def codes(self, column: pd.Series) -> np.ndarray:
        present = column.notna().to_numpy()
        values = self.ruler.marks(column[present]) if self.ruler else as_labels(column[present])
        places = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        codes = np.zeros(len(column), int)  # where there are gaps, None is the first level
        codes[present] = np.where(places < 0, len(self.levels), places)
        return codes

    def marks(self, column: pd.Series) -> np.ndarray:
        """The marks of the cells that are no level, and NaN elsewhere."""
        assert self.ruler is not None
        rest, marks = self.codes(column) == len(self.levels), np.full(len(column), np.nan)
        marks[rest] = self.ruler.marks(column[rest])
        return marks

    def code_of(self, value: Any) -> int:
        """The code of the level that a user names, as a value or as text."""
        codes = np.arange(len(self.levels))
        cells = self.decode(codes, np.zeros(len(codes)), np.random.default_rng(0)).tolist()
        wanted = None if pd.isna(value) else value
        levels = [None if pd.isna(cell) else cell for cell in cells]
        if any(isinstance(level, bool) for level in levels):
            wanted = TRUTHS.get(folded(wanted), wanted)
        for spell in (lambda each: each, lambda each: folded(each).removesuffix(".0")):
            if spell(wanted) in (spelled := list(map(spell, levels))):
                return spelled.index(spell(wanted))
        known = f"it can be {listed(list(map(repr, levels)), 10)}" if levels else "it has no levels"
        known += "; to give any number, train with the column as a category" * bool(self.margin)
        raise ValueError(f"column {self.name!r} cannot be given as {value!r}: {known}")

    def decode(self, codes: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> pd.Series:
        """The cells, given their codes and the marks of the numbers that are no level."""
        rest = codes == len(self.levels)
        cells = pd.Series([*self.levels, None], dtype=object).to_numpy()[codes]
        if self.ruler is None:
            cells[rest] = self._draw_rare(rest.sum(), rng) if self.rare else None
            return self._typed(pd.Series(cells, dtype=object))
        marks = np.where(rest, marks, cells.astype(np.float64))
        (present,) = np.nonzero(~np.isnan(marks))
        values = pd.Series(self.ruler.values(marks[present])).set_axis(present)
        values = values.astype(object) if self.ruler.form == "integer" else values
        return self._typed(values.reindex(range(len(codes))))

    def _draw_rare(self, n: int, rng: np.random.Generator) -> list[Any]:
        counts = np.array([count for _, count in self.rare])
        drawn = (
            self.rare[place][0] for place in rng.choice(len(counts), n, p=counts / counts.sum())
        )
        if self.first_id is not None:
            return list(range(self.first_id, self.first_id + n))
        return [f"made-up-{row}" if label is None else label for row, label in enumerate(drawn, 1)]

    def _typed(self, cells: pd.Series) -> pd.Series:
        if self.categories is not None:
            typed = cells.astype(pd.CategoricalDtype(self.categories, self.ordered))
            return (
                typed.cat.rename_categories(_unpacked(self.originals)) if self.originals else typed
            )
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, pd.DatetimeTZDtype) and self.ruler is not None:
            return cells.dt.tz_localize("UTC").astype(dtype)
        if self.first_id is not None and dtype.kind in "iu":  # new identifiers may need more room
            return cells.astype(dtype if cells.max() <= np.iinfo(dtype.type).max else "Int64")
        return cells.astype(dtype)


def codecs_of(frame: pd.DataFrame, notes: list[str]) -> list[Codec]:
    """A column with a dozen numbers may hold classes; many such are scales, with an order."""
    n_scales = frame.select_dtypes("number").nunique().between(_FEWER_VALUES + 1, _FEW_VALUES).sum()
    few = _FEWER_VALUES if n_scales > _FEW_SCALES else _FEW_VALUES
    return [Codec.of(name, column, notes, few) for name, column in frame.items()]


def _packed(categories: pd.Series) -> str | None:
    if not (categories.dtype.kind in "mM" or isinstance(categories.dtype, _SPANS)):
        return None
    return base64.b64encode(categories.to_frame("labels").to_parquet(index=False)).decode()


def _unpacked(text: str) -> pd.Index:
    return pd.Index(formats.parquet(base64.b64decode(text))["labels"].array)


def _dtype_name(dtype: Any) -> str:
    """A name that pandas reads back as this dtype: it calls two kinds of string the same."""
    is_arrows = isinstance(dtype, pd.ArrowDtype) and str(dtype) == "string[pyarrow]"
    return "utf8[pyarrow]" if is_arrows else str(dtype)


def _masses(marks: np.ndarray, few: int) -> np.ndarray:
    values, counts = np.unique(marks, return_counts=True)
    if len(values) <= max(min(few, len(marks) / 3), 1):
        return values
    around = median_filter(counts, 9, mode="mirror")
    is_mass = (counts >= max(0.01 * (len(marks) - counts.max()), 8)) & (counts > 4 * around)
    is_mass[np.argsort(-counts * is_mass, kind="stable")[_MAX_MASSES:]] = False
    return values[is_mass | np.isinf(values)]
