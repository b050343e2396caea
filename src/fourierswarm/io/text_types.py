"""Columns of text as typed columns: their specs are settled once, and applied to every chunk."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import listed, notify
from fourierswarm.columns.cells import null_where
from fourierswarm.columns.dtypes import to_frame
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.columns.text import LABELS, TextColumn, UnreadableCell
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.sheet import Sheet
from fourierswarm.io.writing import unguarded

_CURES = {
    "stray": "mend it, or give it to --na, or the column to --text",
    "ambiguous": "its mark could set off decimals or thousands, so set --decimal",
}


@dataclass(frozen=True)
class TextTypes:
    """For each column that is kept: its place in the sheets, its spec, and its missing markers."""

    places: dict[str, int]
    specs: dict[str, ColumnSpec]
    markers: dict[str, list[str]]
    na: Collection[str]

    def apply(self, sheet: Sheet, parsed: dict[str, pa.Array] | None = None) -> pd.DataFrame:
        """The sheet as a frame. Some of its columns may have been `parsed` already."""
        columns = {name: (parsed or {}).get(name) for name in self.specs}
        for name, spec in self.specs.items():
            if columns[name] is None:
                cells = _without(sheet.columns[self.places[name]], self.markers[name])
                columns[name] = unguarded(cells) if spec == LABELS else spec.parse(cells)
        return without_sentinels(to_frame(pa.table(columns)), self.na)


def settle_types(
    given_names: list[str],
    sheets: Iterable[Sheet],
    likely_decimal: str | None,
    options: ReadOptions,
) -> tuple[TextTypes, dict[str, pa.Array]]:
    """Read all the `sheets`, and give each column the narrowest kind that holds every cell.

    `likely_decimal` is the decimal mark that the file's format suggests, if it suggests one. Also
    returned are the last sheet's values, for the columns where the reading has yielded them.
    """
    names = distinct_names([name or f"Unnamed: {at}" for at, name in enumerate(given_names)])
    columns = [TextColumn(name, options.decimal, options.dayfirst) for name in names]

    def add(column: TextColumn, cells: pa.Array, lines: np.ndarray) -> None:
        if column.name not in options.text:
            column.add(_without(cells, list(options.na)) if options.na else cells, lines)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for sheet in sheets:
            list(pool.map(add, columns, sheet.columns, repeat(sheet.lines)))
    needed = {column.needed_decimal for column in columns} - {None}
    decimal = needed.pop() if len(needed) == 1 else likely_decimal

    types = TextTypes({}, {}, {}, options.na)
    spellings = defaultdict(list)
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        is_empty = not column.n_cells and name not in options.text
        if is_empty and not given_names[place]:
            continue
        spec = ColumnSpec("number") if is_empty else _spec(column, decimal)
        markers = column.missing_markers(spec)
        types.places[name], types.specs[name] = place, spec
        types.markers[name] = [*markers, *options.na]
        if markers:
            spellings[listed(sorted(map(repr, markers)))].append(repr(name))
    for spelled, where in spellings.items():
        notify(f"{spelled} means missing in column(s) {listed(where)}")
    if n_dropped := len(names) - len(types.specs):
        notify(f"dropped {n_dropped} column(s) with no name and no values")
    kept = {name: columns[place] for name, place in types.places.items()}
    return types, {name: column.last_values(types.specs[name]) for name, column in kept.items()}


def distinct_names(names: Iterable[object]) -> list[str]:
    """Trimmed names, with a number added to each that has come before."""
    taken: dict[str, None] = {}
    for name in (str(each).strip() for each in names):
        new, number = name, 0
        while new in taken:
            number += 1
            new = f"{name}.{number}"
        if number:
            notify(f"a second column called {name!r} is renamed {new!r}")
        taken[new] = None
    return list(taken)


def without_sentinels(frame: pd.DataFrame, na: Collection[str]) -> pd.DataFrame:
    """Blank the user's own markers of missing values, however the numbers are spelled."""
    if not na:
        return frame
    numbers = pd.to_numeric(pd.Series(na, dtype=object), errors="coerce").dropna()
    for name, column in frame.items():
        held = pd.api.types.infer_dtype(column)
        sentinels = numbers if held in ("integer", "floating", "decimal") else []
        sentinels = {"string": na, "categorical": [*na, *numbers]}.get(held, sentinels)
        if len(sentinels) and (is_gap := column.astype(object).isin(sentinels)).any():
            frame[name] = column.mask(is_gap)
    return frame


def _spec(column: TextColumn, decimal: str | None) -> ColumnSpec:
    try:
        return column.spec(decimal)
    except UnreadableCell as error:
        line, cell = error.cell
        raise ValueError(f"{error}, but line {line} has {cell!r}: {_CURES[error.fault]}") from None


def _without(cells: pa.Array, markers: list[str]) -> pa.Array:
    """The cells with null for the empty ones and for the `markers`."""
    if markers or not np.asarray(compute.binary_length(cells)).all():
        return null_where(cells, compute.is_in(cells, pa.array(["", *markers])))
    return cells
