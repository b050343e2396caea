"""A date's place in the day, the week and the year, as coordinates. Zoned dates count in UTC."""

import math

import numpy as np

from fourierswarm.columns.spec import ColumnSpec

_DAY = 86_400  # seconds
_PERIODS = {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}
WIDTHS = {"day": 2, "week": 3, "year": 2}  # a cosine and a sine; a week also marks its weekend


def cycles_in(spec: ColumnSpec, seconds: np.ndarray) -> tuple[str, ...]:
    """The cycles that a column's values span, and within which they vary."""
    if spec.kind != "date":
        return ("day",) if spec.kind == "time" else ()
    # In a cycle that they do not span, later rows would fall on phases that were never seen.
    span = np.ptp(seconds) + _DAY  # a date stands for its whole day
    spanned = [cycle for cycle, period in _PERIODS.items() if span >= period - _DAY / 2]
    return tuple(
        cycle for cycle in spanned if np.ptp(encode(seconds, (cycle,)), axis=1).max() > 0.1
    )


def encode(seconds: np.ndarray, cycles: tuple[str, ...]) -> list[np.ndarray]:
    """The coordinates in each of the `cycles`; NaN where `seconds` is."""
    found = []
    thursday = 3  # 1 January 1970, counted from Monday
    saturday = 5
    for cycle in cycles:
        if cycle == "week":
            weekdays = (np.floor(seconds / _DAY) + thursday) % 7
            phases = weekdays / 7
            found.append(math.sqrt(2) * (weekdays >= saturday))
        else:
            phases = seconds % _PERIODS[cycle] / _PERIODS[cycle]
        found += [np.cos(math.tau * phases), np.sin(math.tau * phases)]
    return found
