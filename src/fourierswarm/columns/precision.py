"""The precision to which a column's numbers were recorded."""

import numpy as np

MAX_DECIMALS = 12  # numbers with more are taken as continuous


def decimal_places(values: np.ndarray) -> int | None:
    """The fewest decimal places that write every finite value at its dtype's precision, if any."""
    values = values[np.isfinite(values)]
    exact = values.astype(np.float64)
    largest = np.abs(exact).max() if len(values) else np.inf
    # Below this, scaling by a power of ten and rounding is exact, with room to spare.
    exact_below = 2**49
    for decimals in range(MAX_DECIMALS + 1):
        if largest >= (exact_below / 10**decimals if decimals else 2**53):
            break
        if (exact.round(decimals).astype(values.dtype) == values).all():
            return decimals
    return None


def as_recorded(numbers: np.ndarray, dtype: object) -> np.ndarray:
    """Floats from a column of this `dtype`, without the error of binary floats.

    0.3 is meant by float32's 0.300000012, and by the 0.30000000000000004 that a sum leaves.
    """
    if str(dtype).lower() in ("float32", "float[pyarrow]"):
        decimals = decimal_places(numbers.astype(np.float32))
        return numbers if decimals is None else numbers.round(decimals)
    largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=0)
    if not 1e-6 < largest < 1e8:
        return numbers
    digits = int(np.ceil(np.log10(largest)))  # before the point
    # Significant ones; a continuous number seldom lies so near a number of these.
    recorded_digits = 10
    rounded = numbers.round(recorded_digits - digits)
    sum_error = 1e-14  # relative to the largest value: what a few operations in float64 can leave
    is_recorded = np.allclose(rounded, numbers, rtol=0, atol=sum_error * largest, equal_nan=True)
    return rounded if is_recorded else numbers
