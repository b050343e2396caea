"""Pictures as a grid, as files, and beside their nearest real ones."""

import math
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fourierswarm._files import replacing
from fourierswarm.io.pictures.pixels import Layout, conform, for_display

GRID_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def grid(images: np.ndarray, columns: int | None = None) -> Image.Image:
    """The pictures side by side, row by row; by default about square."""
    images = for_display(images)
    cell = 56  # small pictures are enlarged to about this many pixels
    zoom = math.ceil(cell / max(images.shape[1:3]))
    columns = columns or math.ceil(math.sqrt(len(images)))
    gap = 2  # pixels between pictures
    height, width = (side * zoom + gap for side in images.shape[1:3])
    size = columns * width + gap, math.ceil(len(images) / columns) * height + gap
    grey = 128  # of the gaps, which then show beside both black and white
    sheet = Image.new("RGB", size, (grey,) * 3)
    for index, picture in enumerate(images):
        row, column = divmod(index, columns)
        enlarged = Image.fromarray(picture.repeat(zoom, axis=0).repeat(zoom, axis=1))
        sheet.paste(enlarged, (column * width + gap, row * height + gap))
    return sheet


def beside_nearest(
    generated: np.ndarray, real: np.ndarray, nearest: np.ndarray, distances: np.ndarray
) -> Image.Image:
    """Rows of samples, each above a row of their nearest real pictures.

    The top pair of rows has the samples that come closest; the others are the first ones drawn.
    """
    columns = min(12, len(nearest))
    firsts = np.arange(min(3, len(nearest) // columns) * columns).reshape(-1, columns)
    generated = conform(generated, real)
    rows = [np.argsort(distances)[:columns], *firsts]
    pairs = [grid(np.concatenate([generated[row], real[nearest[row]]]), columns) for row in rows]
    spaced = (ImageOps.expand(pair, (0, 6), "white") for pair in pairs)
    return Image.fromarray(np.vstack([np.asarray(pair) for pair in spaced]))


def write_picture(picture: Image.Image, path: Path) -> None:
    """Save in the format that the suffix names."""
    with replacing(path) as file:
        picture.save(file, GRID_FORMATS[path.suffix.lower()])


def write_folder(images: np.ndarray, folder: Path) -> None:
    """One PNG for each picture, in a folder that is new or empty and appears only when whole."""
    planes = Layout.of(images).to_channels_first(images)
    with tempfile.TemporaryDirectory(dir=folder.resolve().parent, prefix=".") as scratch:
        draft = Path(scratch, "pictures")
        draft.mkdir()
        for index, picture in enumerate(planes):
            pixels = picture[0] if len(picture) == 1 else np.moveaxis(picture, 0, -1)
            Image.fromarray(pixels).save(draft / f"{index:0{len(str(len(images)))}d}.png")
        if folder.exists():
            folder.resolve().rmdir()
        draft.rename(folder.resolve())
