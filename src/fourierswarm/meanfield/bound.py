"""Theorem 4.1: how far the finite problem's optimum can lie from the population's."""

import math
from dataclasses import dataclass

from fourierswarm.core.arrays import check_count, check_positive


@dataclass(frozen=True)
class Bound:
    """The three terms of the bound: from having few particles, few rows, and a finite α.

    Examples
    --------
    >>> from fourierswarm import meanfield
    >>> meanfield.Bound(particles=0.5, rows=0.25, regularization=1.0).total
    1.75
    """

    particles: float
    rows: float
    regularization: float

    @property
    def total(self) -> float:
        """The bound on the gap in MMD²."""
        return self.particles + self.rows + self.regularization

    @property
    def vacuous(self) -> bool:
        """Whether it says nothing, since no squared MMD is above 4."""
        largest_mmd2 = 4.0  # |χ_P − χ_Q|² can be no more
        return self.total >= largest_mmd2


def consistency_bound(
    n_rows: int,
    n_particles: int,
    *,
    dimension: int,
    diameter: float,
    lipschitz: float,
    radius: float,
    alpha: float = 1.0,
    confidence: float = 0.95,
) -> Bound:
    """The paper's equation 20, as printed.

    ``√(L²(d + 2)/N · ln(2⁸ N diam²/ρ))
    + 2 max(c₁L²/n · √ln(4/ρ), c₂RL⁴/n² · ln(4 exp(L⁴/9)/ρ)) + 8L²/α``

    Parameters
    ----------
    n_rows, n_particles, dimension : int
        n, N and d.
    diameter : float
        Of the set in which the rows lie.
    lipschitz : float
        L, a bound on the feature map and on its gradients in x and in ξ. For ``√2 cos(ξ·x + b)``
        it is ``√2 max(1, ‖x‖, ‖ξ‖)``.
    radius : float
        R, of the ball.
    alpha : float
    confidence : float
        The probability 1 − 3ρ with which the bound holds.

    Examples
    --------
    >>> from fourierswarm import meanfield
    >>> problem = {"dimension": 2, "diameter": 1, "lipschitz": 2, "radius": 1}
    >>> meanfield.consistency_bound(1000, 256, **problem).vacuous
    True
    >>> meanfield.consistency_bound(10**6, 10**5, alpha=100, **problem).vacuous
    False
    """
    check_count(n_rows, "n_rows")
    check_count(n_particles, "n_particles")
    check_count(dimension, "dimension")
    for name, value in {"diameter": diameter, "lipschitz": lipschitz, "alpha": alpha}.items():
        check_positive(value, name)
    check_positive(radius, "radius", or_zero=True)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}")

    risk, square = (1 - confidence) / 3, lipschitz**2
    covering = max(math.log(2**8 * float(n_particles) * diameter**2 / risk), 0)
    tail = math.log(4 / risk)
    first = 3**0.25 * 2**4 * square / n_rows * math.sqrt(tail)
    second = 9 * 2**11 * radius * square**2 / float(n_rows) ** 2 * (tail + square**2 / 9)
    return Bound(
        particles=math.sqrt(square * (dimension + 2) / n_particles * covering),
        rows=2 * max(first, second),
        regularization=8 * square / alpha,
    )
