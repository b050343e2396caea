"""Parquet: one file, or a folder of parts as pandas, polars and Spark write it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fourierswarm._limits import check_shape
from fourierswarm._notes import listed, notify
from fourierswarm.columns.dtypes import to_frame
from fourierswarm.columns.text import LABELS, TextColumn

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")
_NESTED_DTYPE = re.compile(
    rb'(?<=")\w+[<(][^"]*\[pyarrow\]'
)  # pandas writes these, and cannot read them
# These keep the files of deleted rows beside the live ones, and tell them apart in a log.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class RowGroup:
    """A part of a table, with the values that its folders' names give it."""

    source: Path | bytes
    index: int
    partition: dict[str, pa.Scalar]


@dataclass(frozen=True)
class ParquetTable:
    """Row groups, and one schema that holds them all."""

    schema: pa.Schema
    groups: list[RowGroup]
    n_rows: int

    def whole(self) -> pd.DataFrame:
        check_shape(self.n_rows, len(self.schema))  # a small file can hold a lot
        parts = [part for group in self.groups for part in _tables(self.schema, 2**20, group)]
        return _as_frame(pa.concat_tables(parts or [self.schema.empty_table()]))


def read_group(schema: pa.Schema, n_rows: int, group: RowGroup) -> Iterator[pd.DataFrame]:
    """A row group, `n_rows` at a time."""
    return map(_as_frame, _tables(schema, n_rows, group))


def open_file(source: Path | bytes) -> ParquetTable | None:
    """None if this is no Parquet file."""
    try:
        file = _opened(source)
    except (pa.ArrowInvalid, OSError):
        return None
    groups = [RowGroup(source, index, {}) for index in range(file.num_row_groups)]
    return ParquetTable(file.schema_arrow, groups, file.metadata.num_rows)


def open_folder(folder: Path) -> ParquetTable:
    """Every Parquet file below `folder`. Folders such as ``year=2024`` become columns."""
    for pattern, format in _TABLE_LOGS.items():
        if next(folder.rglob(pattern), None):
            raise ValueError(
                f"this is a {format} table, whose files also hold deleted rows: "
                f"export it to plain Parquet, or read it with a library for {format}"
            )
    files, strays = {}, []
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        relative = path.relative_to(folder)
        if any(name[0] in "._" and "=" not in name for name in relative.parts):
            continue  # markers, checksums and unfinished output
        if file := open_file(path.resolve()):
            files[relative] = file
        elif ".parquet" in path.suffixes:
            raise ValueError(f"its part {relative} is damaged or cut short")
        else:
            strays.append(relative)
    if not files:
        raise ValueError("this folder holds no Parquet files")
    if strays:
        notify(f"skipped {listed(strays)}: not Parquet")

    schema = _common_schema([file.schema for file in files.values()])
    partitions = _partition_columns(list(files), schema.names)
    for name, values in partitions.items():
        schema = schema.append(pa.field(name, values.type))
    groups = [
        RowGroup(group.source, group.index, {name: own[at] for name, own in partitions.items()})
        for at, file in enumerate(files.values())
        for group in file.groups
    ]
    return ParquetTable(schema, groups, sum(file.n_rows for file in files.values()))


def _opened(source: Path | bytes) -> parquet.ParquetFile:
    return parquet.ParquetFile(
        pa.BufferReader(source) if isinstance(source, bytes) else source,
        buffer_size=2**20,  # or Arrow would hold a whole row group, however large
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # Spark's timestamps reach beyond those in nanoseconds
    )


def _tables(schema: pa.Schema, n_rows: int, group: RowGroup) -> Iterator[pa.Table]:
    with _opened(group.source) as file:
        for batch in file.iter_batches(n_rows, [group.index], use_threads=False):
            columns = (
                batch.columns
                if batch.schema.equals(schema)
                else [
                    batch[field.name].cast(field.type, safe=False)
                    if field.name in batch.schema.names
                    else pa.repeat(
                        group.partition.get(field.name, pa.scalar(None, field.type)), len(batch)
                    )
                    for field in schema
                ]
            )
            yield pa.table(columns, schema=schema)


def _as_frame(table: pa.Table) -> pd.DataFrame:
    """What pandas stored as a named index is data."""
    metadata = {
        key: _NESTED_DTYPE.sub(b"object", own) for key, own in (table.schema.metadata or {}).items()
    }
    frame = to_frame(table.replace_schema_metadata(metadata))
    names = [name for name in frame.index.names if name is not None and name not in frame]
    names = [name for name in names if not _UNNAMED_INDEX.fullmatch(str(name))]
    return frame.reset_index(names) if names else frame


def _common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    types: dict[str, list[pa.DataType]] = {}
    for field in (field for schema in schemas for field in schema):
        if not _UNNAMED_INDEX.fullmatch(field.name):
            is_coded = pa.types.is_dictionary(field.type)
            types.setdefault(field.name, []).append(
                field.type.value_type if is_coded else field.type
            )
    if partial := [repr(name) for name, own in types.items() if len(own) < len(schemas)]:
        text = f"only some parts have the column(s) {listed(partial)}; it is missing in the others"
        notify(text)
    return pa.schema({name: _common_type(name, own) for name, own in types.items()})


def _common_type(name: str, types: list[pa.DataType]) -> pa.DataType:
    with suppress(pa.ArrowException):
        schemas = [pa.schema({name: each}) for each in types]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    held = {str(each): each for each in types if not pa.types.is_null(each)}
    if all(pa.types.is_timestamp(each) or pa.types.is_date(each) for each in held.values()):
        return pa.timestamp("us")
    if any(map(pa.types.is_nested, held.values())):
        raise ValueError(f"its parts hold column {name!r} as {listed(held)}: give it one type")
    text = f"its parts hold column {name!r} as {listed(held)}, so it is read as text"
    notify(text)
    return pa.large_string()


def _partition_columns(paths: list[Path], stored: list[str]) -> dict[str, pa.Array]:
    """For each key in the folders' names, each file's value, typed as a CSV's cells are."""
    pairs = [[name.split("=", 1) for name in path.parent.parts if "=" in name] for path in paths]
    values = [{unquote(key): unquote(value) for key, value in own} for own in pairs]
    columns = {}
    for key in dict.fromkeys(key for own in values for key in own if key not in stored):
        given = [own.get(key, _NULL_PARTITION) for own in values]
        cells = pa.array([None if cell == _NULL_PARTITION else cell for cell in given], pa.string())
        column, spec = TextColumn(key, decimal="."), LABELS
        column.add(cells, np.arange(len(cells)))
        with suppress(ValueError):
            spec = column.spec()
        parsed = spec.parse(cells)
        columns[key] = parsed if parsed.null_count == cells.null_count else cells
    return columns
