"""A whole table's columns: their names, the format of their cells, and their codecs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm._compat import table_column_from_format_1
from fourierswarm._notes import Note, listed
from fourierswarm.columns.inference import infer_spec
from fourierswarm.columns.labels import as_labels, level_codes
from fourierswarm.columns.privacy import reason_to_replace
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.generators.tables.cells import CellFormat
from fourierswarm.generators.tables.codec import ColumnCodec
from fourierswarm.generators.tables.marginal import MarginalCDF
from fourierswarm.generators.tables.quantiser import Quantiser

_FEW_VALUES = 20  # a column with no more distinct numbers may hold classes, so they are levels
_FEWER_VALUES = 10  # the limit instead, in a table of ordinal scales
_FEW_SCALES = 4  # more columns between those two limits make it such a table


@dataclass(frozen=True)
class Column:
    """One column of the training table."""

    name: Hashable
    format: CellFormat
    codec: ColumnCodec

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> "Column":
        saved = saved if "codec" in saved else table_column_from_format_1(saved)
        name, format_, codec = saved["name"], dict(saved["format"]), dict(saved["codec"])
        format_["spec"] = ColumnSpec(**format_["spec"])
        codec["quantiser"] = codec["quantiser"] and Quantiser(**codec["quantiser"])
        codec["marginal"] = codec["marginal"] and MarginalCDF(**codec["marginal"])
        name = tuple(name) if isinstance(name, list) else name
        return cls(name, CellFormat(**format_), ColumnCodec(**codec))

    def to_saved(self) -> dict[str, object]:
        return asdict(self)

    def cells(
        self, codes: np.ndarray, positions: np.ndarray, rng: np.random.Generator
    ) -> pd.Series:
        return self.format.write(self.codec.decode(codes, positions, rng), self.codec.quantiser)

    def code_of(self, value: object) -> int:
        """The code of the level that a user names, as a value or as text."""
        codes = np.arange(len(self.codec.levels))
        levels = self.cells(codes, np.zeros(len(codes)), np.random.default_rng(0))
        labels = [None if pd.isna(label) else label for label in as_labels(levels)]
        (code,) = level_codes(pd.Series([value], dtype=object), labels)
        if code >= 0:
            return int(code)
        known = f"it can be {listed(list(map(repr, labels)), 10)}" if labels else "it has no levels"
        raise ValueError(f"column {self.name!r} cannot be given as {value!r}: {known}")


def fit_columns(frame: pd.DataFrame, notes: list[Note]) -> list[Column]:
    """Learn each column's type and distribution."""
    n_scales = frame.select_dtypes("number").nunique().between(_FEWER_VALUES + 1, _FEW_VALUES).sum()
    few = _FEWER_VALUES if n_scales > _FEW_SCALES else _FEW_VALUES
    return [_fit_column(name, cells, few, notes) for name, cells in frame.items()]


def read_columns(columns: Sequence[Column], frame: pd.DataFrame) -> list[np.ndarray]:
    return [column.format.read(frame.iloc[:, place]) for place, column in enumerate(columns)]


def _fit_column(name: Hashable, cells: pd.Series, few: int, notes: list[Note]) -> Column:
    spec = infer_spec({"the table": cells}, notes)
    format_ = CellFormat.of(cells, spec)
    values = format_.read(cells)
    if reason := reason_to_replace(cells, spec):
        text = f"column {name!r} holds {reason}, so made-up values take its place"
        notes.append(Note("replaced", text, name))
        first_id = None
        if format_.form not in ("label", "text"):  # count on from the last, so as to meet none
            first_id = 1 if spec.origin else int(np.nanmax(values)) + 1
        return Column(name, format_, ColumnCodec.of_identifiers(values, reason, first_id))
    if format_.form != "label":
        return Column(name, format_, ColumnCodec.of_numbers(values, few))
    codec = ColumnCodec.of_labels(values)
    if None in dict(codec.rare):
        text = f"in column {name!r}, the rarest labels are replaced by made-up ones"
        notes.append(Note("replaced", text, name))
    return Column(name, format_.with_categories(cells, codec.labels), codec)
