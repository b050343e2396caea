"""Chooses between the two ways to run the formulas."""

from types import ModuleType

import numpy as np

from fourierswarm.core import fused, plain
from fourierswarm.core.arrays import Array


def path_for(x: Array) -> ModuleType:
    """`fused` for a NumPy array; `plain` for a tensor, which keeps its device and gradients."""
    return fused if isinstance(x, np.ndarray) else plain
