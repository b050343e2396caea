"""Reads a batch under the reference's schema, in chunks, and says how its own schema differs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.names import is_numbered, match_names
from fourierswarm.data.encoder import Column, Encoded
from fourierswarm.data.schemas import type_name
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.monitoring.evidence.pool import Pool
from fourierswarm.monitoring.rows import Rows

KEPT_ROWS = 2048  # of a batch: the particles see these, and the pool sees them all


@dataclass(frozen=True)
class Schema:
    """The reference's column `names`; and for each watched column, its dtype and type in words.

    `as_text` has the columns that are left as text in a file, and read as the reference's were: a
    few rows cannot show that "007" is a label, or which way round "01/02/2024" is. `parsed` has
    the dates and booleans that were text in the reference's file, and may still be text in a frame.
    """

    names: tuple[Hashable, ...]
    is_table: bool
    dtypes: tuple[str, ...]
    types: tuple[str | None, ...]
    as_text: tuple[str, ...]
    parsed: tuple[Hashable, ...]

    @classmethod
    def of(cls, table: ChunkedTable, frame: pd.DataFrame, columns: Sequence[Column]) -> "Schema":
        watched = [frame[column.name] for column in columns]
        types = tuple(type_name(cells) if cells.count() else None for cells in watched)
        dtypes = tuple(str(cells.dtype) for cells in watched)
        as_text = tuple(
            str(column.name)
            for column, held in zip(columns, types, strict=True)
            if column.use != "gaps" and (held == "text" or column.name in table.specs)
        )
        parsed = tuple(
            column.name
            for column, held in zip(columns, types, strict=True)
            if column.name in table.specs and held in ("dates", "booleans")
        )
        is_table = table.is_table and not is_numbered(frame)
        return cls(tuple(frame.columns), is_table, dtypes, types, as_text, parsed)


@dataclass(frozen=True)
class Batch:
    """A batch's summed features, and a random few of its rows with the `keys` that chose them.

    `broken` has the watched columns that are missing or retyped, and `added` those that are new
    or differently named.
    """

    n_rows: int
    sums: np.ndarray
    rows: Rows
    keys: np.ndarray
    broken: dict[Hashable, str]
    added: dict[Hashable, str]


def open_batch(data: TableLike, schema: Schema, options: ReadOptions) -> ChunkedTable:
    """`options` apply to a file."""
    header = True if options.header is None and schema.is_table else options.header
    options = replace(options, text=[*options.text, *schema.as_text], header=header)
    return open_table(_as_table(data, schema), options)


def read_batch(table: ChunkedTable, schema: Schema, pool: Pool, seed: int) -> Batch:
    """Raises ``ValueError`` if it has no rows, or is nothing like the reference."""
    # Cells that came as text have no type of their own to check.
    checked = (
        None
        if column.name in table.specs
        and (str(column.name) in schema.as_text or column.use == "gaps")
        else held
        for column, held in zip(pool.encoder.columns, schema.types, strict=True)
    )
    schema = replace(schema, types=tuple(checked), is_table=schema.is_table and table.is_table)
    batch = table.fold(partial(_read_part, schema, pool, seed), _merge)
    if batch is None:
        raise ValueError("the batch is empty: it has no rows")
    return batch


def _as_table(data: TableLike, schema: Schema) -> TableLike:
    """One row may come as a dict or a Series of its cells, or as a flat array."""
    if isinstance(data, dict) and not all(map(pd.api.types.is_list_like, data.values())):
        return pd.DataFrame([data])
    if len(schema.types) == 1 or not isinstance(data, pd.Series | np.ndarray) or data.ndim != 1:
        return data
    if isinstance(data, pd.Series):
        return pd.DataFrame([data.to_dict()]) if data.index.isin(schema.names).any() else data
    return data[None] if len(data) else data


def _read_part(
    schema: Schema, pool: Pool, seed: int, part: int, frames: Iterable[pd.DataFrame]
) -> Batch | None:
    rng = np.random.default_rng([seed, part])
    chunks = (_read_chunk(schema, pool, frame, rng) for frame in filter(len, frames))
    return reduce(_merge, chunks, None)


def _read_chunk(schema: Schema, pool: Pool, frame: pd.DataFrame, rng: np.random.Generator) -> Batch:
    columns = pool.encoder.columns
    frame, added = _named(frame, schema, columns)
    read, broken = [], dict[Hashable, str]()
    for column, dtype, held in zip(columns, schema.dtypes, schema.types, strict=True):
        numbers, change = _read_column(frame, column, dtype, held, column.name in schema.parsed)
        read.append(numbers)
        broken |= {column.name: change} if change else {}
    if unread := [column.name for column in columns if column.name not in frame]:
        frame = frame.reindex(columns=[*frame.columns, *unread])
    rows = Rows.of(pool.encoder, frame, read)
    sums = pool.sums(Encoded(pool.encoder, rows.cells), np.zeros(len(rows), int), 1)[0]
    return _thinned(Batch(len(rows), sums, rows, rng.random(len(rows)), broken, added))


def _named(
    frame: pd.DataFrame, schema: Schema, columns: Sequence[Column]
) -> tuple[pd.DataFrame, dict[Hashable, str]]:
    """The frame under the reference's names, matched by position if either side has none."""
    watched = {column.name for column in columns}
    if not schema.is_table or is_numbered(frame):
        for names in (schema.names, [name for name in schema.names if name in watched]):
            if len(names) == frame.shape[1]:
                return frame.set_axis(list(names), axis=1), {}
        raise ValueError(
            f"mismatched widths: the batch has {frame.shape[1]} columns, "
            f"and the reference has {len(schema.names)}"
        )
    known = set(schema.names)
    if known.issuperset(frame.columns):
        return frame, {}
    with collected():  # the check lists the renamed columns
        named = match_names(frame, schema.names)
    if watched.isdisjoint(named.columns):
        has = listed(list(map(repr, frame.columns)))
        raise ValueError(f"the batch has none of the reference's columns: it has {has}")
    added = {
        name: f"is called {own!r}" if name in known else "is new"
        for name, own in zip(named.columns, frame.columns, strict=True)
        if own not in known
    }
    return named, added


def _read_column(
    frame: pd.DataFrame, column: Column, dtype: str, held: str | None, may_be_text: bool
) -> tuple[np.ndarray, str | None]:
    """The column's numbers, which are all gaps if it cannot be read; and what is wrong with it."""
    change = "is missing"
    if column.name in frame:
        cells = frame[column.name]
        is_alike = held is None or str(cells.dtype) == dtype != "object" or not cells.count()
        holds = held if is_alike else type_name(cells)
        is_kept = holds == held or (may_be_text and holds == "text")
        change = "" if is_kept else f"holds {holds}, where the reference holds {held}"
        try:
            return column.read(cells), change
        except ValueError as error:
            change = change or f"cannot be read ({error})"
    return column.read(pd.Series(np.nan, range(len(frame)))), change


def _merge(a: Batch | None, b: Batch | None) -> Batch | None:
    if a is None or b is None:
        return a or b
    rows, keys = a.rows.followed_by(b.rows), np.append(a.keys, b.keys)
    changes = b.broken | a.broken, b.added | a.added
    return _thinned(Batch(a.n_rows + b.n_rows, a.sums + b.sums, rows, keys, *changes))


def _thinned(batch: Batch) -> Batch:
    """The rows with the least keys are a random sample, in random order."""
    kept = np.argsort(batch.keys)[:KEPT_ROWS]
    return replace(batch, rows=batch.rows[kept], keys=batch.keys[kept])
