"""A column's cells as plain numbers or labels, and back in their own dtype and spelling."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from fourierswarm.columns import integer_dates
from fourierswarm.columns.precision import as_recorded
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.columns.zones import OFFSET, from_local, to_local, zone_of
from fourierswarm.generators.tables.encoding.dtypes import dtype_name, dtype_named, plain
from fourierswarm.generators.tables.encoding.quantiser import Quantiser
from fourierswarm.records import pack, record, unpack

Form = Literal[
    "label", "bytes", "float", "decimal", "integer", "timestamp", "date", "period", "time",
    "duration", "text", "list", "array",
]  # fmt: skip

# By what `infer_dtype` calls the cells, and failing that by the column's kind.
_FORMS: dict[str, Form] = {
    "string": "text",
    "decimal": "decimal",
    "integer": "integer",
    "date": "date",
    "period": "period",
}
_FORMS_OF_KINDS: dict[str, Form] = {
    "number": "float",
    "date": "timestamp",
    "time": "time",
    "duration": "duration",
}


@record("cell format")
@dataclass(frozen=True)
class CellFormat:
    """How one column's values are held.

    Attributes
    ----------
    form : str
        The type of a cell. "text" is a number, a time or a vector that is written out.
    detail : str or None
        The ``strftime`` pattern of text, a period's frequency, or the dtype in a vector.
    zone : str or None
        The time zone of dates. They are learned as its clock shows them.
    integer_date : str or None
        How the numbers spell dates, if they do, such as "YYYYMMDD".
    categories : list or None
        Those of a categorical dtype, which is `ordered` or not; or the labels behind `originals`.
    originals : str or None
        The same in their own type, packed, if JSON cannot hold it.
    """

    spec: ColumnSpec
    dtype: str
    form: Form
    detail: str | None = None
    zone: str | None = None
    integer_date: str | None = None
    categories: list[object] | None = None
    ordered: bool = False
    originals: str | None = None

    @classmethod
    def of(cls, column: pd.Series, spec: ColumnSpec) -> "CellFormat":
        dtype, present = dtype_name(column.dtype), column.dropna()
        if present.empty:
            return cls(ColumnSpec("category"), dtype, "label")
        probe, first = present.iloc[:1000].astype(object), present.iloc[0]
        held = pd.api.types.infer_dtype(present if column.dtype == object else probe)
        are_huge = spec.origin and present.max() >= spec.origin + 2**53
        # Integers that floats would merge are kept as labels, if they repeat as labels do.
        are_codes = are_huge and present.nunique() <= min(len(present) / 5, 100)
        if spec.kind in ("category", "boolean") or are_codes:
            return cls(replace(spec, origin=0), dtype, "bytes" if held == "bytes" else "label")
        if spec.kind == "vector":
            inner = np.result_type(*(np.asarray(cell).dtype for cell in probe))
            form: Form = "array" if isinstance(first, np.ndarray) else "list"
            form = "text" if isinstance(first, str) else form
            return cls(spec, dtype, form, str(inner) if inner.kind in "iuf" else "float64")
        form = _FORMS.get(held) or _FORMS_OF_KINDS[spec.kind]
        if form == "date" and isinstance(first, pd.Timestamp):
            form = "timestamp"
        detail = first.freqstr if form == "period" else None
        if form == "text" and "%" in (pattern := spec.format or ""):
            offset = re.search(OFFSET, first)
            detail = re.sub(r" ?%[zZ]", offset[0] if offset else "", pattern)
        return cls(spec, dtype, form, detail, zone_of(present) if spec.kind == "date" else None)

    @property
    def holds_labels(self) -> bool:
        return self.form in ("label", "bytes")

    @property
    def kind(self) -> str:
        """What `read` gives."""
        return "category" if self.holds_labels else "date" if self.integer_date else self.spec.kind

    def with_labels(
        self, column: pd.Series, labels: Collection[object], is_protected: bool
    ) -> "CellFormat":
        """Keep the types and the order of the `labels` that can come out, and of no others."""
        is_categorical, kept = column.dtype == "category", set(labels)
        if is_categorical:
            own = column.cat.categories
            # An unused category could be a removed row's, unless it is a step of a scale.
            is_whole = kept >= set(plain(column.dropna().unique()))
            if not is_whole or (is_protected and not column.cat.ordered):
                own = own[[label in kept for label in plain(own)]]
        elif pd.api.types.infer_dtype(column) in ("interval", "decimal"):
            own = pd.Index([cell for cell in column.dropna().unique() if str(cell) in kept])
        else:
            return self
        categories = plain(own)
        if not kept <= set(categories):  # made-up labels, or a pool: all come out as text
            extra = [label for label in labels if label not in categories]
            known = None if None in extra or not is_categorical else categories + extra
            return replace(self, dtype="category" if is_categorical else "object", categories=known)
        originals = None if categories == list(own) else pack(own)
        ordered = is_categorical and bool(column.cat.ordered)
        return replace(self, categories=categories, ordered=ordered, originals=originals)

    def read(self, column: pd.Series) -> np.ndarray:
        """Labels that JSON can hold, with None for gaps; or floats, with times in seconds."""
        if self.holds_labels:
            labels = np.full(len(column), None, object)
            labels[np.asarray(column.notna())] = plain(column.dropna())
            return labels
        numbers = as_recorded(self.spec.to_numbers(column), column.dtype)
        if self.integer_date:
            return integer_dates.to_seconds(numbers, self.integer_date)
        return to_local(numbers, self.zone if self.zone and zone_of(column) else None)

    def write(self, values: np.ndarray, quantiser: Quantiser | None) -> pd.Series:
        """Cells from labels, or from positions on the `quantiser`'s grid."""
        if quantiser is None:
            return self._in_dtype(pd.Series(values, dtype=object))
        if self.integer_date:
            values = integer_dates.from_seconds(quantiser.to_numbers(values), self.integer_date)
            quantiser = Quantiser(step=1)
        (present,) = np.nonzero(~np.isnan(values))
        write = self._numbers if self.spec.kind == "number" else self._times
        cells = write(values[present], quantiser).set_axis(present)
        return self._in_dtype(cells.reindex(range(len(values))))

    def write_vectors(self, components: Sequence[np.ndarray]) -> pd.Series:
        """Cells from each component's numbers. A gap in the first is a missing vector."""
        rows, cells = np.column_stack(components), np.full(len(components[0]), None, object)
        for row in np.flatnonzero(~np.isnan(rows[:, 0])):
            vector = rows[row].astype(self.detail)
            cells[row] = vector if self.form == "array" else vector.tolist()
            if self.form == "text":
                cells[row] = str(cells[row])
        return self._in_dtype(pd.Series(cells))

    def _numbers(self, positions: np.ndarray, quantiser: Quantiser) -> pd.Series:
        if self.form == "float":
            return pd.Series(quantiser.to_numbers(positions) + float(self.spec.origin))
        if self.form == "integer":
            return pd.Series(quantiser.to_integers(positions), dtype=object) + self.spec.origin
        cells = pd.Series(quantiser.to_decimals(positions), dtype=object)
        mark = self.spec.format or "."
        return cells.map(lambda n: f"{n:f}".replace(".", mark)) if self.form == "text" else cells

    def _times(self, positions: np.ndarray, quantiser: Quantiser) -> pd.Series:
        unit, decimals = ("ns", 9) if quantiser.decimals > 6 else ("us", 6)
        ticks = np.array(quantiser.to_integers(positions, decimals), np.int64)
        times = pd.Series(ticks.view(f"{'m' if self.spec.kind == 'duration' else 'M'}8[{unit}]"))
        if self.form == "text" and "%" in (pattern := self.detail or self.spec.format or ""):
            return times.dt.strftime(pattern)
        if self.form == "period":
            return times.dt.to_period(self.detail)
        if self.form in ("date", "time"):
            return times.dt.date if self.form == "date" else times.dt.time
        times = from_local(times, self.zone) if self.zone else times
        return times.astype(str) if self.form == "text" else times

    def _in_dtype(self, cells: pd.Series) -> pd.Series:
        if self.categories is not None:
            cells = cells.astype(pd.CategoricalDtype(self.categories, self.ordered))
            if self.originals is not None:
                cells = cells.cat.rename_categories(unpack(self.originals))
            if self.dtype == "category":
                return cells
        if self.form == "bytes":
            cells = cells.map(lambda label: label.encode("latin-1"), na_action="ignore")
        dtype = dtype_named(self.dtype)
        if dtype.kind in "iu" and cells.count():
            limit = np.iinfo(getattr(dtype, "numpy_dtype", dtype.type)).max
            if cells.dropna().max() > limit:  # made-up identifiers may need more room
                dtype = pd.Int64Dtype() if limit < 2**63 - 1 else np.dtype(object)
        if isinstance(dtype, pd.ArrowDtype):
            values = pa.array(cells, from_pandas=True).cast(dtype.pyarrow_dtype, safe=False)
            return pd.Series(pd.arrays.ArrowExtensionArray(values))
        if isinstance(dtype, pd.SparseDtype):
            cells = cells.astype(dtype.subtype)
        return cells.astype(dtype)
