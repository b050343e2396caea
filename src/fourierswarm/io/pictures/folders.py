"""A folder of picture files, of mixed sizes and formats, as one array."""

import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from fourierswarm._notes import listed, notify
from fourierswarm.io.pictures.pixels import (
    DEFAULT_SIDE,
    check_side,
    fitting_size,
    sixteen_bit_white,
    stretch,
)

# Raster formats only: Pillow would hand PostScript to an outside program.
SUFFIXES = frozenset(
    ".avif .bmp .gif .jfif .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)

_Picture = tuple[Image.Image, tuple[int, int], float]  # shrunken; its full size; its brightest


class _Page(NamedTuple):
    """A picture whose shrunken pixels are in a temporary file."""

    path: Path
    size: tuple[int, int]  # as it is meant to be seen
    brightest: float  # before resampling, which overshoots
    mode: str  # "L" or "RGB"; or "F" for 16 bits, whose white is not yet known
    stored_size: tuple[int, int]
    n_bytes: int


def read_folder(folder: Path, side: int | None = None) -> tuple[np.ndarray, list[Path]]:
    """Every picture in and below `folder`, at their most common size, and their files in order.

    The pixels are mapped from a temporary file, so a folder can be larger than memory.
    """
    check_side(side)
    with TemporaryFile() as decoded, TemporaryFile() as colour, TemporaryFile() as grey:
        pages = list(_decode(folder, side or DEFAULT_SIDE, decoded))
        if not pages:
            raise ValueError(
                f"{folder} holds no readable pictures (PNG, JPEG, TIFF, WebP, BMP, GIF)"
            )
        width, height = _common_size(pages, side)
        deep = [page.brightest for page in pages if page.mode == "F"]
        white = sixteen_bit_white(max(deep)) if deep else 255
        decoded.seek(0)
        is_grey = True
        for page in pages:
            picture = Image.frombytes(page.mode, page.stored_size, decoded.read(page.n_bytes))
            pixels = _to_rgb(picture, (width, height), white)
            colour.write(pixels.tobytes())
            if is_grey := is_grey and bool((pixels == pixels[..., :1]).all()):
                grey.write(pixels[..., 0].tobytes())
        file, shape = (grey, (height, width)) if is_grey else (colour, (height, width, 3))
        file.flush()
        images = np.memmap(file, np.uint8, "r", shape=(len(pages), *shape))
    return images, [page.path for page in pages]


def folder_labels(folder: Path, paths: list[Path]) -> np.ndarray:
    """The name of the subfolder that each picture is in.

    So ``train/cat`` and ``test/cat`` are one label. Where all those names are the same, as in
    ``cat/images`` and ``dog/images``, the nearest level at which they differ is taken.
    All pictures must lie equally deep: beside ``train/cat``, ``test`` is no label.
    """
    parents = [path.relative_to(folder).parts[:-1] for path in paths]
    if loose := [path.name for path, names in zip(paths, parents, strict=True) if not names]:
        raise ValueError(
            f"{folder}: labels come from subfolders, and {len(loose):,} picture(s) are in none: "
            f"{listed(loose)}"
        )
    deepest = max(parents, key=len)
    if shallow := sorted({"/".join(names) for names in parents if len(names) < len(deepest)}):
        raise ValueError(
            f"{folder}: the pictures in {listed(shallow)} lie less deep than those in "
            f"{'/'.join(deepest)}, so it is unclear which folders are labels: name the folder "
            "that has one subfolder for each label"
        )
    levels = list(zip(*(names[::-1] for names in parents), strict=True))
    return np.array(next((names for names in levels if len(set(names)) > 1), levels[0]))


def _decode(folder: Path, side: int, file: IO[bytes]) -> Iterator[_Page]:
    """Write each readable picture to `file`, shrunk until its shorter side is at most `side`."""
    for path in _picture_files(folder):
        try:
            pictures, n_frames = _open(path, side)
        except Exception as error:  # Pillow's decoders raise nearly every kind
            reason = "not a picture" if isinstance(error, Image.UnidentifiedImageError) else error
            notify(f"skipped {path}, which cannot be read: {reason}")
            continue
        for small, size, brightest in pictures:
            yield _Page(path, size, brightest, small.mode, small.size, file.write(small.tobytes()))
        if n_frames > 1:
            used = "each is a picture" if len(pictures) > 1 else "only the first is read"
            notify(f"{path} has {n_frames:,} pages or frames, and {used}")


def _common_size(pages: list[_Page], side: int | None) -> tuple[int, int]:
    common, count = Counter(page.size for page in pages).most_common(1)[0]
    size = fitting_size(common, side)
    if count < len(pages):
        notify(
            f"{len(pages) - count} of {len(pages)} pictures have another size than "
            f"{common[0]} × {common[1]}; they are scaled and cropped to match"
        )
    return size


def _picture_files(folder: Path) -> list[Path]:
    files = sorted(_visible_files(folder, set()))
    strays = [path.name for path in files if path.suffix.lower() not in SUFFIXES]
    if strays:
        notify(f"skipped {len(strays)} file(s) in no known picture format: {listed(strays)}")
    return [path for path in files if path.suffix.lower() in SUFFIXES]


def _visible_files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Links to folders are followed, each folder once."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if path.name.startswith((".", "__MACOSX")):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:
            yield from _visible_files(path, visited)


def _open(path: Path, side: int) -> tuple[list[_Picture], int]:
    """Every page of a TIFF, or an animation's first frame; and how many there are."""
    formats = {name for suffix, name in Image.registered_extensions().items() if suffix in SUFFIXES}
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=list(formats)) as file:
        pages = ImageSequence.Iterator(file) if file.format == "TIFF" else [file]
        n_frames = 1 if file.format == "MPO" else getattr(file, "n_frames", 1)  # a camera's preview
        return [_prepared(ImageOps.exif_transpose(page), side) for page in pages], n_frames


def _prepared(picture: Image.Image, side: int) -> _Picture:
    """A picture made opaque, and shrunk at once to save memory."""
    if picture.mode == "F" or picture.mode.startswith("I"):
        picture = _deep(np.asarray(picture))
    elif picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    else:
        picture = picture.convert("RGB")
    size, brightest = picture.size, float(np.asarray(picture).max())
    if min(size) > side:
        picture = ImageOps.cover(picture, (side, side), Image.Resampling.LANCZOS)
    return picture, size, brightest


def _deep(pixels: np.ndarray) -> Image.Image:
    """A grey picture of more than 8 bits."""
    floats = pixels.dtype.kind == "f"
    if not 0 <= pixels.min() <= pixels.max() <= (1 if floats else 65535):
        raise ValueError(
            f"its pixels run from {pixels.min():g} to {pixels.max():g}, an unclear range"
        )
    return Image.fromarray(stretch(pixels, 0, 1) if floats else pixels.astype(np.float32))


def _to_rgb(picture: Image.Image, size: tuple[int, int], white: int) -> np.ndarray:
    if picture.mode == "F":
        picture = Image.fromarray(stretch(np.asarray(picture), 0, white))
    return np.asarray(ImageOps.fit(picture.convert("RGB"), size, Image.Resampling.LANCZOS))
