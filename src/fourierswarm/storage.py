"""Arrays and metadata, to and from one safetensors file. Loading runs no code."""

import hashlib
import json
from collections.abc import Mapping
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


def write(path: PathLike, saved: Saved) -> None:
    """Write a model file, whole or not at all."""
    header = {"format": FORMAT_VERSION, "kind": saved.kind, "metadata": saved.metadata}
    text = json.dumps(header, default=np.generic.item)
    arrays = {name: np.asarray(array, order="C") for name, array in saved.arrays.items()}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(arrays, {_KEY: text, _CHECKSUM: _checksum(text, arrays)}))


def read(path: PathLike) -> Saved:
    """Read a model file; a foreign, damaged or too new one raises ``ValueError``."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text, checksum = file.metadata()[_KEY], file.metadata().get(_CHECKSUM)
            header = json.loads(text)
            is_known = header["format"] <= FORMAT_VERSION
            arrays = {name: file.get_tensor(name) for name in file.keys() if is_known}  # noqa: SIM118
            saved = Saved(header["kind"], arrays, header["metadata"], header["format"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a fourierswarm model, or it is cut short") from error
    if not is_known:
        raise ValueError(
            f"{path} has format {header['format']}, and this version reads formats up to "
            f"{FORMAT_VERSION}: upgrade fourierswarm"
        )
    may_lack_checksum = checksum is None and header["format"] < 3
    if not may_lack_checksum and checksum != _checksum(text, arrays):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{path} is damaged: its array {name!r} holds NaN or infinity")
    return saved


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
