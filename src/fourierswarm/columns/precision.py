"""The precision to which a column's numbers were recorded."""

import numpy as np

_MAX_DECIMALS = 12  # numbers with more are taken as continuous
_EXACT = 2**49  # below this, scaling by a power of ten and rounding is exact, with room to spare


def decimal_places(values: np.ndarray) -> int | None:
    """The fewest decimal places that write every finite value at its dtype's precision, if any."""
    values = values[np.isfinite(values)]
    exact = values.astype(np.float64)
    largest = np.abs(exact).max() if len(values) else np.inf
    for decimals in range(_MAX_DECIMALS + 1):
        if largest >= (_EXACT / 10**decimals if decimals else 2**53):
            break
        if (exact.round(decimals).astype(values.dtype) == values).all():
            return decimals
    return None
