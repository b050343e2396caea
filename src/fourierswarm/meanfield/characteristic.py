"""Characteristic functions, ``χ(ξ) = E exp(i ξ·x)``, in closed form or from a sample."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fourierswarm.core.arrays import as_rows, chunk_slices, to_numpy
from fourierswarm.core.kernel import ParticleKernel

Characteristic = Callable[[np.ndarray], np.ndarray]
Distribution = Characteristic | ArrayLike  # a characteristic function, or a sample


def normal(mean: ArrayLike = 0.0, variance: ArrayLike = 1.0) -> Characteristic:
    """The characteristic function of a normal distribution, in any dimension.

    Parameters
    ----------
    mean : float or array of shape (d,)
    variance : float, array of shape (d,), or covariance matrix of shape (d, d)

    Examples
    --------
    >>> from fourierswarm import meanfield
    >>> meanfield.normal(0, 4)([0.0, 0.5]).real.round(3)
    array([1.   , 0.607])
    """
    mean, variance = np.asarray(mean, np.float64), np.asarray(variance, np.float64)
    spectrum = np.linalg.eigvalsh(variance) if variance.ndim == 2 else variance
    if not np.all(spectrum >= -1e-12):
        raise ValueError("variance must not be negative, in any direction")

    def characteristic(frequencies: np.ndarray) -> np.ndarray:
        points = np.reshape(frequencies, (len(frequencies), -1))
        spread = points @ variance if variance.ndim == 2 else points * variance
        return np.exp(np.sum(1j * points * mean - spread * points / 2, axis=1))

    return characteristic


def as_characteristic(given: Distribution, name: str, dimension: int) -> Characteristic:
    """A checked function of points of shape (m, dimension), from a function or a sample."""
    if not callable(given):
        return _empirical(to_numpy(as_rows(given, name, width=dimension)))

    def checked(points: np.ndarray) -> np.ndarray:
        values = np.asarray(given(points[:, 0] if dimension == 1 else points))
        if values.shape != (len(points),):
            raise ValueError(
                f"{name} must give one value for each frequency: "
                f"it gave shape {values.shape} for {len(points)} of them"
            )
        if not np.isfinite(values).all():
            raise ValueError(f"{name} is not finite at {points[~np.isfinite(values)][0]}")
        return values

    if abs((at_zero := checked(np.zeros((1, dimension)))[0]) - 1) > 1e-6:
        raise ValueError(f"{name} is no characteristic function: at zero it is {at_zero:g}, not 1")
    return checked


def _empirical(sample: np.ndarray) -> Characteristic:
    """A sample's characteristic function is its mean embedding, read as complex numbers."""

    def at(points: np.ndarray) -> np.ndarray:
        cosines, sines = ParticleKernel(points).embed(sample).reshape(2, -1)
        return (cosines + 1j * sines) * math.sqrt(len(points))

    chunk_points = 4096  # frequencies embedded at once, which bounds the loop's buffers
    return lambda points: np.concatenate(
        [at(points[chunk]) for chunk in chunk_slices(len(points), chunk_points)]
    )
