"""Tables that come with their types, as parts that give Arrow batches under one schema."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, groupby
from typing import IO, Any, Literal

import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from fourierswarm._notes import listed, notify
from fourierswarm.columns.dtypes import to_arrow
from fourierswarm.columns.frames import SOURCES, as_frame, is_table
from fourierswarm.columns.names import check_parts
from fourierswarm.columns.text import LABELS, TextColumn
from fourierswarm.io import arrays, databases, streams
from fourierswarm.io.streams import File

Batches = Iterable[pa.RecordBatch | pa.Table]


@dataclass(frozen=True)
class Part:
    """A row group, a file or a piece of a stream. `read` takes the number of rows in a batch.

    The `partition` has the values that its folders' names give it. Only a part whose `place` is
    its source can be read by another process.
    """

    schema: pa.Schema
    n_rows: int
    read: Callable[[int], Batches]
    partition: dict[str, Any] = field(default_factory=dict)
    place: Literal["source", "spool", "memory"] = "source"


def of_files(files: list[File]) -> list[Part] | None:
    """None if the files hold text, or are workbooks."""
    parts: list[Part] = []
    for file in files:
        with streams.naming(file.name):
            own = _of_file(file)
        if own is None and (parts or any(".parquet" in (each.name or "") for each in files)):
            raise ValueError(f"its part {file.name} is damaged, cut short or in another format")
        if own is None:
            return None
        parts += [replace(part, partition=file.partition) for part in own]
    return parts


def of_stream(source: Any) -> list[Part]:
    """An Arrow dataset is read where it is. Anything else is read once, into a temporary file."""
    if hasattr(source, "get_fragments"):
        return [Part(source.schema, source.count_rows(), partial(_of_dataset, source))]
    if hasattr(source, "__arrow_c_stream__"):
        source = pa.RecordBatchReader.from_stream(source)
    spool = _Spool(2**26)
    parts = []
    tables = map(_as_arrow, source.to_batches() if hasattr(source, "to_batches") else source)
    for schema, alike in groupby(tables, lambda table: table.schema):
        for table in _joined(alike, 2**20 // max(len(schema), 8)):
            start = spool.tell()
            with pa.ipc.new_stream(spool, schema) as writer:
                writer.write_table(table)
            read = partial(spool.batches, start, spool.tell())
            parts.append(Part(schema, len(table), read, place="spool"))
    if not parts:
        raise ValueError("the source has no rows; a stream or an iterator can be read only once")
    return parts


def united(parts: list[Part]) -> tuple[pa.Schema, list[Part]]:
    """One schema that holds all the parts, whose partitions are typed as a CSV's cells are."""
    schema = _common_schema([part.schema for part in parts])
    partitions = {}
    keys = dict.fromkeys(key for part in parts for key in part.partition)
    for key in [key for key in keys if key not in schema.names]:
        cells = pa.array([part.partition.get(key) for part in parts], pa.string())
        column, spec = TextColumn(key, decimal="."), LABELS
        column.add(cells)
        with suppress(ValueError):
            spec = column.spec()
        parsed = spec.parse(cells)
        partitions[key] = parsed if parsed.null_count == cells.null_count else cells
        schema = schema.append(pa.field(key, partitions[key].type))
    return schema, [
        replace(part, partition={key: values[at] for key, values in partitions.items()})
        for at, part in enumerate(parts)
    ]


def tables_of(schema: pa.Schema, n_rows: int, part: Part) -> Iterator[pa.Table]:
    """The part under the `schema`, about `n_rows` at a time."""
    for table in _joined(part.read(n_rows), n_rows) if part.n_rows else [schema.empty_table()]:
        columns = table.columns
        if table.column_names != schema.names:
            own = dict(zip(table.column_names, columns, strict=True))
            columns = [
                own[name] if name in own else pa.repeat(part.partition.get(name), len(table))
                for name in schema.names
            ]
        yield pa.table(list(map(_cast, columns, schema)), schema=schema)


def _cast(column: pa.Array, wanted: pa.Field) -> pa.Array:
    options = compute.CastOptions(wanted.type, allow_time_truncate=True, allow_float_truncate=True)
    try:
        return column if column.type == wanted.type else compute.cast(column, options=options)
    except pa.ArrowException:
        raise ValueError(
            f"its parts hold column {wanted.name!r} as {column.type} and as {wanted.type}: "
            "give it one type"
        ) from None


def _joined(batches: Batches, n_rows: int) -> Iterator[pa.Table]:
    held, n_held = [], 0
    for batch in batches:
        held.append(pa.table(batch))
        if (n_held := n_held + len(batch)) >= n_rows:
            yield pa.concat_tables(held)
            held, n_held = [], 0
    if held:
        yield pa.concat_tables(held)


def _of_file(file: File) -> list[Part] | None:
    """The content decides the format, since a pipe has no name and a name can be wrong."""
    start = file.start()
    if databases.is_database(start):
        return of_stream(databases.read_database(file))
    if file.member is not None and not start.startswith((b"PK", b"\xd0\xcf")):
        raise ValueError("only a database or a workbook has tables with names")
    if not start.startswith((b"PAR1", b"ARROW1\0", b"\xff" * 4, b"\x93NUMPY", b"PK\3\4")):
        return None
    if file.start(unpack=False) != start:
        file = replace(file, path=streams.read_bytes(file))
    with file.open() as opened:
        if start.startswith(b"PAR1"):
            return _of_parquet(file, opened)
        if arrays.is_numpy(opened):
            array = arrays.read_array(opened, ("x_train", "x", "X", "data"), ranks=range(2, 33))
            table = _as_arrow(pd.DataFrame(array) if array.dtype.names else as_frame(array, "it"))
            return [Part(table.schema, len(table), lambda n_rows: [table], place="memory")]
    if start.startswith(b"PK"):
        return None
    sizes = [(batch.schema, len(batch)) for batch in _of_feather(file)]
    return [Part(_plain(sizes[0][0]), sum(n for _, n in sizes), partial(_of_feather, file))]


def _of_feather(file: File, n_rows: int = 0) -> Batches:
    with file.open() as opened:
        if opened.peek(1).startswith(b"\xff"):  # Arrow's streaming format
            yield from (reader := pa.ipc.open_stream(opened))
        else:
            reader = pa.ipc.open_file(opened)
            yield from map(reader.get_batch, range(reader.num_record_batches))
        yield reader.schema.empty_table()


def _parquet(opened: IO[bytes]) -> parquet.ParquetFile:
    return parquet.ParquetFile(
        opened,
        buffer_size=2**20,  # or Arrow would hold a whole row group, however large
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # Spark's timestamps reach beyond those in nanoseconds
    )


def _of_parquet(file: File, opened: IO[bytes]) -> list[Part] | None:
    try:
        reader = _parquet(opened)
    except (pa.ArrowInvalid, OSError):
        return None
    schema = _plain(reader.schema_arrow)
    # pandas stores an evenly spaced index in the metadata alone.
    index = next(iter((reader.schema_arrow.pandas_metadata or {}).get("index_columns", [])), None)
    name, steps = None, range(0)
    if isinstance(index, dict) and index["name"] not in (None, *schema.names):
        steps = range(index["start"], index["stop"], index["step"])
        if len(steps) == reader.metadata.num_rows:
            schema = schema.insert(0, pa.field(name := str(index["name"]), pa.int64()))
    groups = map(reader.metadata.row_group, range(reader.num_row_groups))
    sizes = [group.num_rows for group in groups] or [0]
    return [
        Part(schema, size, partial(_of_group, file, group, name, steps[end - size : end]))
        for group, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True))
    ]


def _of_group(file: File, group: int, index: str | None, steps: range, n_rows: int) -> Batches:
    with file.open() as opened:
        for batch in _parquet(opened).iter_batches(n_rows, [group], use_threads=False):
            own, steps = steps[: len(batch)], steps[len(batch) :]
            yield batch.append_column(index, pa.array(own, pa.int64())) if index else batch


def _plain(schema: pa.Schema) -> pa.Schema:
    """What pandas stored as a named index is data, and its dtypes apply only to stored columns."""
    described = schema.pandas_metadata or {}
    index, unnamed = described.get("index_columns", []), r"__(index_level_\d+|null_dask_index)__"
    fields = [each for each in schema if not re.fullmatch(unnamed, each.name)]
    plain = pa.schema(sorted(fields, key=lambda each: each.name not in index))
    names = set(plain.names)
    columns = [
        column
        for column in described.get("columns", [])
        if column.get("field_name") in names
        and not re.fullmatch(r"\w+[<(].*\[pyarrow\]", column["numpy_type"])  # pandas cannot read it
    ]
    described |= {"index_columns": [], "column_indexes": [], "columns": columns}
    return plain.with_metadata({"pandas": json.dumps(described)}) if columns else plain


def _of_dataset(dataset: Any, n_rows: int) -> Batches:
    return dataset.to_batches(batch_size=n_rows, batch_readahead=1, fragment_readahead=1)


class _Spool(tempfile.SpooledTemporaryFile):
    """Tables in memory, or past its size in a file that has no name and goes with the last part."""

    def batches(self, start: int, end: int, n_rows: int) -> Batches:
        self.seek(start)
        return pa.ipc.open_stream(self.read(end - start))

    def __del__(self) -> None:
        self.close()


def _as_arrow(item: Any) -> pa.Table:
    if isinstance(item, pa.RecordBatch | pa.Table):
        return pa.table(item)
    if isinstance(item, dict) or not (is_table(item) or getattr(item, "ndim", 0) == 2):
        raise ValueError(f"it gives a {type(item).__name__}, not a table; a source is {SOURCES}")
    frame = as_frame(item, "a part")
    return pa.table({str(name): _array(cells) for name, cells in frame.items()})


def _array(cells: pd.Series) -> pa.Array:
    if cells.dtype == object and not cells.count():  # as a query's chunk gives a column of gaps
        return pa.nulls(len(cells))
    return pa.array(cells) if cells.dtype == "category" else to_arrow(cells)


def _common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    check_parts([schema.names for schema in schemas])
    types: dict[str, list[pa.DataType]] = {}
    for each in (each for schema in schemas for each in schema):
        is_coded = pa.types.is_dictionary(each.type)
        types.setdefault(each.name, []).append(each.type.value_type if is_coded else each.type)
    return pa.schema({name: _common_type(name, own) for name, own in types.items()})


def _common_type(name: str, types: list[pa.DataType]) -> pa.DataType:
    held = {str(each): each for each in types if not pa.types.is_null(each)}
    if len(held) > 1 and all(each.startswith(("timestamp", "date")) for each in held):
        zones = {getattr(each, "tz", None) for each in held.values()}
        return pa.timestamp("us", zones.pop() if len(zones) == 1 else None)  # "ns" ends in 2262
    with suppress(pa.ArrowException):
        schemas = [pa.schema({name: each}) for each in types]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    if any(map(pa.types.is_nested, held.values())):
        raise ValueError(f"its parts hold column {name!r} as {listed(held)}: give it one type")
    notify(f"its parts hold column {name!r} as {listed(held)}, so it is read as text")
    return pa.large_string()
