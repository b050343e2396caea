"""Tables that are read a chunk at a time: here, or on Dask's workers. One in memory is one part."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, count, islice
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from fourierswarm._limits import check_memory, check_shape
from fourierswarm._notes import collected, notify
from fourierswarm.columns.dtypes import to_frame
from fourierswarm.columns.frames import TableLike, as_frame, is_table
from fourierswarm.columns.labels import without_slips
from fourierswarm.columns.names import distinct_names
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core import cluster
from fourierswarm.io import databases, sources, streams, typed
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.text.clean_csv import read_clean
from fourierswarm.io.text.column_types import TextTypes, settle_types, without_sentinels
from fourierswarm.io.text.table import TextChunk, joined, text_chunks

LARGE_ROWS = 250_000  # of a typed table with up to 100 columns; a wider one has fewer
LARGE_BYTES = 2**25  # of text, once unpacked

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
        frames, n_bytes = [], 0
        for frame in self.map(pd.DataFrame):
            frames.append(frame)
            n_bytes += frame.memory_usage().sum()
            check_memory(n_bytes, "joining the rows that were read so far", "give a sample of them")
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
        for first in count(0, step := 8):  # sent together, since this process holds them meanwhile
            if not (some := list(islice(parts, None if at_once else step))):
                return
            yield cluster.fold(partial(on_part, first), merge, some)


def open_table(
    source: TableLike,
    options: ReadOptions | None = None,
    on_dask: bool = False,
    whole: bool = False,
) -> ChunkedTable:
    """A frame, an array or any source. A large source stays where it is, unless wanted `whole`."""
    if isinstance(source, ChunkedTable):
        return source
    if cluster.is_dask(source):
        parts = cluster.partitions(source)
        return ChunkedTable(parts.copy, _slices, is_table=is_table(source), on_dask=True)
    if not sources.is_source(source):
        frame = as_frame(source, "the table")
        return ChunkedTable([frame].copy, _slices, frame, is_table=is_table(source))
    name, options = sources.name_of(source), options or ReadOptions()
    with streams.naming(name), _notes_about(name):
        table = _open_source(source, options, whole)
    if table.frame is not None:
        return table
    return replace(table, name=name, on_dask=on_dask and table.on_dask)


@contextmanager
def _notes_about(name: str | None) -> Iterator[None]:
    with collected() as notes:
        yield
    notify(*(f"{name}: {note}" if name else note for note in notes))


def _open_source(source: TableLike, options: ReadOptions, whole: bool) -> ChunkedTable:
    files = sources.files_of(source)
    stream = databases.live_rows(files) if files else source
    parts = typed.of_files(files) if stream is None else typed.of_stream(stream)
    if parts is None:
        return _open_text(files, options, whole)
    schema, parts = typed.united(parts)
    n_rows, places = sum(part.n_rows for part in parts), {part.place for part in parts}
    read = partial(typed.tables_of, schema, _chunk_rows(len(schema)))
    if whole or places == {"memory"} or n_rows * max(len(schema) / 100, 1) <= LARGE_ROWS:
        check_shape(n_rows, len(schema))  # a small file can hold a lot
        frame = _tidied(pa.concat_tables(chain.from_iterable(map(read, parts))), options)
        return open_table(without_slips(frame, options.text))
    _tidied(schema.empty_table(), options)  # for its notes, which the chunks do not repeat
    return ChunkedTable(parts.copy, partial(_of_part, read, options), on_dask=places == {"source"})


def _open_text(files: list[streams.File], options: ReadOptions, whole: bool) -> ChunkedTable:
    if len(files) == 1 and not (files[0].name or files[0].member):
        data = streams.read_bytes(files[0], None if whole else LARGE_BYTES)
        if data and (clean := read_clean(data, options)):
            return replace(open_table(clean[0]), specs=clean[1])
        files = [streams.File(data)] if data else files
    chunks, again = text_chunks(files, options), partial(text_chunks, files, options, quiet=True)
    held, n_bytes = [], 0
    for chunk in chunks:
        held.append(chunk)
        # A cell's offset takes 8 bytes, where its separator took one.
        n_bytes += sum(cells.nbytes - 7 * len(cells) for cells in chunk.columns.values())
        if not whole and n_bytes > LARGE_BYTES and len(held) > 1:
            first = (held.pop(0) for _ in range(len(held)))  # so that none outlives its turn
            types, _ = settle_types(chain(first, chunks), again, options)
            return ChunkedTable(again, partial(_of_text, types), on_dask=True, specs=types.specs)
        streams.check_size(n_bytes)
    held = [joined(held)]
    types, parsed = settle_types(held, again, options)
    frame = without_slips(types.apply(held[0], parsed), options.text)
    return replace(open_table(frame), specs=types.specs)


def _tidied(table: pa.Table, options: ReadOptions) -> pd.DataFrame:
    """A table that came with its types, with distinct names and without the user's sentinels."""
    frame = to_frame(table)
    return without_sentinels(frame.set_axis(distinct_names(frame), axis=1), options.na)


def _chunk_rows(n_columns: int) -> int:
    return 2**20 // max(n_columns, 8) + 1


def _slices(part: TableLike) -> Frames:
    frame = as_frame(part, "a partition")
    size = _chunk_rows(frame.shape[1])
    return (frame.iloc[start : start + size] for start in range(0, max(len(frame), 1), size))


def _of_part(read: Callable, options: ReadOptions, part: typed.Part) -> Frames:
    for table in read(part):
        with collected():
            frame = _tidied(table, options)
        yield from _slices(frame)


def _of_text(types: TextTypes, chunk: TextChunk) -> Frames:
    return [types.apply(chunk)]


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
