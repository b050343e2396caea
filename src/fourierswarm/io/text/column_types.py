"""Columns of text as typed columns: their specs are settled once, and applied to every chunk."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from fourierswarm._notes import listed, notify
from fourierswarm.columns.cells import without_markers
from fourierswarm.columns.dtypes import to_frame
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.columns.text import LABELS, TextColumn, UnreadableCell
from fourierswarm.columns.vectors import parse_vectors
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.text.table import TextChunk
from fourierswarm.io.writing import unguarded


@dataclass(frozen=True)
class TextTypes:
    """For each column that is kept: its spec, and its missing markers."""

    specs: dict[str, ColumnSpec]
    markers: dict[str, list[str]]
    na: Collection[str]

    def apply(self, chunk: TextChunk, parsed: dict[str, pa.Array] | None = None) -> pd.DataFrame:
        """The chunk as a frame. Some of its columns may have been `parsed` already."""

        def typed(name: str) -> pa.Array:
            if (values := (parsed or {}).get(name)) is not None:
                return values
            values = self.values(name, chunk.cells(name))
            return parse_vectors(values) if chunk.stored.get(name) == "vector" else values

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            table = pa.table(list(pool.map(typed, self.specs)), list(self.specs))
        return without_sentinels(to_frame(table), self.na)

    def values(self, name: str, cells: pa.Array) -> pa.Array:
        cells, spec = without_markers(cells, self.markers[name]), self.specs[name]
        return unguarded(cells) if spec == LABELS else spec.parse(cells)


def settle_types(
    chunks: Iterable[TextChunk], again: Callable[[], Iterable[TextChunk]], options: ReadOptions
) -> tuple[TextTypes, dict[str, pa.Array]]:
    """Read all the `chunks`, and give each column the narrowest kind that holds every cell.

    They are read `again` to find the line of a faulty cell. Also returned are the last chunk's
    values, for the columns where the reading has yielded them.
    """
    columns: dict[str, TextColumn] = {}

    def add(name: str, chunk: TextChunk) -> None:
        if chunk.stored.get(name) == "number":  # the reader spelled them so
            columns[name].decimal = options.decimal or "."
        if name not in options.text:
            cells = chunk.columns[name]
            columns[name].add(without_markers(cells, options.na) if options.na else cells)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for chunk in chunks:
            for name in chunk.columns:
                columns.setdefault(name, TextColumn(name, options.decimal, options.dayfirst))
            list(pool.map(add, chunk.columns, repeat(chunk)))
    needed = {column.needed_decimal for column in columns.values()} - {None}
    decimal = needed.pop() if len(needed) == 1 else chunk.likely_decimal

    types = TextTypes({}, {}, options.na)
    spellings = defaultdict(list)
    for name, column in columns.items():
        is_empty = not column.n_cells and name not in options.text
        if is_empty and name.startswith("Unnamed: "):
            continue
        try:
            spec = ColumnSpec("number") if is_empty else column.spec(decimal)
        except UnreadableCell as error:
            raise _located(error, name, again()) from None
        markers = column.missing_markers(spec)
        types.specs[name], types.markers[name] = spec, [*markers, *options.na]
        if markers:
            spellings[listed(sorted(map(repr, markers)))].append(repr(name))
    for spelled, where in spellings.items():
        notify(f"{spelled} means missing in column(s) {listed(where)}")
    if n_dropped := len(columns) - len(types.specs):
        notify(f"dropped {n_dropped} column(s) with no name and no values")
    return types, {name: columns[name].last_values(spec) for name, spec in types.specs.items()}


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


def _located(error: UnreadableCell, name: str, chunks: Iterable[TextChunk]) -> ValueError:
    place = "a cell"
    for chunk in chunks:
        if (row := compute.index(chunk.cells(name), error.text).as_py()) >= 0:
            place = f"line {chunk.lines[row]}" + (f" of {chunk.file}" if chunk.file else "")
            break
    cure = "mend it, or give it to --na, or the column to --text"
    if error.is_ambiguous:
        cure = "its mark could set off decimals or thousands, so set --decimal"
    return ValueError(f"column {name!r} holds numbers, but {place} has {error}: {cure}")
