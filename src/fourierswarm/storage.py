"""Arrays and metadata, to and from one safetensors file. Loading runs no code."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fourierswarm._files import PathLike, replacing

FORMAT_VERSION = 3
_KEY = "fourierswarm"
_CHECKSUM = "sha256"


@dataclass(frozen=True)
class Saved:
    """What a model file holds: the model's kind, its arrays, and JSON metadata."""

    kind: str
    arrays: Mapping[str, np.ndarray]
    metadata: Mapping[str, Any]
    format: int = FORMAT_VERSION  # of the file that it was read from
    has_checksum: bool = True  # `load` decides whether a file may lack one


def write(path: PathLike, saved: Saved) -> None:
    """Write a model file, whole or not at all."""
    content = to_bytes(saved)
    with replacing(path) as file:
        file.write(content)


def to_bytes(saved: Saved) -> bytes:
    """The bytes of a model file."""
    header = {"format": FORMAT_VERSION, "kind": saved.kind, "metadata": saved.metadata}
    text = json.dumps(header, default=np.generic.item)
    arrays = {name: np.asarray(array, order="C") for name, array in saved.arrays.items()}
    return safetensors.numpy.save(arrays, {_KEY: text, _CHECKSUM: _checksum(text, arrays)})


def read(source: PathLike | bytes) -> Saved:
    """Read a model file, or its bytes; a foreign, damaged or too new one raises ``ValueError``."""
    path = name_of(source)
    try:
        with _opened(source) as (texts, read_arrays):
            header = json.loads(text := texts.pop(_KEY))
            is_known = header["format"] <= FORMAT_VERSION
            arrays = read_arrays() if is_known else {}
            saved = Saved(header["kind"], arrays, header["metadata"], header["format"], bool(texts))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a fourierswarm model, or it is cut short") from error
    if not is_known:
        raise ValueError(
            f"{path} has format {header['format']}, and this version reads formats up to "
            f"{FORMAT_VERSION}: upgrade fourierswarm"
        )
    if texts and texts.get(_CHECKSUM) != _checksum(text, arrays):  # also if its key is damaged
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{path} is damaged: its array {name!r} holds NaN or infinity")
    return saved


def name_of(source: PathLike | bytes) -> PathLike:
    """What a message calls it."""
    return "the pickle" if isinstance(source, bytes) else source


@contextmanager
def _opened(source: PathLike | bytes) -> Iterator[tuple[dict[str, str], Callable[[], Any]]]:
    """The texts in the header, and a way to read the arrays."""
    if isinstance(source, bytes):
        header = json.loads(source[8 : 8 + int.from_bytes(source[:8], "little")])
        yield header["__metadata__"], lambda: safetensors.numpy.load(source)
    elif Path(source).is_file():
        with safetensors.safe_open(source, framework="numpy") as file:
            yield dict(file.metadata()), lambda: safetensors.numpy.load_file(source)
    else:
        raise FileNotFoundError(f"{source}: no such model file")


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
