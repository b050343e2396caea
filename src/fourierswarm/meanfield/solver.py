"""The McKean–Vlasov equation ``∂p/∂t = η div(p ∇V[p]) + r (p0 − p)``, by finite volumes.

Mass crosses each face between two cells at the velocity ``−η ∇V``, taken from the cell that it
leaves, with a limited slope for second-order accuracy (Carrillo, Chertock and Huang 2015).
What leaves one cell enters the next, so mass is conserved; no step lets a cell lose more than it
has, so none goes negative; and mass only ever moves downhill in V. The renewal term has an exact
solution, which is applied for half a time step on each side of the transport (Strang splitting).
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fourierswarm.core.arrays import check_positive
from fourierswarm.meanfield.characteristic import Distribution
from fourierswarm.meanfield.energy import GridField
from fourierswarm.meanfield.grid import Grid


class EdgeWarning(UserWarning):
    """Mass reached the edge of the grid, which holds it in where the true flow might not.

    Examples
    --------
    >>> import warnings
    >>> from fourierswarm import meanfield
    >>> p, q = meanfield.normal(1), meanfield.normal(-1)
    >>> with warnings.catch_warnings(action="error", category=meanfield.EdgeWarning):
    ...     meanfield.solve(p, q, grid=[-1, 0, 1], density=[1, 1, 1], times=[0])
    Traceback (most recent call last):
    fourierswarm.meanfield.solver.EdgeWarning: 66.67% of the mass reached the edge of the grid: ...
    """


@dataclass(frozen=True)
class Solution:
    """The result of `solve`.

    Attributes
    ----------
    grid : array, or pair of arrays
    times : array of shape (T,)
    densities : array of shape (T, n) or (T, n1, n2)
        Each integrates to one.
    risk : array of shape (T,)
    edge_mass : float
        The most mass that the outermost cells ever held.
    n_steps : int
        The time steps that it took.

    Examples
    --------
    >>> import numpy as np
    >>> from fourierswarm import meanfield
    >>> p, q = meanfield.normal(1, 0.25), meanfield.normal(-1, 0.25)
    >>> grid = np.linspace(-6, 6, 121)
    >>> solution = meanfield.solve(p, q, grid=grid, density=np.exp(-(grid**2)), times=[0, 1])
    >>> solution.densities.shape
    (2, 121)
    """

    grid: np.ndarray | tuple[np.ndarray, ...]
    times: np.ndarray
    densities: np.ndarray
    risk: np.ndarray
    edge_mass: float
    n_steps: int


def solve(
    char_p: Distribution,
    char_q: Distribution,
    *,
    grid: ArrayLike,
    density: ArrayLike,
    times: ArrayLike,
    alpha: float = 1.0,
    step_size: float = 1.0,
    renewal: float = 0.0,
) -> Solution:
    """Follow the density of infinitely many particles under one-pair SGD.

    Parameters
    ----------
    char_p, char_q : characteristic functions or samples
    grid : array of shape (n,), or a pair of them
        Evenly spaced frequencies, in one dimension or two.
    density : array of shape (n,) or (n1, n2)
        The density at time 0, up to a factor. In two dimensions, ``density[i, j]`` lies at
        ``(grid[0][i], grid[1][j])``.
    times : array of shape (T,)
        When to report, in order. N particles reach time t after N·t steps.
    alpha : float
    step_size : float
        The SGD's η. The solver picks its own time step.
    renewal : float
        The rate r, for each unit of time, at which particles are replaced by fresh draws from
        `density`. N particles match it with ``learn_kernel(renewal=r / N)``. With renewal the
        risk can rise.

    Warns
    -----
    EdgeWarning
        If the outermost cells come to hold more than 0.01% of the mass.

    Examples
    --------
    >>> import numpy as np
    >>> from fourierswarm import meanfield
    >>> p, q = meanfield.normal(1, 0.25), meanfield.normal(-1, 0.25)
    >>> grid = np.linspace(-6, 6, 121)
    >>> solution = meanfield.solve(p, q, grid=grid, density=np.exp(-(grid**2)), times=[0, 1, 2])
    >>> bool(np.all(np.diff(solution.risk) < 0))
    True
    """
    cells = Grid(grid)
    if len(cells.axes) > 2:
        raise ValueError(f"grid has {len(cells.axes)} axes, and the solver takes one or two")
    masses = start = cells.masses(density)
    check_positive(step_size, "step_size")
    check_positive(renewal, "renewal", or_zero=True)
    times = np.atleast_1d(np.asarray(times, np.float64))
    if times.ndim != 1 or not times.size or not np.isfinite(times).all():
        raise ValueError("times must be a list of finite numbers")
    if np.diff(times, prepend=0).min() < 0:
        raise ValueError("times must start at 0 or later, and must not decrease")

    field = GridField(char_p, char_q, alpha, cells)
    rate = renewal / step_size  # time is counted in units of 1/η
    max_renewed = 0.05  # of the mass, in a time step; the splitting's error grows with its square
    longest = min(_longest_step(field), max_renewed / rate if rate else math.inf)
    states, now, n_steps, edge_mass = [], 0.0, 0, _on_edge(masses)
    max_steps = 10**7  # about an hour's work: more is refused
    for until in step_size * times:  # η only rescales time
        while now < until:
            masses, taken = _split_step(field, masses, start, rate, min(longest, until - now))
            now, n_steps = min(now + taken, until), n_steps + 1
            edge_mass = max(edge_mass, _on_edge(masses))
            if n_steps == 1 and now < until and step_size * times[-1] > max_steps * taken:
                raise ValueError(
                    f"this would take about {step_size * times[-1] / taken:.0e} time steps: "
                    "use a coarser grid, a shorter time, a smaller step_size or renewal, "
                    "or a larger alpha"
                )
        states.append(masses)
    # More mass than this in the outermost cells can visibly change the solution.
    most_edge_mass = 1e-4
    if edge_mass > most_edge_mass:
        message = f"{edge_mass:.2%} of the mass reached the edge of the grid: make the grid wider"
        warnings.warn(message, EdgeWarning, stacklevel=2)
    axes = cells.axes[0] if len(cells.axes) == 1 else cells.axes
    risks = np.array([field.risk(state) for state in states])
    return Solution(axes, times, np.array(states) / cells.cell, risks, edge_mass, n_steps)


def _split_step(
    field: GridField, masses: np.ndarray, start: np.ndarray, rate: float, longest: float
) -> tuple[np.ndarray, float]:
    """Renew, transport by Heun's method, and renew. Also give the time that has passed.

    Heun's step is the mean of its start and of two Euler steps, which must both be short enough
    to keep the masses positive.
    """

    def renewed(masses: np.ndarray, duration: float) -> np.ndarray:
        return masses - math.expm1(-rate * duration) * (start - masses)

    change, allowed = _rate_of_change(field, masses)
    safety = 0.8  # of the CFL limit, so that Heun's second stage seldom has to be redone
    duration = min(longest, safety * allowed)
    while True:
        before = renewed(masses, duration / 2)
        if rate:
            change, allowed = _rate_of_change(field, before)
        ahead = before + duration * change
        later_change, later_allowed = _rate_of_change(field, ahead)
        if duration <= min(allowed, later_allowed):
            return renewed((before + ahead + duration * later_change) / 2, duration / 2), duration
        duration /= 2


def _rate_of_change(field: GridField, masses: np.ndarray) -> tuple[np.ndarray, float]:
    """``∂masses/∂t``, and the longest Euler step that empties no cell."""
    potential = field.attraction + field.interaction(masses)
    change, fastest = np.zeros_like(masses), 0.0
    for axis, spacing in enumerate(field.grid.spacings):
        here, changing = masses.swapaxes(0, axis), change.swapaxes(0, axis)
        velocity = -np.diff(potential.swapaxes(0, axis), axis=0) / spacing**2  # cells per unit time
        rise = _half_slopes(here)
        flux = velocity * np.where(velocity > 0, (here + rise)[:-1], (here - rise)[1:])
        changing[:-1] -= flux
        changing[1:] += flux
        fastest += np.abs(velocity).max()
    # A cell's two faces hold twice its mass between them; the rest is room for rounding.
    return change, 0.49 / fastest if fastest else math.inf


def _half_slopes(masses: np.ndarray) -> np.ndarray:
    """The rise from each cell's centre to its next face, limited to overshoot no neighbour."""
    steps = np.diff(masses, axis=0)
    behind, ahead = steps[:-1], steps[1:]
    size = np.minimum(np.minimum(np.abs(behind), np.abs(ahead)), np.abs(behind + ahead) / 4)
    rise = np.zeros_like(masses)
    rise[1:-1] = size * (np.sign(behind) + np.sign(ahead)) / 2
    return rise


def _longest_step(field: GridField) -> float:
    """A step must also be short beside the time in which the forces themselves change."""
    curvature = sum(
        np.abs(np.diff(part, 2, axis=axis)).max() / spacing**2
        for part in (field.attraction, *field.repulsions)
        for axis, spacing in enumerate(field.grid.spacings)
    )
    return 0.5 / curvature if curvature else math.inf


def _on_edge(masses: np.ndarray) -> float:
    return max(float(masses.sum() - masses[(slice(1, -1),) * masses.ndim].sum()), 0.0)
