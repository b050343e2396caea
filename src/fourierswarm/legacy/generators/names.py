"""Weights, whose paths have parts that are now called otherwise."""

import re
from collections.abc import Mapping

import numpy as np


def renamed(arrays: Mapping[str, np.ndarray], **parts: str) -> dict[str, np.ndarray]:
    """Replace whole `parts` of paths such as ``module/codes.mean.weight``."""
    return {
        re.sub(r"\w+", lambda part: parts.get(part[0], part[0]), path): array
        for path, array in arrays.items()
    }
