"""Reads pictures from wherever people keep them."""

import gzip
import math
import zipfile
import zlib
from pathlib import Path

import numpy as np

from fourierswarm.data import notify
from fourierswarm.data.folders import SUFFIXES, read_folder
from fourierswarm.data.pixels import as_images
from fourierswarm.storage import PathLike

_IDX_IMAGES, _IDX_LABELS = b"\0\0\x08\x03", b"\0\0\x08\x01"
_CIFAR_RECORD = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
_NPZ_NAMES = ("x_train", "X_train", "train_images", "images", "x", "X")
_TRAINING_FILES = ("data_batch_*.bin", "train-images*ubyte", "train-images*ubyte.gz")


def read_images(path: PathLike) -> np.ndarray:
    """Read pictures as one uint8 array, scaled down to at most 64 × 64.

    Parameters
    ----------
    path : path
        A folder of pictures; a ``.npy`` file; a ``.npz`` file (its ``x_train``, or its only
        array of pictures); an IDX file, as MNIST's, gzipped or not; a CIFAR-10 ``.bin`` file;
        or a folder with MNIST's or CIFAR-10's files, of which the training ones are read.

    Notes
    -----
    Whatever is skipped, scaled or guessed is reported as a warning.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not path.is_dir():
        return _read_file(path)
    for pattern in _TRAINING_FILES:
        if files := sorted(file for file in path.glob(pattern) if file.is_file()):
            notify(f"read the training set: {', '.join(file.name for file in files)}")
            return np.concatenate([_read_file(file) for file in files])
    return read_folder(path)


def _read_file(path: Path) -> np.ndarray:
    try:
        suffix = path.suffix.lower()
        if suffix in SUFFIXES:
            raise ValueError("this is one picture; give the folder that holds them all")
        return as_images(_read_numpy(path) if suffix in (".npy", ".npz") else _read_binary(path))
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path}: the file is damaged or cut short ({error})") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _read_numpy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError("this is not a NumPy file")
        file.seek(0)
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        names = [name for name in _NPZ_NAMES if name in loaded][:1]
        names = names or [name for name in loaded if np.ndim(loaded[name]) in (3, 4)]
        if len(names) != 1:
            raise ValueError(
                f"it is unclear which of its arrays ({', '.join(loaded)}) holds the pictures; "
                "name that one x_train"
            )
        return loaded[names[0]]


def _read_binary(path: Path) -> np.ndarray:
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if ".bin" in path.suffixes and len(data) % _CIFAR_RECORD == 0:
        records = np.frombuffer(data, np.uint8).reshape(-1, _CIFAR_RECORD)
        return np.moveaxis(records[:, 1:].reshape(-1, 3, 32, 32), 1, -1).copy()
    if data.startswith(_IDX_IMAGES) and len(data) >= 16:
        shape = np.frombuffer(data, ">u4", count=3, offset=4).tolist()
        if math.prod(shape) != len(data) - 16:
            raise ValueError(
                f"the header promises {shape[0]} pictures, but the file's size differs"
            )
        return np.frombuffer(data, np.uint8, offset=16).reshape(shape).copy()
    if data.startswith(_IDX_LABELS):
        raise ValueError("this IDX file holds labels; give the one that holds the pictures")
    raise ValueError(
        "this is not a whole file of pictures; give a folder, .npy, .npz, IDX or CIFAR-10 .bin"
    )
