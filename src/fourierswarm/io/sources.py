"""Where a table is kept: the files of a path, a glob or a URL, or the tables of a stream."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import fsspec
import pyarrow as pa
from narwhals.dependencies import is_into_dataframe, is_into_series

from fourierswarm._files import PathLike, as_url, table_rank
from fourierswarm._notes import listed, notify
from fourierswarm.core.cluster import is_dask
from fourierswarm.io.streams import File, naming


def is_source(data: object) -> bool:
    """Whether `open_table` must open `data`, which is then no table or array in memory."""
    if isinstance(data, list | tuple):
        return bool(data) and (all(map(_is_path, data)) or all(map(_is_frame, data)))
    if isinstance(data, str | os.PathLike | Iterator) or is_dask(data):
        return True
    # The methods of a `ChunkedTable`, of an Arrow dataset, and of a query's result.
    methods = "whole", "to_batches", "__arrow_c_stream__"
    is_stream = any(hasattr(type(data), name) for name in methods)
    return is_stream and not (_is_frame(data) or is_into_series(data))


def name_of(source: object) -> str | None:
    """What messages call a path. A URL loses its password and its signature."""
    if not isinstance(source, str | os.PathLike):
        return None
    if url := as_url(source):
        return re.sub(r"(?<=://)[^/]*:[^/]*@|\?[^/]*=.*", "", url)
    return "standard input" if str(source) == "-" else os.fspath(source)


def files_of(source: Any) -> list[File]:
    """The table files of a path, a list of paths or an open file; none for any other source."""
    if isinstance(source, list | tuple) and _is_path(source[0]):
        return [file for path in source for file in _named_files(path)]
    if hasattr(source, "read") and hasattr(source, "readline"):
        data = source.read()
        return [File(data.encode() if isinstance(data, str) else data)]
    if not isinstance(source, str | os.PathLike):
        return []
    if os.fspath(source) == "-":
        return files_of(sys.stdin.buffer)
    try:
        return _found(source)
    except (ImportError, OSError, ValueError):
        raise
    except Exception as error:  # each store's client has its own, such as for missing credentials
        raise ValueError(f"it cannot be reached ({type(error).__name__}: {error})") from error


def _named_files(path: PathLike) -> list[File]:
    with naming(name := name_of(path)):
        files = files_of(path)
    return [replace(file, name=f"{name}/{file.name}" if file.name else name) for file in files]


def _found(address: PathLike) -> list[File]:
    if url := as_url(address):
        protocol = url.partition("://")[0].rpartition("::")[2]
        if protocol not in fsspec.available_protocols():
            raise ValueError(
                f"fsspec has no file system for {protocol}://. For a database server, "
                "give a query's result: an Arrow stream, or pandas.read_sql with chunksize"
            )
        system, path = fsspec.url_to_fs(url)
    else:
        local = Path(address).expanduser().absolute()
        system, path = fsspec.filesystem("file"), local.as_posix()
        if local.exists() and not local.is_dir():  # a pipe can be read only once
            return [File(path) if local.is_file() else File(local.read_bytes())]
    if system.isfile(path):
        return [File(path, system)]
    whole, _, member = path.rpartition("#")
    if whole and system.isfile(whole):
        return [File(whole, system, member=member)]
    if system.isdir(path):
        return _tables_among(system, path, [path])
    if not (wildcard := re.search(r"/[^/]*[*?[]", path)):
        system.info(path)  # its error tells a missing file from a forbidden one
    if not (wildcard and (matches := system.glob(path))):
        raise FileNotFoundError(0, "no file matches")
    return _tables_among(system, path[: wildcard.start()], matches)


def _tables_among(system: Any, folder: str, starts: list[str]) -> list[File]:
    """Of the files at or below `starts`, those that are most surely tables."""
    files, seen = [], set[str]()
    paths = [path for start in starts for path in _below(system, start, seen)]
    for path in sorted(paths, key=PurePosixPath):
        name = path[len(folder) :].lstrip("/")
        # These mark checksums, logs, unfinished output and Excel's locks.
        if not any(part[0] in "._~" and "=" not in part for part in name.split("/")):
            pairs = [part.split("=", 1) for part in name.split("/")[:-1] if "=" in part]
            partition = {
                unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                for key, value in pairs
            }
            files.append(File(path, system, name, partition))
    ranks = [_rank(file) for file in files]
    if not (best := max(ranks, default=0)):
        raise ValueError("it holds no CSV, Parquet, Feather, Excel or JSON files")
    if others := [file.name for file, rank in zip(files, ranks, strict=True) if rank < best]:
        notify(f"skipped {listed(others)}: empty, or not of the others' format")
    return [file for file, rank in zip(files, ranks, strict=True) if rank == best]


def _rank(file: File) -> int:
    if rank := table_rank(str(file.name)):  # Spark leaves empty files among those of text
        return rank if rank == table_rank(".parquet") or file.system.size(file.path) else 0
    if "." in PurePosixPath(str(file.name)).name or re.search("README|LICEN[CS]E", str(file.name)):
        return 0
    is_parquet = file.start().startswith(b"PAR1")  # Hive's parts have no ending
    return table_rank(".parquet" if is_parquet else ".txt")


def _below(system: Any, start: str, seen: set[str]) -> Iterator[str]:
    """Links are followed, but only to what has not been `seen` under another name."""
    is_local = "file" in system.protocol
    entries = system.find(start, detail=True)
    for path in sorted(entries, key=lambda path: entries[path]["type"]):  # files before links
        real = os.path.realpath(path) if is_local else path
        if real not in seen:
            seen.add(real)
            is_folder = entries[path]["type"] != "file" and system.isdir(path)
            yield from _below(system, f"{path}/", seen) if is_folder else [path]


def _is_frame(data: object) -> bool:
    return isinstance(data, pa.RecordBatch) or is_into_dataframe(data)


def _is_path(item: object) -> bool:
    """A list of strings may also be a column of labels."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return table_rank(item) > 0 or ("/" in item and os.path.isdir(item))  # noqa: PTH112
