"""One column's course through the rows: whether it is serially dependent, and where it breaks."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import find_peaks
from scipy.special import ndtri
from scipy.stats import rankdata

from fourierswarm.monitoring.changes.cleaning import despiked, season, stabilised
from fourierswarm.monitoring.changes.partition import SHORTEST, best_cut, partition
from fourierswarm.monitoring.changes.selection import select

_BLOCKS = 400  # of a series; the time grows as their cube


class Break(NamedTuple):
    """A step or a bend in one column, which could as well lie `reach` rows to either side."""

    pvalue: float
    position: int
    reach: float
    levels: tuple[float, float] | None  # just before a step and after it; None for a bend


@dataclass(frozen=True)
class Course:
    """A column's cleaned `values`, the `rows` at which they start, and likely `cuts` among them.

    It `is_serial` unless it is no more than levels with independent noise. `scale` has rising
    values, and under them the same in the column's own unit.
    """

    values: np.ndarray
    rows: np.ndarray
    cuts: list[int]
    is_serial: bool
    scale: np.ndarray

    @classmethod
    def fit(
        cls, numbers: np.ndarray, times: np.ndarray, n_columns: int, *, may_depend: bool
    ) -> Self | None:
        """Fit to the mean at each of the `times`, which count up. None if the order is random."""
        (known,) = np.nonzero(np.isfinite(numbers))
        significance = 0.02 / n_columns
        if not _has_order(numbers[known], significance):
            return None
        unit = np.abs(numbers[known]).max()
        numbers = numbers[known] / unit
        own, firsts, counts = np.unique(times[known], return_index=True, return_counts=True)
        means = np.add.reduceat(numbers, firsts) / counts
        if len(means) < 2 * SHORTEST or np.ptp(means) < 1e-14:
            return None
        y = stabilised(means)
        scale = np.sort([y, means * unit])
        evenly_spaced = np.interp(np.arange(own[0], own[-1] + 1), own, y)
        cycle = season(evenly_spaced, n_columns)[own - own[0]] if may_depend else np.zeros(len(y))
        y = despiked(y - cycle)
        edges = _block_edges(len(y), _clear_jumps(y))
        blocks = _means(y, edges)
        steps = partition(blocks, 0.0, _floor(blocks), lines=False)
        cuts = _placed(y, edges, steps.edges)
        if not may_depend:
            return cls(y, known[firsts], cuts, False, scale)
        rival = min(partition(blocks, r, _floor(blocks), lines=True) for r in (0, 0.4, 0.75, 0.98))
        rest = _centred(rankdata(y), cuts)
        is_sparse = np.mean(y == np.median(y)) > 0.8  # lines would only fit its rare values
        is_serial = (
            cycle.any()
            or (steps.cost - rival.cost > 0.1 + 7 * np.log(n_columns) and not is_sparse)
            # Blocks hide a short memory, and the times' means hide what each time's rows share.
            or (_correlation(rest) > 0.15 and _is_correlated(rest, 1e-4))
            or (counts.mean() > 2 and _has_order(_centred(numbers, firsts[cuts]), significance))
        )
        cuts = _placed(y, edges, rival.edges) if is_serial else cuts
        return cls(y, known[firsts], cuts, bool(is_serial), scale)

    def breaks(self, level: float) -> list[Break]:
        """The significant changes at or near the cuts."""
        if not self.cuts:
            return []
        y, size = self.values, math.ceil(len(self.values) / _BLOCKS)
        ends, t = [0, *self.cuts, len(y)], np.arange(len(y))
        proposed = []
        for k, cut in enumerate(self.cuts):
            corner = _corner(y[ends[k] : ends[k + 2]], cut - ends[k]) if self.is_serial else None
            proposed += [] if corner else [(k, cut, True)]
            proposed += [(k, ends[k] + corner if corner else cut, False)] if self.is_serial else []
        changes, places, are_steps = zip(*proposed, strict=True)
        edges = _block_edges(len(y), self.cuts)
        terms = [
            _means(t >= place if is_step else (t - place + 0.5).clip(0) / len(y), edges)
            for _, place, is_step in proposed
        ]
        blocks, found = _means(y, edges), []
        kept = select(
            blocks, np.transpose(terms), changes, _floor(blocks), level, is_serial=self.is_serial
        )
        for pvalue, k, jump in kept:
            noise, span = np.diff(blocks).var() * size, ends[changes[k] + 2] - ends[changes[k]]
            reach = SHORTEST + (8 * noise / jump**2 if are_steps[k] else span / 10)
            before = np.median(y[: places[k]][-math.ceil(reach) :])
            low, high = np.interp([before, before + jump], *self.scale)
            position, rows_each = int(self.rows[places[k]]), self.rows[-1] / len(y)
            levels = (low, high) if are_steps[k] else None
            found.append(Break(pvalue, position, reach * rows_each, levels))
        return found

    def is_explained_by(self, positions: list[int]) -> bool:
        """Whether levels that change at these rows fit nearly as well as those between its cuts."""
        given = np.setdiff1d(np.searchsorted(self.rows, positions), [0, len(self.rows)])
        other, own = (_centred(self.values, cuts).var() for cuts in (given, self.cuts))
        return other <= 1.2 * own + 1e-12


def second_differences(numbers: np.ndarray) -> np.ndarray:
    """What is left without any trend or wander, in whole units of the least noise that counts."""
    (known,) = np.nonzero(np.isfinite(numbers))
    y, differences = stabilised(numbers[known]), np.full(len(numbers), np.nan)
    differences[known] = np.pad(np.diff(y, 2), 1, "reflect") / _floor(y) ** 0.5
    return differences.round()


def _corner(y: np.ndarray, cut: int) -> int | None:
    """Where two lines that meet fit best; None if two that jump at `cut` fit clearly better."""
    t = np.arange(len(y))

    def residuals(corner: float, correlation: float, *more: np.ndarray) -> np.ndarray:
        terms = np.column_stack([np.ones(len(t)), t, (t - corner + 0.5).clip(0), *more, y])
        terms = terms[1:] - correlation * terms[:-1]
        return terms[:, -1] - terms[:, :-1] @ np.linalg.lstsq(terms[:, :-1], terms[:, -1])[0]

    correlation = max(_correlation(residuals(cut, 0, t >= cut)), 0)
    bounds = cut - cut // 3, cut + (len(y) - cut) // 3
    best = minimize_scalar(lambda corner: residuals(corner, correlation).var(), bounds=bounds)
    with_jump = residuals(cut, correlation, t >= cut).var() + _floor(y)
    return round(best.x) if best.fun < with_jump * np.exp(10 / len(y)) else None


def _floor(y: np.ndarray) -> float:
    """The least variance of the noise: a sixtieth of a move's, in a random walk as wide.

    In a series that is smoother still, every ripple would be significant.
    """
    return 0.1 * y.var() / len(y) + 1e-12


def _clear_jumps(y: np.ndarray) -> list[int]:
    """Where half a block differs far more from the next half than it usually does."""
    if (size := math.ceil(len(y) / _BLOCKS)) == 1:
        return []
    half, sums = size // 2, np.r_[0, y.cumsum()]
    contrasts = sums[2 * half :] - 2 * sums[half:-half] + sums[: -2 * half]
    sizes = np.abs(contrasts - np.median(contrasts))
    peaks, _ = find_peaks(sizes, height=6 * np.median(sizes) + 1e-6, distance=2 * size)
    return (peaks + half).tolist()


def _block_edges(n: int, cuts: list[int]) -> np.ndarray:
    """Of nearly equal blocks. None straddles a cut, or a step would look like a ramp."""
    size = math.ceil(n / _BLOCKS)
    parts = [np.linspace(a, b, max((b - a) // size, 1) + 1) for a, b in pairwise([0, *cuts, n])]
    return np.unique(np.concatenate(parts).astype(int))


def _placed(y: np.ndarray, edges: np.ndarray, chosen: list[int]) -> list[int]:
    """The inner ones of the `chosen` edges, each moved to the best value in its two blocks."""
    cuts = [0]
    for k, following in pairwise(chosen[1:]):
        window = y[cuts[-1] : edges[following]]
        low, cut, high = edges[k - 1 : k + 2] - cuts[-1]
        correlation = float(np.clip(_correlation(_centred(window, [cut])), 0, 0.98))
        cuts.append(cuts[-1] + best_cut(window, correlation, low + 1, high - 1))
    return cuts[1:]


def _has_order(x: np.ndarray, significance: float) -> bool:
    """Whether neighbours' ranks correlate, or those of neighbouring batches of some length."""
    ranks, sizes = rankdata(x), [2**k for k in range((len(x) // 8).bit_length())]
    batches = (_means(ranks, np.arange(0, len(x) + 1, size)) for size in sizes)
    return any(_is_correlated(means, significance / len(sizes)) for means in batches)


def _is_correlated(x: np.ndarray, significance: float) -> bool:
    """At lag one, and through more than a few products: a pair of rare values is no evidence."""
    products = (x[1:] - x.mean()) * (x[:-1] - x.mean())
    z = (_correlation(x) + 1 / len(x)) * len(x) ** 0.5
    return z > -ndtri(significance) and products.sum() > 2 * np.linalg.norm(products)


def _correlation(x: np.ndarray) -> float:
    x = x - x.mean()
    return float(x[1:] @ x[:-1] / (x @ x + 1e-12))


def _centred(x: np.ndarray, cuts: list[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([part - part.mean() for part in np.split(x, cuts)])


def _means(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.add.reduceat(x[: edges[-1]], edges[:-1], dtype=float) / np.diff(edges)
