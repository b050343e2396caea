"""A column's cells as plain numbers or labels, and back in their own dtype and spelling."""

import base64
import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fourierswarm.columns.precision import decimal_places
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.generators.tables.quantiser import Quantiser

Form = Literal["label", "float", "decimal", "integer", "timestamp", "date", "duration", "text"]

# By what `infer_dtype` calls the cells.
_FORMS: dict[str, Form] = {"decimal": "decimal", "integer": "integer", "date": "date"}
_FORMS_OF_KINDS: dict[str, Form] = {"number": "float", "date": "timestamp", "duration": "duration"}


@dataclass(frozen=True)
class CellFormat:
    """How one column's values are held.

    Attributes
    ----------
    form : str
        The type of a cell. "text" is a number or a time that is written as the `spec` says.
    categories : list or None
        Those of a categorical dtype, which is `ordered` or not.
    originals : str or None
        The same as Parquet in base 64, if they are intervals or dates, which JSON cannot hold.
    """

    spec: ColumnSpec
    dtype: str
    form: Form
    categories: list[object] | None = None
    ordered: bool = False
    originals: str | None = None

    @classmethod
    def of(cls, column: pd.Series, spec: ColumnSpec) -> "CellFormat":
        held, dtype = pd.api.types.infer_dtype(column), _dtype_name(column.dtype)
        if spec.kind in ("category", "boolean") or not column.count():
            return cls(spec, dtype, "label")
        if held == "string":
            return cls(spec, dtype, "text")
        return cls(spec, dtype, _FORMS.get(held) or _FORMS_OF_KINDS.get(spec.kind, "label"))

    def with_categories(self, column: pd.Series, labels: Collection[object]) -> "CellFormat":
        """Keep a categorical dtype's categories, if none that the column uses was withheld."""
        if column.dtype != "category" or not set(_plain(column.dropna().unique())) <= set(labels):
            return self
        own, originals = column.cat.categories, None
        if own.dtype.kind in "mM" or isinstance(own.dtype, pd.IntervalDtype | pd.PeriodDtype):
            originals = base64.b64encode(own.to_frame(False, "labels").to_parquet()).decode()
        return replace(
            self, categories=_plain(own), ordered=column.cat.ordered, originals=originals
        )

    def read(self, column: pd.Series) -> np.ndarray:
        """Labels that JSON can hold, with None for gaps; or floats, with times in seconds."""
        if self.form == "label":
            labels = np.full(len(column), None, object)
            labels[column.notna().to_numpy()] = _plain(column.dropna())
            return labels
        numbers = self.spec.to_numbers(column)
        if self.dtype.lower() == "float32":  # 0.1 is meant, and not 0.100000001
            decimals = decimal_places(numbers.astype(np.float32))
            return numbers if decimals is None else numbers.round(decimals)
        return numbers

    def write(self, values: np.ndarray, quantiser: Quantiser | None) -> pd.Series:
        """Cells from labels, or from positions on the `quantiser`'s grid."""
        if quantiser is None:
            return self._in_dtype(pd.Series(values, dtype=object))
        (present,) = np.nonzero(~np.isnan(values))
        cells = self._cells(values[present], quantiser).set_axis(present)
        return self._in_dtype(cells.reindex(range(len(values))))

    def _cells(self, positions: np.ndarray, quantiser: Quantiser) -> pd.Series:
        if self.form == "float":
            return pd.Series(quantiser.to_numbers(positions))
        if self.form == "integer":
            return pd.Series(quantiser.to_integers(positions), dtype=object) + self.spec.origin
        if self.spec.kind == "number":
            cells = pd.Series(quantiser.to_decimals(positions), dtype=object)
            mark = self.spec.format or "."
            return (
                cells.map(lambda n: f"{n:f}".replace(".", mark)) if self.form == "text" else cells
            )
        unit, decimals = ("ns", 9) if quantiser.decimals > 6 else ("us", 6)
        ticks = np.array(quantiser.to_integers(positions, decimals), np.int64)
        times = pd.Series(ticks.view(f"{'m' if self.spec.kind == 'duration' else 'M'}8[{unit}]"))
        if self.form == "text":
            pattern = self.spec.format or ""
            return times.dt.strftime(pattern) if "%" in pattern else times.astype(str)
        return times.dt.date if self.form == "date" else times

    def _in_dtype(self, cells: pd.Series) -> pd.Series:
        if self.categories is not None:
            typed = cells.astype(pd.CategoricalDtype(self.categories, self.ordered))
            if self.originals is None:
                return typed
            originals = pd.read_parquet(io.BytesIO(base64.b64decode(self.originals)))["labels"]
            return typed.cat.rename_categories(pd.Index(originals.array))
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, pd.DatetimeTZDtype) and self.form == "timestamp":
            return cells.dt.tz_localize("UTC").astype(dtype)
        if dtype.kind in "iu" and cells.max() > np.iinfo(dtype.type).max:
            return cells.astype("Int64")  # made-up identifiers may need more room
        return cells.astype(dtype)


def _plain(cells: Collection[object]) -> list[object]:
    """Cells as JSON can hold them."""
    unboxed = pd.Series(cells).astype(object).tolist()
    unboxed = [cell.item() if isinstance(cell, np.generic) else cell for cell in unboxed]
    return [cell if isinstance(cell, str | int | float) else str(cell) for cell in unboxed]


def _dtype_name(dtype: object) -> str:
    """A name that pandas reads back as this dtype: it calls two kinds of string the same."""
    is_arrows = isinstance(dtype, pd.ArrowDtype) and str(dtype) == "string[pyarrow]"
    return "utf8[pyarrow]" if is_arrows else str(dtype)
