"""Limits, well above real use. Past one, work is refused before anything is allocated."""

import math
import os
from functools import cache

MAX_COLUMNS = 20_000


@cache
def memory() -> float:
    """The machine's memory in bytes, or infinity where the system does not say."""
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, OSError, ValueError):
        return math.inf


def check_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise ``ValueError`` if `what` could not fit in this machine's memory."""
    if n_bytes > memory():
        raise ValueError(
            f"{what} would take about {n_bytes / 1e9:,.0f} GB, "
            f"and this machine has {memory() / 1e9:,.0f} GB: {cure}"
        )


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table past the limits."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"a table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}: drop some"
        )
    what = f"a table of {n_rows:,} rows and {n_columns:,} columns"
    check_memory(8 * int(n_rows) * int(n_columns), what, "give a sample of its rows")
