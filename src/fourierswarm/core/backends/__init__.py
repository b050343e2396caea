"""The two implementations of the formulas that evaluate sines and cosines."""

from typing import Protocol

import numpy as np

from fourierswarm.core.arrays import Array
from fourierswarm.core.backends import array_api, fused
from fourierswarm.core.ball import Ball


class Backend(Protocol):
    """Shapes: `x` is (n, d), `frequencies` is (N, d), and the features `z` are (n, 2N)."""

    def features(self, x: Array, frequencies: Array, origin: Array = 0.0) -> Array:
        """``Z = [cos, sin]((X − origin) ξ) / √N``."""

    def embed(self, x: Array, frequencies: Array, origin: Array = 0.0) -> Array:
        """The mean of the features, in memory that does not grow with n."""

    def pull_back(self, x: Array, z: Array, gradient: Array) -> Array:
        """The chain rule from a gradient in the features to one in the frequencies."""

    def pair_steps(
        self,
        frequencies: Array,
        differences: Array,
        agreements: Array,
        step_size: float,
        alpha: float,
        ball: Ball | None = None,
    ) -> tuple[Array, Array]:
        """The paper's SGD, one step for each pair, given ``Δ = x − x'`` and ``y y'``.

        ``ξ_k ← ξ_k − (η/N) (y y' − K(x, x')/α) sin(ξ_k·Δ) Δ``

        Returns the new frequencies, and each pair's ``K(x, x')`` before its step.
        """


def backend_for(x: Array) -> Backend:
    """`fused` for a NumPy array; `array_api` for a tensor, which keeps its device and gradients."""
    return fused if isinstance(x, np.ndarray) else array_api
