"""Tables that are too large to hold, read a piece at a time: here, or on Dask's workers."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import dataset

from fourierswarm.columns.frames import as_frame, is_table
from fourierswarm.core import cluster
from fourierswarm.data import blocks, decode, formats
from fourierswarm.data.tables import Options, explained, tidy

_LARGE_ROWS, _LARGE_BYTES, _PACKING = 250_000, 2**25, 4
_USUAL_COLUMNS = 100  # a wider table is large at fewer rows
_PIECE_CELLS = 2**20

Work = Callable[[int, Iterable[pd.DataFrame]], Any]


def _as_it_is(frame: pd.DataFrame, labels: Collection[Any], notes: list[str]) -> pd.DataFrame:
    return frame


@dataclass(frozen=True)
class Pieces:
    """A table in parts. Each can be read by itself, and gives one frame of raw rows after another.

    Attributes
    ----------
    parts : callable
        Lists the parts, in order.
    read : callable
        From a part to its frames.
    typed : callable
        From raw rows, the columns that must stay labels, and a list for notes, to typed rows.
    """

    parts: Callable[[], Iterable[Any]]
    read: Callable[[Any], Iterable[pd.DataFrame]]
    typed: Callable[[pd.DataFrame, Collection[Any], list[str]], pd.DataFrame] = _as_it_is
    name: str | None = None
    is_table: bool = True
    on_dask: bool = False

    def fold(self, work: Work, merge: Callable[[Any, Any], Any]) -> Any:
        """Merge ``work(number, frames)`` over the parts, in order."""
        on_part = partial(_on_part, work, self.read, self.name)
        if self.on_dask:
            return cluster.fold(on_part, merge, list(self.parts()))
        with explained(self.name):
            return reduce(merge, (work(n, self.read(part)) for n, part in enumerate(self.parts())))


def _on_part(work: Work, read: Any, name: str | None, number: int, part: Any) -> Any:
    with explained(name):
        return work(number, read(part))


def of_data(data: Any) -> Pieces:
    """A Dask frame or array by its partitions, or anything else as one part."""
    if cluster.is_dask(data):
        parts = partial(cluster.partitions, data)
        return Pieces(parts, _slices, is_table=is_table(data), on_dask=True)
    return Pieces(lambda: [data], _slices, is_table=is_table(data))


def of_file(path: Path, options: Options, on_dask: bool = False) -> Pieces | None:
    """A large Parquet or CSV file, or None for one that is better read whole."""
    if str(path) == "-" or not (path.is_dir() or path.is_file()):
        return None
    with explained(str(path)):
        if path.is_dir() or decode.start_of(path).startswith(formats.PARQUET):
            found = dataset.dataset(path.resolve(), format="parquet", partitioning="hive")
            if found.count_rows() * max(len(found.schema) / _USUAL_COLUMNS, 1) <= _LARGE_ROWS:
                return None
            parts, read = partial(_row_groups, found), partial(_batches, found.schema)
            return Pieces(parts, read, partial(_tidied, options), str(path), on_dask=on_dask)
        is_packed = decode.is_packed(path)
        if path.stat().st_size * (_PACKING if is_packed else 1) <= _LARGE_BYTES:
            return None
        text = blocks.TextFile.of(path.resolve(), options)
        if text is None:
            return None
        remote = on_dask and not is_packed  # a packed file can only be read from its start
        return Pieces(
            partial(text.blocks, remote), text.read, text.typed, str(path), on_dask=remote
        )


def _slices(part: Any) -> Iterator[pd.DataFrame]:
    frame = as_frame(part, "a partition")
    size = _PIECE_CELLS // max(frame.shape[1], 8) + 1
    return (frame.iloc[start : start + size] for start in range(0, max(len(frame), 1), size))


def _row_groups(found: dataset.Dataset) -> list[dataset.Fragment]:
    return [group for file in found.get_fragments() for group in file.split_by_row_group()]


def _batches(schema: Any, group: dataset.Fragment) -> Iterator[pd.DataFrame]:
    # By default, Arrow would hold a whole row group, however large.
    frugal = dataset.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False)
    size = _PIECE_CELLS // max(len(schema), 8) + 1
    for batch in group.to_batches(
        schema, batch_size=size, batch_readahead=0, fragment_scan_options=frugal, use_threads=False
    ):
        yield batch.to_pandas(use_threads=False).rename(columns=lambda name: str(name).strip())


def _tidied(
    options: Options, frame: pd.DataFrame, labels: Collection[Any], notes: list[str]
) -> pd.DataFrame:
    return tidy(frame, options.na, [*options.text, *labels], notes)
