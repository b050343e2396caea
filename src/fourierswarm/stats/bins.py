"""Bins of equal share."""

import numpy as np


def bins(values: np.ndarray, count: int, repeats: float = np.inf) -> np.ndarray:
    """About `count` bins of equal share. Gaps have their own, as has a value that `repeats` so."""
    distinct, rank, counts = np.unique(values, return_inverse=True, return_counts=True)
    quantile = (counts.cumsum() - counts) * count // len(values)
    is_apart = (counts >= min(repeats, len(values) / count)) | np.isnan(distinct)
    return np.where(is_apart, count + is_apart.cumsum(), quantile)[rank]
