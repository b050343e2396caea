"""Arrays from ``.npy`` and ``.npz`` files, checked by their headers before they are loaded."""

import math
import zipfile
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.lib import format as npy

from fourierswarm._limits import check_memory


def is_numpy(file: IO[bytes]) -> bool:
    """Whether the file is an array, or a zip of arrays."""
    if _is_one_array(file):
        return True
    return zipfile.is_zipfile(file) and any(
        name.endswith(".npy") for name in zipfile.ZipFile(file).namelist()
    )


def read_array(file: IO[bytes], names: Sequence[str], ranks: Sequence[int]) -> np.ndarray:
    """A file's array; of several, the first in `names`, or the only one of a rank in `ranks`."""
    if not is_numpy(file):
        raise ValueError("this is not a NumPy file, or it is damaged")
    if _is_one_array(file):
        return _load(file)
    with zipfile.ZipFile(file) as archive:
        held = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        chosen = [name for name in names if name in held][:1]
        chosen = chosen or [n for n in held if len(_header(archive.open(f"{n}.npy"))[0]) in ranks]
        if not chosen:
            raise ValueError(f"it has no array named {names[0]}, only {', '.join(held)}")
        if len(chosen) > 1:
            raise ValueError(
                f"it is unclear which of its arrays ({', '.join(held)}) to read: "
                f"name that one {names[0]}"
            )
        return _load(archive.open(f"{chosen[0]}.npy"))


def _is_one_array(file: IO[bytes]) -> bool:
    file.seek(0)
    start = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    return start == npy.MAGIC_PREFIX


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    return shape, dtype


def _load(file: IO[bytes]) -> np.ndarray:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which could run code: save plain numbers")
    check_memory(
        math.prod(shape) * dtype.itemsize, f"an array of shape {shape}", "save a part of it"
    )
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
