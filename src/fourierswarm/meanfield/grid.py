"""Even grids of frequencies, and densities on them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class Grid:
    """The centres of equal cells: one axis, or a sequence of axes."""

    def __init__(self, axes: Any) -> None:
        if hasattr(axes, "__len__") and len(axes) and np.ndim(axes[0]) > 0:
            self.axes = tuple(map(_even_axis, axes))
        else:
            self.axes = (_even_axis(axes),)
        self.shape = tuple(map(len, self.axes))
        self.spacings = tuple(float(np.ptp(axis)) / (len(axis) - 1) for axis in self.axes)
        self.cell = math.prod(self.spacings)

    def masses(self, density: ArrayLike) -> np.ndarray:
        """Each cell's share of a `density` on this grid."""
        density = np.asarray(density, np.float64)
        if density.shape != self.shape:
            raise ValueError(f"density has shape {density.shape}, and the grid {self.shape}")
        if not np.isfinite(density).all():
            raise ValueError("density contains NaN or infinity")
        if density.min() < 0:
            where = mesh(self.axes)[density.argmin()]
            raise ValueError(f"density is negative: it is {density.min():g} at {where}")
        if density.max() == 0:
            raise ValueError("density has no mass: it is zero all over the grid")
        return density / density.sum()


def mesh(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Every point of the axes' product, as rows, the last axis varying fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _even_axis(axis: ArrayLike) -> np.ndarray:
    axis = np.asarray(axis, np.float64)
    min_points = 3  # a cell's slope needs a neighbour on each side
    if axis.ndim != 1 or len(axis) < min_points:
        raise ValueError(
            f"grid must be an axis of at least {min_points} points, or a pair of such axes; "
            f"this one has shape {axis.shape}"
        )
    gaps = np.diff(axis)
    if not (np.isfinite(axis).all() and gaps.min() > 0):
        raise ValueError("grid must be finite and increasing")
    slack = 1e-3  # of a spacing: a float32 linspace is even enough
    if np.ptp(gaps) > slack * gaps.mean():
        raise ValueError(
            f"grid is uneven: its spacing runs from {gaps.min():g} to {gaps.max():g}; "
            "make it with numpy.linspace"
        )
    return axis
