"""Entropy balancing with a ridge and a cap, on given features, by Newton's method.

The source's weights are ``exp(f)``, with f linear in the features, and they give it the target's
mean features up to the ridge. Where they would pass the cap they stay at it, and the target's rows
count for less instead, so that rows which the source lacks cannot drive the fit.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.threads import ordered_map
from fourierswarm.stats.weights import effective_rows


class Sides(NamedTuple):
    """Rows of both sides, the source's first. Each side's `shares` add up to 1."""

    x: np.ndarray
    in_target: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, in_target: np.ndarray, weights: np.ndarray) -> "Sides":
        totals = np.bincount(in_target, weights, 2)
        return cls(x, in_target, weights / totals[in_target.astype(int)])

    def balanced(self, log_ratios: np.ndarray, cap: float) -> "Sides":
        """The same rows, under the weights that these `log_ratios` give."""
        weights = np.abs(losses_of(log_ratios, self, cap).slopes)
        return Sides.of(self.x, self.in_target, weights + 1e-300)

    def some(self, allowed: np.ndarray, most: int, rng: np.random.Generator) -> "Sides":
        """At most `most` of each side's `allowed` rows."""
        allowed = allowed & (self.shares > 0)
        sides = (np.flatnonzero(allowed & side) for side in (~self.in_target, self.in_target))
        kept = np.concatenate([rng.permutation(side)[:most] for side in sides])
        return Sides.of(self.x[kept], self.in_target[kept], self.shares[kept])

    @property
    def size(self) -> float:
        """The n for which a difference of the sides' means has 1/n of a row's variance."""
        has_both = 0 < self.in_target.sum() < len(self.in_target)
        return 1 / float(self.shares @ self.shares) if has_both else 0.0

    @property
    def source_size(self) -> float:
        """The source's effective number of rows."""
        return effective_rows(1.0, np.sum(self.shares[~self.in_target] ** 2))

    @property
    def default_cap(self) -> float:
        """The root of the source's size, as in truncated importance sampling (Ionides 2008)."""
        return max(math.sqrt(self.source_size), 4.0)

    @property
    def signed(self) -> np.ndarray:
        return np.where(self.in_target, self.shares, -self.shares)

    def z_scores(self, values: np.ndarray) -> np.ndarray:
        """The target's mean of each column of `values` less the source's, in standard errors."""
        centred = values - self.shares @ values / 2
        difference = self.signed @ centred
        return difference / np.sqrt(self.shares**2 @ centred**2 + 1e-12)


class Losses(NamedTuple):
    """The loss, with its first two derivatives in each row's log ratio."""

    total: float
    slopes: np.ndarray
    curvatures: np.ndarray


def losses_of(log_ratios: np.ndarray, rows: Sides, cap: float) -> Losses:
    """Below the cap, ``exp(f)`` for the source and ``−f`` for the target. Above it, the reverse.

    The slopes are the rows' weights, negative for the target, so at the minimum these balance.
    """
    capped = np.minimum(log_ratios, math.log(cap))
    excess = log_ratios - capped
    exponents = np.where(rows.in_target, -excess, np.minimum(capped, 60))  # lest it overflow
    weights = rows.shares * np.exp(exponents)
    losses = weights + np.where(rows.in_target, -rows.shares * capped, weights * excess)
    slopes = np.where(rows.in_target, -weights, weights)
    return Losses(float(losses.sum()), slopes, weights * (rows.in_target == (excess > 0)))


def solve(
    z: np.ndarray, rows: Sides, cap: float, ridge: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Minimise the loss plus ``Σ ridge·θ²/2``, from these `coefficients`."""
    size, n_source = rows.size, np.sum(~rows.in_target)
    if math.isinf(cap):  # the target then counts only by its mean, which one row can stand for
        mean = rows.shares[n_source:].astype(np.float32) @ z[n_source:]
        z, shares = np.vstack([z[:n_source], mean]), np.append(rows.shares[:n_source], 1)
        rows = Sides(z, rows.in_target[: n_source + 1], shares)
    log_ratios, factor, last = times(z, coefficients), None, math.inf
    losses, factored_at = losses_of(log_ratios, rows, cap), log_ratios
    for _ in range(50):
        gradient = losses.slopes.astype(np.float32) @ z + ridge * coefficients
        # The Hessian is most of the work, so it is kept while its steps gain quickly, and while the
        # weights are too near to its own for a new one to differ.
        has_moved = np.sqrt(losses.curvatures @ (log_ratios - factored_at) ** 2) > 0.1
        if factor is None or (has_moved and gradient @ cho_solve(factor, gradient) > last / 3):
            factor, factored_at = cho_factor(_hessian(z, losses.curvatures, ridge)), log_ratios
        step = -cho_solve(factor, gradient)
        last = -gradient @ step
        if last * size < 1e-4:  # in squared standard errors
            break
        change, value = times(z, step), losses.total + ridge @ coefficients**2 / 2
        for length in 0.5 ** np.arange(30):
            trial = coefficients + length * step
            losses = losses_of(log_ratios + length * change, rows, cap)
            if losses.total + ridge @ trial**2 / 2 < value - 0.1 * length * last:
                break
        else:
            break
        coefficients, log_ratios = trial, log_ratios + length * change
    return coefficients


def _hessian(z: np.ndarray, curvatures: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    (curved,) = np.nonzero(curvatures)

    def gram(chunk: slice) -> np.ndarray:
        scaled = z[curved[chunk]]
        scaled *= np.sqrt(curvatures[curved[chunk], None]).astype(np.float32)
        return scaled.T @ scaled

    hessian = sum(ordered_map(gram, chunk_slices(len(curved), 4096)), np.diag(ridge))
    return hessian + np.diag(1e-4 * hessian.diagonal())  # more than float32's rounding can take off


def times(z: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The log ratios, with no float64 copy of the features."""
    return (z @ coefficients.astype(np.float32)).astype(np.float64)
