"""Reads pictures from wherever people keep them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm._notes import notify
from fourierswarm.io.arrays import read_array
from fourierswarm.io.pictures.folders import SUFFIXES, folder_labels, read_folder
from fourierswarm.io.pictures.pixels import as_images
from fourierswarm.io.streams import File, naming, read_bytes

_IDX_IMAGES, _IDX_LABELS = b"\0\0\x08\x03", b"\0\0\x08\x01"
_CIFAR_RECORD = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
_NPZ_NAMES = ("x_train", "X_train", "train_images", "images", "x", "X")
_NPZ_LABEL_NAMES = ("y_train", "Y_train", "train_labels", "labels", "y", "Y")
_TRAINING_FILES = ("data_batch_*.bin", "train-images*ubyte", "train-images*ubyte.gz")


def read_images(path: PathLike, *, size: int | None = None) -> np.ndarray:
    """Read pictures as one uint8 array.

    Parameters
    ----------
    path : path
        A folder of pictures; a ``.npy`` file; a ``.npz`` file (its ``x_train``, or its only
        array of pictures); an IDX file, as MNIST's, gzipped or not; a CIFAR-10 ``.bin`` file;
        or a folder with MNIST's or CIFAR-10's files, of which the training ones are read.
    size : int, optional
        The longer side, in pixels, up to 256. By default the pictures' own, up to 64.

    Notes
    -----
    Whatever is skipped, scaled or guessed is reported as a warning.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> np.savez("pictures.npz", x_train=np.zeros((10, 28, 28), np.uint8))
    >>> fs.read_images("pictures.npz").shape
    (10, 28, 28)
    """
    images, _ = open_images(path, size)
    if not isinstance(images, np.memmap):
        return images
    check_memory(images.nbytes, f"{len(images):,} pictures", "ImageGenerator.fit takes the folder")
    return np.array(images)


def open_images(
    path: PathLike, side: int | None = None, labelled: bool = False
) -> tuple[np.ndarray, np.ndarray | None]:
    """The pictures of `read_images`, with a folder's left on disk; and if `labelled`, their labels.

    Labels are the subfolders' names, an ``.npz`` file's ``y_train``, those in CIFAR-10's records,
    or those in the IDX file of labels that lies beside one of pictures.
    """
    path = Path(path)
    if files := _data_files(path):
        labels = np.concatenate([_read_labels(file) for file in files]) if labelled else None
        return _read_files(files, side), labels
    images, paths = read_folder(path, side)
    return images, folder_labels(path, paths) if labelled else None


def _data_files(path: Path) -> list[Path]:
    """The files that each hold many pictures; none, for a folder of single pictures."""
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    for pattern in _TRAINING_FILES:
        if files := sorted(file for file in path.glob(pattern) if file.is_file()):
            notify(f"read the training set: {', '.join(file.name for file in files)}")
            return files
    return []


def _read_files(files: list[Path], side: int | None) -> np.ndarray:
    parts = [_read_file(file, side) for file in files]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)  # which would copy a lone one


def _read_file(path: Path, side: int | None) -> np.ndarray:
    with naming(str(path)):
        suffix = path.suffix.lower()
        if suffix in SUFFIXES:
            raise ValueError("this is one picture; give the folder that holds them all")
        if suffix in (".npy", ".npz"):
            return as_images(_read_numpy(path, _NPZ_NAMES, ranks=(3, 4)), side)
        return as_images(_read_binary(path), side)


def _read_labels(path: Path) -> np.ndarray:
    beside = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    with naming(str(path)):
        if path.suffix.lower() == ".npz":
            return _read_numpy(path, _NPZ_LABEL_NAMES, ranks=())
        if ".bin" in path.suffixes:
            return np.frombuffer(read_bytes(File(str(path))), np.uint8)[::_CIFAR_RECORD]
        if beside != path and beside.is_file():
            data = read_bytes(File(str(beside)))
            if data.startswith(_IDX_LABELS):
                return np.frombuffer(data, np.uint8, offset=8)
        raise ValueError(
            "it has no labels. They come from subfolders, an .npz file's y_train, CIFAR-10's .bin "
            "files, or an IDX file of labels beside that of the pictures"
        )


def _read_numpy(path: Path, names: Sequence[str], ranks: Sequence[int]) -> np.ndarray:
    with path.open("rb") as file:
        return read_array(file, names, ranks)


def _read_binary(path: Path) -> np.ndarray:
    data = read_bytes(File(str(path)))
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
