"""What the particles do when there are very many: the mean-field limit of one-pair SGD.

A distribution is given by its characteristic function, or by a sample of shape (n,) or (n, d).
A characteristic function maps frequencies to complex values: in one dimension it gets an array of
shape (m,), and otherwise one of shape (m, d).
"""

from fourierswarm.meanfield.bound import Bound, consistency_bound
from fourierswarm.meanfield.characteristic import normal
from fourierswarm.meanfield.energy import potential, risk
from fourierswarm.meanfield.solver import EdgeWarning, Solution, solve

__all__ = [
    "Bound",
    "EdgeWarning",
    "Solution",
    "consistency_bound",
    "normal",
    "potential",
    "risk",
    "solve",
]
