"""The pool: families of fixed particles, each of which sees one kind of difference.

A family is built from a sample of the pooled rows, with no knowledge of their sides. It maps
rows to features, and says how to sum their evidence.
"""

import math

import numpy as np

from fourierswarm.core.bases import sample_rows
from fourierswarm.core.scaling import two_valued
from fourierswarm.data.encode import Encoded
from fourierswarm.twosample.families.base import Family, Part
from fourierswarm.twosample.families.local import atoms, axes, pairs, residuals
from fourierswarm.twosample.families.whole import (
    FEW_COLUMNS,
    band,
    clusters,
    components,
    joint,
    principal,
    radius,
)

_MAX_RESIDUALS = 512
_SAMPLE_ROWS = 4096
# Frequencies on single axes, their weight, and the most columns for which they repay their cost.
_AXES = (
    ((0.3, 0.9), 2.5, math.inf),  # place and spread
    ((1.6, 2.4, 3.3, 4.3), 1.0, 512),  # shape
    ((5.5, 7, 8.5, 10, 13, 17), 1.0, 128),  # fine detail
)


def build(x: Encoded, n_particles: int, rng: np.random.Generator) -> list[Family]:
    """The families that suit `x`. A weight is roughly a family's share of the level.

    Any weights give a valid test; these were tuned for power in ``benchmarks/problems.py``.
    """
    sample = x[sample_rows(len(x), _SAMPLE_ROWS, rng)]
    is_indicator = two_valued(sample)
    numbers, indicators = np.flatnonzero(~is_indicator), np.flatnonzero(is_indicator)
    width, each = sample.shape[1], n_particles // 3
    families = [atoms(sample, numbers, indicators), joint(sample, 0.5, (0.5, 0.25), each, rng)]
    for frequencies, weight, most_columns in _AXES:
        if 0 < len(numbers) <= most_columns:
            families.append(axes(numbers, frequencies, weight))
    if 1 < width <= FEW_COLUMNS:
        families += [
            joint(sample, 0.15, (1, 3), each, rng),
            band(sample, 0.025, 48 / width**2, each, rng),
        ]
    else:
        families += [
            joint(sample, 0.15, (1, 1), each, rng),
            joint(sample, 0.025, (0.5, 0.25), each, rng),
        ]
    if width > 1 and np.ptp(sample, axis=0).any():
        weight = min(width / FEW_COLUMNS, 2)  # in a few columns, the families above see as much
        directions = principal(sample, rng)
        families += [pairs(sample, x.owners), components(sample, directions, weight)]
        families += [clusters(sample, directions, Part("some", weight)), radius()]
        if x.spreads is not None:  # pixels that hardly vary should hardly count
            natural = x.spreads[:, None] * principal(sample * x.spreads, rng)
            families.append(clusters(sample, natural, Part("few", 8)))
        if len(numbers) and width <= _MAX_RESIDUALS:
            families.append(residuals(sample, numbers, weight))
    return families
