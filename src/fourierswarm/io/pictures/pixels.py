"""Arrays of pictures: their layout, their range and their size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from fourierswarm._notes import notify
from fourierswarm.core.arrays import check_count, to_numpy
from fourierswarm.records import record

DEFAULT_SIDE = 64  # larger pictures are scaled down, unless a size is asked for


@record("picture layout")
@dataclass(frozen=True)
class Layout:
    """The shape of one picture, and where its channels are: "last", "first" or "none"."""

    channels: int
    height: int
    width: int
    channel_axis: str

    @classmethod
    def of(cls, images: np.ndarray) -> "Layout":
        """The layout of an array of pictures."""
        shape = images.shape[1:]
        if len(shape) == 2:
            return cls(1, shape[0], shape[1], "none")
        channels = (1, 3, 4)
        if len(shape) == 3 and shape[2] in channels:
            return cls(shape[2], shape[0], shape[1], "last")
        if len(shape) == 3 and shape[0] in channels:
            return cls(shape[0], shape[1], shape[2], "first")
        raise ValueError(
            "pictures must have shape (n, height, width), or that with an axis of 1, 3 or 4 "
            f"channels, not {images.shape}"
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """Channels, height, width."""
        return self.channels, self.height, self.width

    def to_channels_first(self, images: np.ndarray) -> np.ndarray:
        """From this layout to (n, channels, height, width)."""
        if self.channel_axis == "none":
            return images[:, None]
        return np.moveaxis(images, -1, 1) if self.channel_axis == "last" else images

    def from_channels_first(self, images: np.ndarray) -> np.ndarray:
        """From (n, channels, height, width) to this layout."""
        if self.channel_axis == "none":
            return images[:, 0]
        return np.ascontiguousarray(
            np.moveaxis(images, 1, -1) if self.channel_axis == "last" else images
        )


def as_images(images: Any, side: int | None = None) -> np.ndarray:
    """Return `images` as bytes in the same layout, at the size that `fitting_size` gives."""
    try:
        images = to_numpy(images)
    except ValueError as error:
        raise ValueError("the pictures in an array must all have one size") from error
    if images.size == 0:
        raise ValueError(f"there are no pictures: the array has shape {images.shape}")
    layout = Layout.of(images)
    images = to_bytes(images)
    size = layout.width, layout.height
    if (wanted := fitting_size(size, side)) == size:
        return images
    planes = layout.to_channels_first(images)
    resized = [
        [np.asarray(resize(Image.fromarray(plane), wanted)) for plane in picture]
        for picture in planes
    ]
    return layout.from_channels_first(np.array(resized))


def check_side(side: int | None) -> None:
    """Raise ``ValueError`` unless `side` can be the longer side of pictures, or is None."""
    max_side = 256  # the generator's cost grows with the area
    if side is not None:
        check_count(side, "size")
        if side > max_side:
            raise ValueError(f"size is {side:,}, and the limit is {max_side} pixels")


def fitting_size(size: tuple[int, int], side: int | None) -> tuple[int, int]:
    """A width and height, scaled with a notice so that the longer is `side`, or at most 64."""
    check_side(side)
    side = side or min(max(size), DEFAULT_SIDE)
    width, height = (max(round(each * side / max(size)), 1) for each in size)
    if side != max(size):
        way = "down" if side < max(size) else "up"
        notify(f"pictures of {size[0]} × {size[1]} are scaled {way} to {width} × {height}")
    return width, height


def resize(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resample, with the filter that best avoids aliasing."""
    return picture.resize(size, Image.Resampling.LANCZOS)


def to_bytes(images: np.ndarray) -> np.ndarray:
    """Pixels from 0 to 255. A range that could mean several things raises ``ValueError``."""
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "biuf":
        raise ValueError(f"pictures must hold numbers, not {images.dtype}")
    low, high = float(images.min()), float(images.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the pictures contain NaN or infinity")
    slack = 1e-3  # resampling overshoots a range by a little
    if low >= -slack and high <= 1 + slack:
        black, white = 0, 1
    elif -1 - slack <= low <= high <= 1 + slack:
        black, white = -1, 1
    elif low >= 0 and high <= 255 and (images.dtype.kind != "f" or _were_bytes(images, high)):
        black, white = 0, 255
    elif images.dtype == np.uint16:
        black, white = 0, sixteen_bit_white(high)
    else:
        raise ValueError(
            f"the pixels run from {low:g} to {high:g}, so it is unclear what is black and what is "
            "white: give uint8 from 0 to 255, or floats in [0, 1] or [-1, 1]"
        )
    return stretch(images, black, white)


def sixteen_bit_white(brightest: float) -> int:
    """The white of 16-bit pixels. Cameras and scanners often fill only 10, 12 or 14 of the bits."""
    bits = next(bits for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)
    if bits < 16:
        notify(f"the 16-bit pixels reach only {brightest:g}, so they are read as {bits}-bit")
    return 2**bits - 1


def stretch(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `black` to 0 and `white` to 255."""
    scaled = (pixels.astype(np.float32) - black) * (255 / (white - black))
    return scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)


def _were_bytes(images: np.ndarray, high: float) -> bool:
    return high > 127 and not (images % 1).any()


def for_display(images: np.ndarray) -> np.ndarray:
    """Bytes of shape (n, height, width, 3), with any transparency laid on white."""
    planes = Layout.of(images).to_channels_first(images)
    if planes.shape[1] == 4:
        planes = stretch(255 - (255 - planes[:, :3]) * (planes[:, 3:] / 255), 0, 255)
    return np.moveaxis(np.broadcast_to(planes, (len(planes), 3, *planes.shape[2:])), 1, -1)


def conform(generated: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The generated pictures in the layout of the real ones, whose size they must have."""
    own, wanted = Layout.of(generated), Layout.of(real)
    planes = own.to_channels_first(generated)
    if own.shape[1:] != wanted.shape[1:] or own.channels not in (1, wanted.channels):
        raise ValueError(
            f"the generated pictures have shape {generated.shape[1:]}, "
            f"and the real ones {real.shape[1:]}: they must match"
        )
    return wanted.from_channels_first(np.broadcast_to(planes, (len(planes), *wanted.shape)))
