"""What changed in a column, from a to b, in a few words.

Each candidate description has a size on the scale of a shift in standard deviations, roughly, and
the largest is the one that is told.
"""

import warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

_MAX_ROWS = 50_000
_FEWEST_REPEATS = 8  # a number seen less often than this is no finding


def own_change(a: pd.Series, b: pd.Series) -> str:
    """The plainest thing that changed in one column."""
    if is_date := a.dtype.kind == "M":
        a, b = (side.astype(np.int64).where(side.notna()) for side in (a, b))  # in seconds
    size, text = max([(0.0, ""), *_share_changes(a, b, is_date), *_quantile_changes(a, b, is_date)])
    beyond_chance = size**2 * min(len(a), len(b)) > 12
    return text if beyond_chance else "the shape of its distribution"


def relation(own: list[pd.Series], other: list[pd.Series]) -> str:
    """How a column's relation to another changed, given both sides of each."""
    text = f"its relation to {other[0].name}"
    if not (is_numeric_dtype(own[0]) and is_numeric_dtype(other[0])):
        return text
    with warnings.catch_warnings(action="ignore"):  # a constant side has no correlation
        before, after = (_ranks(x).corr(_ranks(y)) for x, y in zip(own, other, strict=True))
    if abs(after - before) > 0.03:
        text += f" (rank correlation {before:+.2f} → {after:+.2f})"
    return text


def _share_changes(a: pd.Series, b: pd.Series, is_date: bool) -> list[tuple[float, str]]:
    counts = pd.concat([side.value_counts(dropna=False).head(1000) for side in (a, b)], axis=1)
    if is_numeric_dtype(a):
        counts = counts[counts.max(axis=1) >= _FEWEST_REPEATS]
    changes = []
    for value in counts.index[np.argsort(-_gaps(counts.fillna(0) / [len(a), len(b)]))[:1]]:
        shares = [(side.isna() if pd.isna(value) else side == value).mean() for side in (a, b)]
        if pd.isna(value):
            label = "missing"
        elif is_numeric_dtype(a):
            label = _date(value) if is_date else f"the value {value:g}"
        else:
            label = repr(value)
        text = f"{label}: {shares[0]:.1%} → {shares[1]:.1%} of rows"
        size = float(_gaps([shares])[0])
        if is_numeric_dtype(a) and not pd.isna(value):  # any shift empties the values at one end
            size = min(size, 4 * abs(shares[1] - shares[0]))
        changes.append((size, text))
    return changes


def _gaps(shares: object) -> np.ndarray:
    """Cohen's h for each row's two shares."""
    angles = 2 * np.arcsin(np.sqrt(np.asarray(shares, np.float64)))
    return np.abs(angles[:, 1] - angles[:, 0])


def _quantile_changes(a: pd.Series, b: pd.Series, is_date: bool) -> list[tuple[float, str]]:
    if not is_numeric_dtype(a):
        return []
    finite = [side[np.isfinite(side)].to_numpy(np.float64) for side in (a, b)]
    if not all(side.size for side in finite):
        return []
    lows, medians, highs = np.transpose([np.quantile(side, [0.1, 0.5, 0.9]) for side in finite])
    widths = highs - lows
    if not widths.any():
        return []
    moved = " → ".join(map(_date, medians)) if is_date else _from_to(*medians)
    widened = f"{_from_to(*widths / 86_400)} days" if is_date else _from_to(*widths)
    return [
        (5 * np.ptp(medians) / widths.sum(), f"median {moved}"),
        (3 * np.ptp(widths) / widths.sum(), f"width of the middle 80% {widened}"),
    ]


def _date(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _ranks(column: pd.Series) -> pd.Series:
    return column.iloc[:: len(column) // _MAX_ROWS + 1].reset_index(drop=True).rank()


def _from_to(before: float, after: float) -> str:
    """Two numbers, with one more digit than it takes to tell them apart."""
    digits = next((n + 1 for n in range(2, 16) if f"{before:.{n}g}" != f"{after:.{n}g}"), 3)
    return " → ".join(f"{float(f'{value:.{digits}g}'):,.15g}" for value in (before, after))
