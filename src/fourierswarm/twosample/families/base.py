"""What a family is, and the maps that several are made of."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fourierswarm.twosample.encoder import Encoded

# The c of exp(c t²), by how many of a family's features a change is expected to touch.
FEW = 0.4
SOME = 0.2
ALL = 0.02


class Features(Protocol):
    """A frozen dataclass of arrays that maps n rows to features of shape (n, M)."""

    def __call__(self, rows: Encoded) -> np.ndarray: ...


class Part(NamedTuple):
    """The features from `start` to `stop`, tested together. `weight` is its share of the level."""

    sharpness: float
    weight: float
    start: int = 0
    stop: int | None = None


class Family(NamedTuple):
    """Features, and how they are tested. `cells`, of shape (M, 1 or 2), has what each one reads."""

    features: Features
    parts: list[Part]
    cells: np.ndarray | None = None


@dataclass(frozen=True)
class Projection:
    """Standardised coordinates along some directions."""

    centre: np.ndarray
    directions: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, directions: np.ndarray) -> "Projection":
        centre = sample.mean(axis=0)
        spreads = ((sample - centre) @ directions).std(axis=0) + 1e-6
        return cls(centre, (directions / spreads).astype(np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) @ self.directions


def waves(x: np.ndarray, frequencies: tuple[float, ...]) -> np.ndarray:
    """Particles on single axes: the cosines, then the sines, each by frequency and then column."""
    angles = np.multiply.outer(np.array(frequencies, np.float32), np.ascontiguousarray(x.T))
    z = np.empty((2, *angles.shape), np.float32)
    np.cos(angles, out=z[0])
    np.sin(angles, out=z[1])
    return z.reshape(-1, len(x)).T  # each feature is contiguous, so the loops above are long
