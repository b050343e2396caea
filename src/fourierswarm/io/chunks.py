"""Tables that are read a chunk at a time: here, or on Dask's workers. One in memory is one part."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from fourierswarm._notes import collected
from fourierswarm.columns.frames import TableLike, as_frame, is_table
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core import cluster
from fourierswarm.io import json_records, parquet, streams, text_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.sheet import Sheet
from fourierswarm.io.tables import load_table, notes_about, tidied
from fourierswarm.io.text_types import TextTypes, settle_types

LARGE_ROWS = 250_000  # of a Parquet table with up to `_USUAL_COLUMNS`; a wider one has fewer
LARGE_BYTES = 2**25  # of a text file, once unpacked
_USUAL_COLUMNS = 100
_CHUNK_CELLS = 2**20
_PARTS_AT_ONCE = 8  # sent to a cluster together, where this process must hold them meanwhile

T = TypeVar("T")
Frames = Iterable[pd.DataFrame]


@dataclass(frozen=True)
class ChunkedTable:
    """A table in parts, each of which gives one typed frame after another, the same every time.

    Attributes
    ----------
    parts : callable
        Lists the parts, in order.
    read : callable
        From a part to its frames.
    frame : DataFrame or None
        The whole table, if it is in memory.
    is_table : bool
        False for an array, whose columns have no names.
    on_dask : bool
        Whether the parts are read on the current Dask scheduler.
    specs : dict
        Of the columns that were read from text.
    """

    parts: Callable[[], Iterable[Any]]
    read: Callable[[Any], Frames]
    frame: pd.DataFrame | None = None
    name: str | None = None
    is_table: bool = True
    on_dask: bool = False
    specs: Mapping[str, ColumnSpec] = field(default_factory=dict)

    def fold(self, work: Callable[[int, Frames], T], merge: Callable[[T, T], T]) -> T:
        """Merge ``work(number, frames)`` over the parts, in order."""
        with streams.naming(self.name):
            parts = self.parts()
        return reduce(merge, self._folded(work, merge, parts, isinstance(parts, list)))

    def map(self, work: Callable[[pd.DataFrame], T]) -> Iterator[T]:
        """``work(frame)`` for each chunk, in order, with few results held at a time."""
        if self.on_dask:
            for results in self._folded(partial(_mapped, work), list.__add__, self.parts(), False):
                yield from results
        else:
            with streams.naming(self.name):
                yield from (work(frame) for part in self.parts() for frame in self.read(part))

    def head(self) -> pd.DataFrame:
        """The first rows, read in this process. Errors do not get the file's name."""
        return next(replace(self, name=None, on_dask=False).map(pd.DataFrame.head))

    def whole(self) -> pd.DataFrame:
        """All the rows, in memory."""
        if self.frame is not None:
            return self.frame
        frames = list(self.map(pd.DataFrame))
        return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)

    def _folded(
        self,
        work: Callable[[int, Frames], T],
        merge: Callable[[T, T], T],
        parts: Iterable,
        at_once: bool,
    ) -> Iterator[T]:
        on_part = partial(_on_part, work, self.read, self.name)
        if not self.on_dask:
            yield from (on_part(0, number, part) for number, part in enumerate(parts))
            return
        parts = iter(parts)
        for first in count(0, _PARTS_AT_ONCE):
            if not (some := list(islice(parts, None if at_once else _PARTS_AT_ONCE))):
                return
            yield cluster.fold(partial(on_part, first), merge, some)


def open_table(
    source: TableLike, options: ReadOptions | None = None, on_dask: bool = False
) -> ChunkedTable:
    """A frame, an array, a Dask collection or a file. Only large Parquet and CSV stay on disk."""
    if isinstance(source, ChunkedTable):
        return source
    if cluster.is_dask(source):
        parts = cluster.partitions(source)
        return ChunkedTable(parts.copy, _slices, is_table=is_table(source), on_dask=True)
    if not isinstance(source, str | os.PathLike):
        frame = as_frame(source, "the table")
        return ChunkedTable([frame].copy, _slices, frame, is_table=is_table(source))
    path, options = Path(source), options or ReadOptions()
    with streams.naming(str(path)), notes_about(str(path)):
        large = _open_large(path, options) if path.is_dir() or path.is_file() else None
    if large is not None:
        return replace(large, name=str(path), on_dask=on_dask)
    table = load_table(source, options)
    return replace(open_table(table.frame), specs=table.specs)


def _open_large(path: Path, options: ReadOptions) -> ChunkedTable | None:
    if found := parquet.open_folder(path) if path.is_dir() else parquet.open_file(path.resolve()):
        if found.n_rows * max(len(found.schema) / _USUAL_COLUMNS, 1) <= LARGE_ROWS:
            return None
        return ChunkedTable(found.groups.copy, partial(_of_group, found.schema, options))
    with streams.unpacked(path) as file:
        start = file.read(LARGE_BYTES + 1)
    is_delimited = not (b"\0" in start or zipfile.is_zipfile(path) or json_records.is_json(start))
    if len(start) <= LARGE_BYTES or not is_delimited:
        return None
    options = replace(options, encoding=options.encoding or streams.detect_encoding(path))
    table = _text_table(path, options)
    types, _ = settle_types(table.names, table.sheets, table.likely_decimal, options)
    return ChunkedTable(
        lambda: _quietly(_sheets(path, options)),
        partial(_of_sheet, types),
        specs=types.specs,
    )


def _text_table(path: Path, options: ReadOptions) -> text_table.TextTable:
    return text_table.of_delimited(text_table.decoded(path, options), options)


def _sheets(path: Path, options: ReadOptions) -> Iterator[Sheet]:
    yield from _text_table(path, options).sheets


def _quietly(items: Iterator[T]) -> Iterator[T]:
    """The items, without the notes that making them gives: those came when the file was opened."""
    while True:
        with collected():
            item = next(items, None)
        if item is None:
            return
        yield item


def _chunk_rows(n_columns: int) -> int:
    return _CHUNK_CELLS // max(n_columns, 8) + 1


def _slices(part: TableLike) -> Frames:
    frame = as_frame(part, "a partition")
    size = _chunk_rows(frame.shape[1])
    return (frame.iloc[start : start + size] for start in range(0, max(len(frame), 1), size))


def _of_group(schema: Any, options: ReadOptions, group: parquet.RowGroup) -> Frames:
    frames = parquet.read_group(schema, _chunk_rows(len(schema)), group)
    return _quietly(tidied(frame, options) for frame in frames)


def _of_sheet(types: TextTypes, sheet: Sheet) -> Frames:
    return [types.apply(sheet)]


def _mapped(work: Callable[[pd.DataFrame], T], number: int, frames: Frames) -> list[T]:
    return list(map(work, frames))


def _on_part(
    work: Callable[[int, Frames], T],
    read: Callable[[Any], Frames],
    name: str | None,
    first: int,
    number: int,
    part: object,
) -> T:
    with streams.naming(name):
        return work(first + number, read(part))
