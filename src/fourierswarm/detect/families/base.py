"""What a family is, and the maps that several are made of."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fourierswarm.data.encoder import Encoded
from fourierswarm.records import record

# The c of exp(c t²), by how many of a family's features a change is expected to touch.
FEW = 0.4
SOME = 0.2
ALL = 0.02


class Features(Protocol):
    """A record that maps n rows to features of shape (n, M). The other members have defaults."""

    def __call__(self, rows: Encoded) -> np.ndarray: ...

    @property
    def is_conditional(self) -> bool:
        """Whether each feature reads its column given the others, and not alone."""
        return False

    @property
    def reach(self) -> float:
        """About how far a feature can lie from its mean."""
        return 1.0

    @property
    def out_of_range(self) -> slice:
        """The features that mark a value outside the range of the fitted rows."""
        return slice(0)

    def particles(self, width: int) -> np.ndarray | None:
        """Frequencies whose summed cosines and sines give these features' sums, if there are any.

        The fused loop makes those sums without writing out a row's features.
        """
        return None

    def from_wave_sums(self, sums: np.ndarray) -> np.ndarray:
        """The features' sums, from those of the cosines and sines of the `particles`."""
        return sums


@record("part")
class FeatureGroup(NamedTuple):
    """The features from `start` to `stop`, tested together. `weight` is its share of the level."""

    sharpness: float
    weight: float
    start: int = 0
    stop: int | None = None


@record("family")
class Family(NamedTuple):
    """Features, and how they are tested. `cells`, of shape (M, 1 or 2), has what each one reads."""

    features: Features
    parts: list[FeatureGroup]
    cells: np.ndarray | None = None


@record("projection")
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
