"""Optimal partitioning of a series into levels and lines, with AR(1) errors."""

from typing import NamedTuple

import numpy as np

from fourierswarm.core.backends.loops import compiled

SHORTEST = 3  # values in a segment


class Partition(NamedTuple):
    """The penalised deviance, and the segments' edges from 0 to the series' length."""

    cost: float
    edges: list[int]


def partition(y: np.ndarray, correlation: float, floor: float, *, lines: bool) -> Partition:
    """The best segments, given the errors' lag-one `correlation` and least variance, `floor`."""
    n = len(y)
    per_segment = 2.5 * np.log(n) - np.log(1 - correlation**2)
    per_slope = np.log(n) if lines else 1e9
    variance = np.abs(np.diff(y)).mean() ** 2 + floor
    for _ in range(3):  # the segments and the variance, in turn
        starts, squares, total = _search(y / variance**0.5, correlation, per_segment, per_slope)
        variance = variance * squares / n + floor
    edges = [n]
    while edges[0]:
        edges.insert(0, int(starts[edges[0]]))
    penalty = total - squares + np.log(n) * (correlation > 0)
    return Partition(n * np.log(variance) + penalty, edges)


def best_cut(y: np.ndarray, correlation: float, low: int, high: int) -> int:
    """Where, from `low` to `high`, the series divides best into two lines."""
    before, after = (_squares(each, correlation)[1] for each in (y, y[::-1].copy()))
    cuts = np.arange(max(low, 1), min(high + 1, len(y)))
    return int(cuts[np.argmin(before[cuts - 1] + after[len(y) - cuts - 1])])


@compiled()
def _search(
    y: np.ndarray, correlation: float, per_segment: float, per_slope: float
) -> tuple[np.ndarray, float, float]:
    """For each end, the start of its last segment; the best sum of squares, and with penalties."""
    n = len(y)
    costs, squares, starts = np.full(n + 1, np.inf), np.zeros(n + 1), np.zeros(n + 1, np.int64)
    costs[0] = 0
    for start in range(n - SHORTEST + 1):
        level, line = _squares(y[start:], correlation)
        for k in range(SHORTEST - 1, n - start):
            cost = costs[start] + per_segment + min(level[k], line[k] + per_slope)
            stop = start + k + 1
            if cost < costs[stop]:
                own = line[k] if line[k] + per_slope < level[k] else level[k]
                costs[stop], squares[stop], starts[stop] = cost, squares[start] + own, start
    return starts, squares[n], costs[n]


@compiled()
def _squares(y: np.ndarray, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """For each beginning of `y`, the residual squares of a level and of a line (Prais-Winsten)."""
    level, line = np.zeros(len(y)), np.zeros(len(y))
    # Sums of products of the whitened constant c, time t and series z, which starts at zero.
    cc, ct, tt, cz, tz, zz = 1 - correlation**2, 0.0, 0.0, 0.0, 0.0, 0.0
    c = 1 - correlation
    for k in range(1, len(y)):
        t, z = c * k + correlation, y[k] - correlation * y[k - 1] - c * y[0]
        cc, ct, tt = cc + c * c, ct + c * t, tt + t * t
        cz, tz, zz = cz + c * z, tz + t * z, zz + z * z
        level[k] = zz - cz * cz / cc
        line[k] = level[k] - (tz * cc - ct * cz) ** 2 / (cc * (tt * cc - ct * ct))
    return level, line
