"""Columns of text as typed columns: their specs are settled once, and applied to every chunk."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import Note, listed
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
    na: Iterable[str]

    def apply(self, sheet: Sheet) -> pd.DataFrame:
        columns = {}
        for name, spec in self.specs.items():
            cells = _without(sheet.columns[self.places[name]], self.markers[name])
            columns[name] = unguarded(cells) if spec == LABELS else spec.parse(cells)
        return without_sentinels(to_frame(pa.table(columns)), self.na)


def settle_types(
    given_names: list[str],
    sheets: Iterable[Sheet],
    likely_decimal: str | None,
    options: ReadOptions,
    notes: list[Note],
) -> TextTypes:
    """Read all the `sheets`, and give each column the narrowest kind that holds every cell.

    `likely_decimal` is the decimal mark that the file's format suggests, if it suggests one.
    """
    names = distinct_names([name or f"Unnamed: {at}" for at, name in enumerate(given_names)], notes)
    columns = [TextColumn(name, options.decimal, options.dayfirst) for name in names]
    for sheet in sheets:
        for column, cells in zip(columns, sheet.columns, strict=True):
            if column.name not in options.text:
                column.add(_without(cells, list(options.na)) if options.na else cells, sheet.lines)
    needed = {column.needed_decimal for column in columns} - {None}
    decimal = needed.pop() if len(needed) == 1 else likely_decimal

    types = TextTypes({}, {}, {}, options.na)
    spellings = defaultdict(list)
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        is_empty = not column.n_cells and name not in options.text
        if is_empty and not given_names[place]:
            continue
        spec = ColumnSpec("number") if is_empty else _spec(column, decimal, notes)
        markers = column.missing_markers(spec)
        types.places[name], types.specs[name] = place, spec
        types.markers[name] = [*markers, *options.na]
        if markers:
            spellings[listed(sorted(map(repr, markers)))].append(repr(name))
    for spelled, where in spellings.items():
        notes.append(Note("missing", f"{spelled} means missing in column(s) {listed(where)}"))
    if n_dropped := len(names) - len(types.specs):
        notes.append(Note("unnamed", f"dropped {n_dropped} column(s) with no name and no values"))
    return types


def distinct_names(names: Iterable[object], notes: list[Note]) -> list[str]:
    """Trimmed names, with a number added to each that has come before."""
    taken: dict[str, None] = {}
    for name in (str(each).strip() for each in names):
        new, number = name, 0
        while new in taken:
            number += 1
            new = f"{name}.{number}"
        if number:
            notes.append(
                Note("renamed", f"a second column called {name!r} is renamed {new!r}", new)
            )
        taken[new] = None
    return list(taken)


def without_sentinels(frame: pd.DataFrame, na: Iterable[str]) -> pd.DataFrame:
    """Blank the user's own markers of missing values, however the numbers are spelled."""
    numbers = pd.to_numeric(pd.Series(na, dtype=object), errors="coerce").dropna()
    for name, column in frame.items() if na else ():
        if column.dtype.kind != "b" and (is_gap := column.isin([*na, *numbers])).any():
            frame[name] = column.mask(is_gap)
    return frame


def _spec(column: TextColumn, decimal: str | None, notes: list[Note]) -> ColumnSpec:
    try:
        return column.spec(notes, decimal)
    except UnreadableCell as error:
        line, cell = error.cell
        raise ValueError(f"{error}, but line {line} has {cell!r}: {_CURES[error.fault]}") from None


def _without(cells: pa.Array, markers: list[str]) -> pa.Array:
    """The cells with null for the empty ones and for the `markers`."""
    is_gap = compute.equal(compute.binary_length(cells), 0)
    if markers:
        is_gap = compute.or_(is_gap, compute.is_in(cells, pa.array(markers, cells.type)))
    return compute.if_else(is_gap, None, cells) if np.asarray(is_gap).any() else cells
