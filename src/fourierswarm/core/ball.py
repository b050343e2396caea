"""The 2-Wasserstein ball that keeps the particles near their start."""

from typing import NamedTuple

from array_api_compat import array_namespace

from fourierswarm.core.arrays import Array
from fourierswarm.records import record


@record("ball")
class Ball(NamedTuple):
    """The clouds within `radius` of `centre`, of shape (N, d).

    Displacements are divided by `scale`, of shape (d,), before they are measured, so that
    particles can move among standardised columns while the radius is in the input's units.
    """

    centre: Array
    radius: float
    scale: Array = 1.0

    def distance(self, frequencies: Array) -> float:
        """``√(mean_k ‖ξ_k − ξ0_k‖²)``, which bounds the 2-Wasserstein distance from above."""
        xp = array_namespace(frequencies)
        squares = ((frequencies - self.centre) / self.scale) ** 2
        return float(xp.sqrt(xp.sum(squares) / len(frequencies)))

    def project(self, frequencies: Array) -> Array:
        """Shrink all displacements by one factor, just enough to lie in the ball."""
        distance = self.distance(frequencies)
        if distance <= self.radius:
            return frequencies
        return self.centre + (frequencies - self.centre) * (self.radius / distance)
