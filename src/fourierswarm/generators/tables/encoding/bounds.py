"""The range that a code allows a number, where that is far narrower than chance would make it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.records import record
from fourierswarm.rules.evidence import MIN_EVIDENCE


@record("code bound")
class CodeBound(NamedTuple):
    """Where the `coded` column has `code`, the `scored` one lies between two positions."""

    coded: int
    code: int
    scored: int
    low: float
    high: float


def find_bounds(codes: np.ndarray, positions: np.ndarray, protect: int) -> list[CodeBound]:
    """From arrays of shape (rows, columns). At least `protect` rows reach each end of a bound."""
    found, frame = [], pd.DataFrame(positions)
    ranks = frame.rank(pct=True, method="first")
    fewest_rows = 30  # with a code, for their range to say much of further rows
    for coded, column in enumerate(codes.T):
        by_code, spans = frame.groupby(column), ranks.groupby(column)
        counts = by_code.count()
        if protect:
            depths = (by_code.rank("first", ascending=up) for up in (True, False))
            by_code = frame.where(np.minimum(*depths) >= protect).groupby(column)
        lows, highs = by_code.min(), by_code.max()
        evidence = -counts * np.log((spans.max() - spans.min()).clip(lower=1e-9))
        narrow = (counts >= max(fewest_rows, 10 * protect)) & (evidence > MIN_EVIDENCE)
        for row, scored in np.argwhere(narrow.to_numpy(bool)).tolist():
            ends = lows.iat[row, scored], highs.iat[row, scored]
            bound = CodeBound(coded, int(counts.index[row]), scored, *ends)
            found.append((evidence.iat[row, scored], bound))
    max_bounds = 2000  # each costs a pass over every batch
    return [bound for _, bound in sorted(found, reverse=True)[:max_bounds]]


def limits(bounds: Sequence[CodeBound], codes: np.ndarray, n_scored: int) -> np.ndarray:
    """The lowest and the highest position of each cell: shape (2, rows, scored columns)."""
    lows, highs = ends = np.full((len(codes), n_scored), np.inf) * np.array([-1, 1])[:, None, None]
    for coded, code, scored, low, high in bounds:
        rows = np.flatnonzero(codes[:, coded] == code)
        rows = rows[(lows[rows, scored] <= high) & (low <= highs[rows, scored])]
        lows[rows, scored] = np.maximum(lows[rows, scored], low)
        highs[rows, scored] = np.minimum(highs[rows, scored], high)
    return ends
