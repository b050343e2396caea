"""The potential that the particles descend, and the risk of which it is the first variation.

With χ = (χ_P + χ_Q)/2,

    V[p](ξ) = attraction(ξ) + ∫ (repulsion(ξ + ξ') + repulsion(ξ − ξ')) p(ξ') dξ'
    attraction = −|χ_P − χ_Q|²/4,   repulsion = |χ|²/2α
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from fourierswarm.core.arrays import as_rows, check_positive, chunk_slices, to_numpy
from fourierswarm.meanfield.characteristic import Distribution, as_characteristic
from fourierswarm.meanfield.grid import Grid, mesh


def potential(
    char_p: Distribution,
    char_q: Distribution,
    *,
    particles: ArrayLike | None = None,
    grid: ArrayLike | None = None,
    density: ArrayLike | None = None,
    at: ArrayLike | None = None,
    alpha: float = 1.0,
) -> np.ndarray:
    """The potential V of a cloud. A particle's mean velocity is ``−η ∇V``.

    Parameters
    ----------
    char_p, char_q : characteristic functions or samples
    particles : array of shape (N,) or (N, d), optional
    grid, density : optional
        The cloud as a density, in place of `particles`; see `solve`. Here d may be above 2.
    at : array of shape (m,) or (m, d), optional
        Where to evaluate it. By default at the particles, or on the grid, in the grid's shape.
    alpha : float

    Examples
    --------
    The potential is lower at a frequency that tells the two distributions apart.

    >>> from fourierswarm import meanfield
    >>> p, q = meanfield.normal(1, 0.25), meanfield.normal(-1, 0.25)
    >>> low, high = meanfield.potential(p, q, particles=[1.0], at=[1.5, 6.0])
    >>> bool(low < high)
    True
    """
    field, masses = _field(char_p, char_q, particles, grid, density, alpha)
    if at is None:
        return field.attraction + field.interaction(masses)
    at = to_numpy(as_rows(at, "at", width=field.points.shape[1])).astype(np.float64)
    return field.attraction_at(at) + field.interaction_at(at, masses)


def risk(
    char_p: Distribution,
    char_q: Distribution,
    *,
    particles: ArrayLike | None = None,
    grid: ArrayLike | None = None,
    density: ArrayLike | None = None,
    alpha: float = 1.0,
) -> float:
    """The population risk ``(4/α) E[(α y y' − K(x, x'))²]`` of a cloud; see `potential`.

    Examples
    --------
    A particle at zero gives the constant kernel, and one at 1.5 separates the classes.

    >>> from fourierswarm import meanfield
    >>> p, q = meanfield.normal(1, 0.25), meanfield.normal(-1, 0.25)
    >>> [round(meanfield.risk(p, q, particles=[at]), 1) for at in (0.0, 1.5)]
    [8.0, 1.7]
    """
    field, masses = _field(char_p, char_q, particles, grid, density, alpha)
    return field.risk(masses)


class Field:
    """The forces among masses that sit at fixed `points`, of shape (N, d)."""

    def __init__(
        self, char_p: Distribution, char_q: Distribution, alpha: float, points: np.ndarray
    ) -> None:
        check_positive(alpha, "alpha")
        self.char_p = as_characteristic(char_p, "char_p", points.shape[1])
        self.char_q = as_characteristic(char_q, "char_q", points.shape[1])
        self.alpha, self.points = alpha, points
        self.attraction = self.attraction_at(points)

    def attraction_at(self, at: np.ndarray) -> np.ndarray:
        return -(np.abs(self.char_p(at) - self.char_q(at)) ** 2) / 4

    def repulsion_at(self, at: np.ndarray) -> np.ndarray:
        return np.abs((self.char_p(at) + self.char_q(at)) / 2) ** 2 / (2 * self.alpha)

    def interaction_at(self, at: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """The integral in V, by summing over every point and its mirror image."""
        sources = np.concatenate([self.points, -self.points])
        weights, parts = np.tile(masses.ravel(), 2), []
        chunk_pairs = 2**16  # pairs of points evaluated at once, which bounds the memory
        for chunk in chunk_slices(len(at), max(chunk_pairs // len(sources), 1)):
            pairs = (at[chunk, None] + sources).reshape(-1, at.shape[1])
            parts.append(self.repulsion_at(pairs).reshape(-1, len(sources)) @ weights)
        return np.concatenate(parts)

    def interaction(self, masses: np.ndarray) -> np.ndarray:
        return self.interaction_at(self.points, masses)

    def risk(self, masses: np.ndarray) -> float:
        """Each pair repels once, so the interaction counts half as much as it does in V."""
        return float(
            4 * self.alpha + np.sum((8 * self.attraction + 4 * self.interaction(masses)) * masses)
        )


class GridField(Field):
    """On an even grid, the interaction is two convolutions."""

    def __init__(
        self, char_p: Distribution, char_q: Distribution, alpha: float, grid: Grid
    ) -> None:
        super().__init__(char_p, char_q, alpha, mesh(grid.axes))
        self.grid = grid
        self.attraction = self.attraction.reshape(grid.shape)
        # The differences and the sums of grid points lie on two lattices of 2n − 1 points.
        sizes = [2 * n - 1 for n in grid.shape]
        differences = [np.linspace(a[0] - a[-1], a[-1] - a[0], 2 * len(a) - 1) for a in grid.axes]
        sums = [np.linspace(2 * a[0], 2 * a[-1], 2 * len(a) - 1) for a in grid.axes]
        self.repulsions = [
            self.repulsion_at(mesh(axes)).reshape(sizes) for axes in (differences, sums)
        ]
        self.padded = [fft.next_fast_len(size, real=True) for size in sizes]
        self.spectra = [fft.rfftn(repulsion, self.padded) for repulsion in self.repulsions]

    def interaction(self, masses: np.ndarray) -> np.ndarray:
        direct, mirrored = (fft.rfftn(each, self.padded) for each in (masses, np.flip(masses)))
        whole = fft.irfftn(self.spectra[0] * direct + self.spectra[1] * mirrored, self.padded)
        return whole[tuple(slice(n - 1, 2 * n - 1) for n in self.grid.shape)]


def _field(
    char_p: Distribution,
    char_q: Distribution,
    particles: ArrayLike | None,
    grid: ArrayLike | None,
    density: ArrayLike | None,
    alpha: float,
) -> tuple[Field, np.ndarray]:
    if particles is None and grid is not None and density is not None:
        cells = Grid(grid)
        return GridField(char_p, char_q, alpha, cells), cells.masses(density)
    if particles is None or grid is not None or density is not None:
        raise ValueError("give either particles, or a grid and a density")
    points = to_numpy(as_rows(particles, "particles")).astype(np.float64)
    return Field(char_p, char_q, alpha, points), np.full(len(points), 1 / len(points))
