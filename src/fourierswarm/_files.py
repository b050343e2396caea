"""Writes a file whole or not at all."""

import errno
import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import psutil

PathLike = str | os.PathLike[str]

_DRAFT = re.compile(r"\.(?P<host>[0-9a-f]{8})[0-9a-f]{8}(-(?P<process>\d+))?\.part")


def as_url(path: PathLike) -> str | None:
    """The URL that a path spells, if any. ``pathlib`` makes one slash of its two."""
    text = path.as_posix() if isinstance(path, Path) else os.fspath(path)
    if not re.match(r"(\w+::)*[a-z][\w+]+:/", text, re.IGNORECASE):
        return None
    return re.sub(r"(^|::)([\w+]+):/(?!/)", r"\1\2://", re.sub("^file:/(?!/)", "file:///", text))


def table_rank(name: PathLike) -> int:
    """How surely a name is that of a table: from 3, for Parquet, to 0."""
    endings = (
        r"txt|dat|data|json",
        r"[ct]sv|tab|xls[xm]?|ods|jsonl|ndjson",
        r"parquet|parq|pq|feather|arrow",
    )
    name = os.fspath(name).lower()
    for rank, ending in enumerate(endings, 1):
        if re.search(rf"\.({ending})(\.(gz|gzip|bz2|xz|zst|zip|snappy))?$", name):
            return 0 if re.search(r"(^|/)(readme|licen[cs]e)\.", name) else rank
    return 0


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is completely written."""
    check_writable(path)
    target = Path(path).resolve()
    _remove_stale_drafts(target.parent)
    draft = target.with_name(f".{_host()}{secrets.token_hex(4)}-{os.getpid()}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        _move_into_place(draft, target)
    except OSError as error:
        if error.strerror is None:  # it is ours, and names its file
            raise
        raise type(error)(f"cannot write {path}: {error.strerror.lower()}") from error
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: PathLike) -> None:
    """Raise ``ValueError`` now if a file could not be written at `path` later."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: the folder {Path(path).parent} is read-only")


def _move_into_place(draft: Path, target: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, holds the target."""
    retry_seconds = (0.1, 0.4, 1.5, 3.0)
    for pause in retry_seconds:
        try:
            draft.replace(target)
            return
        except OSError as error:
            if error.errno == errno.EBUSY:  # Docker has mounted the file by itself
                _copy_into_place(draft, target)
                return
            if not isinstance(error, PermissionError):
                raise
        time.sleep(pause)
    beside = draft.replace(target.with_stem(f"{target.stem}-new"))
    raise PermissionError(f"cannot replace {target}, which is in use: the new file is {beside}")


def _copy_into_place(draft: Path, target: Path) -> None:
    """A copy can be cut short, so the whole file stands beside the target until it is done."""
    beside = draft.replace(draft.with_name(f"{target.name}-new{draft.stem}"))
    shutil.copyfile(beside, target)
    beside.unlink()


def _host() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


@cache  # once for each folder, which may get thousands of pictures
def _remove_stale_drafts(folder: Path) -> None:
    """Remove the drafts of processes that were killed while they wrote."""
    stale_seconds = 86_400  # of a draft from another machine, whose process cannot be asked
    for path in folder.glob(".*.part"):
        if name := _DRAFT.fullmatch(path.name):
            is_local = name["host"] == _host() and name["process"]
            with suppress(OSError):
                is_orphan = is_local and not psutil.pid_exists(int(name["process"]))
                if is_orphan or time.time() - path.stat().st_mtime > stale_seconds:
                    path.unlink()
