"""Tables that a library must read: those of SQLite and DuckDB files, and Delta tables."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
import pandas as pd
import pyarrow as pa

from fourierswarm._extras import require
from fourierswarm._notes import listed
from fourierswarm.io.streams import File


def is_database(start: bytes) -> bool:
    return start.startswith(b"SQLite format 3\0") or (start[8:12] == b"DUCK" and b"\0" in start)


def read_database(file: File) -> Iterator[Any]:
    """The table that the file's `member` names, or its only one, a frame or a batch at a time."""
    if isinstance(file.path, bytes) or (file.system and "file" not in file.system.protocol):
        raise ValueError("a database must be a plain file on this machine: copy it here")
    library: Any = sqlite3
    if not (is_sqlite := file.start().startswith(b"SQLite")):
        require("duckdb", "duckdb", "Reading a DuckDB file")
        import duckdb as library  # type: ignore[no-redef]
    try:
        if is_sqlite:
            connection = library.connect(f"{Path(file.path).as_uri()}?mode=ro", uri=True)
        else:  # or a view in the file could read any other file, or a URL
            connection = library.connect(file.path, True, {"enable_external_access": False})
        with closing(connection):
            query = _query(connection, file.member)
            if not is_sqlite:
                yield from pa.RecordBatchReader.from_stream(connection.sql(query))
                return
            result = connection.execute(query)
            names = [column[0] for column in result.description]
            while rows := result.fetchmany(2**14):
                yield pd.DataFrame(rows, columns=names, dtype=object)  # integers stay exact
    except library.Error as error:
        raise ValueError(f"the database cannot be read ({error})") from error


def _query(connection: Any, given: str | None) -> str:
    # DuckDB has this view too.
    listing = "select name from sqlite_master where type in ('table', 'view') order by name"
    names = [
        name for (name,) in connection.execute(listing).fetchall() if not name.startswith("sqlite_")
    ]
    chosen = [name for name in names if given is None or name.lower() == given.lower()]
    if len(chosen) != 1:
        raise ValueError(
            f"name one of its tables, as in FILE#TABLE: it has {listed(names, 20) or 'none'}"
        )
    return 'select * from "{}"'.format(chosen[0].replace('"', '""'))


def live_rows(files: list[File]) -> Any:
    """If these Parquet files belong to a Delta table, their rows that it has not deleted."""
    system = files[0].system or fsspec.filesystem("file")
    paths = [PurePosixPath(str(file.path)) for file in files if ".parquet" in (file.name or "")]
    if not paths or "http" in system.protocol:  # the web has no folders
        return None
    # A partition's folder, such as year=2024, is no table itself.
    folders = {folder for path in paths for folder in path.parents if "=" not in folder.name}
    for folder in sorted(filter(lambda folder: folder.name, folders), reverse=True):
        with suppress(PermissionError):  # the folders above may be somebody else's
            if system.exists(f"{folder}/_delta_log"):
                return _of_delta(system, folder, paths)
            is_hudi = system.exists(f"{folder}/.hoodie")
            if is_hudi or system.glob(f"{folder}/metadata/*.metadata.json"):
                raise ValueError(
                    "this is a Hudi or Iceberg table, whose files also hold deleted rows: "
                    "export it to plain Parquet, or give its library's Arrow stream"
                )
    return None


def _of_delta(system: Any, root: PurePosixPath, paths: list[PurePosixPath]) -> Any:
    if not all(path.is_relative_to(root) for path in paths):
        raise ValueError(f"it holds the Delta table {root.name} among other files: give that alone")
    require("deltalake", "delta", "Reading a Delta table")
    from deltalake import DeltaTable, exceptions
    from pyarrow.dataset import FileSystemDataset

    wanted = {str(path.relative_to(root)) for path in paths}
    url = str(root) if "file" in system.protocol else system.unstrip_protocol(str(root))
    try:
        table = DeltaTable(url)
        log = pa.table(table.get_add_actions()).select(["path", "modification_time"])
        times = {unquote(entry["path"]): entry["modification_time"] for entry in log.to_pylist()}
        try:
            whole = table.to_pyarrow_dataset()
        except exceptions.DeltaProtocolError:  # deletion vectors, or renamed columns
            if not wanted >= times.keys():
                raise
            return table.scan()
    except Exception as error:  # its Rust raises many kinds
        raise ValueError(f"its Delta table cannot be read ({error})") from error
    live = [each for each in whole.get_fragments() if each.path in wanted]
    live.sort(key=lambda each: (times[each.path], each.path))
    return FileSystemDataset(live, whole.schema, whole.format, whole.filesystem)
