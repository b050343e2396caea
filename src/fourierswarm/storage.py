"""Arrays and metadata, to and from one safetensors file. Loading runs no code."""

import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

FORMAT_VERSION = 2
_KEY = "fourierswarm"

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Saved:
    """What a model file holds: the model's kind, its arrays, and JSON metadata."""

    kind: str
    arrays: Mapping[str, np.ndarray]
    metadata: Mapping[str, Any]


def write(path: PathLike, saved: Saved) -> None:
    """Write a model file, whole or not at all."""
    header = {"format": FORMAT_VERSION, "kind": saved.kind, "metadata": saved.metadata}
    arrays = {name: np.asarray(array, order="C") for name, array in saved.arrays.items()}
    with replacing(path) as file:
        file.write(
            safetensors.numpy.save(
                arrays, metadata={_KEY: json.dumps(header, default=np.generic.item)}
            )
        )


def read(path: PathLike) -> Saved:
    """Read a model file; a foreign, damaged or too new one raises ``ValueError``."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["format"] <= FORMAT_VERSION:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                return Saved(header["kind"], arrays, header["metadata"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a fourierswarm model, or it is cut short") from error
    raise ValueError(
        f"{path} has format {header['format']}, and this version reads formats up to "
        f"{FORMAT_VERSION}: upgrade fourierswarm"
    )


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is completely written."""
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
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
