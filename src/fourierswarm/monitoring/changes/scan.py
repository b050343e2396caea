"""Whether a stretch of rows holds a change, and where: a scan over its blocks, and a closer look.

The scan sets intervals of blocks against the rest. Its null distribution comes from permuting the
blocks, and everything that it learns from them beforehand is blind to their order.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.stats import gumbel_r

from fourierswarm.core.arrays import shifted_inverse
from fourierswarm.core.backends.loops import compiled

MIN_BLOCKS = 8
_SHORTEST = 3  # blocks on either side of a contrast


class Scan(NamedTuple):
    """The p-value, and the number of blocks before the clearest change."""

    pvalue: float
    split: int


def scan(
    means: np.ndarray,
    weights: np.ndarray,
    is_single: np.ndarray,
    level: float,
    rng: np.random.Generator,
) -> Scan:
    """Test B equal blocks, given their `means` of shape (B, M).

    One statistic is the largest t of any feature that `is_single`, or of any principal component.
    The other sums over the components, for a change that is spread thinly.
    """
    z = _standardised(means)
    components, sizes = _components(z * np.sqrt(weights, dtype=np.float32))
    x = np.ascontiguousarray(np.hstack([components, z[:, is_single]]))
    starts, stops = _intervals(len(x))
    # The last term, like a continuity correction, keeps a feature of a few blocks in bounds.
    variances = (stops - starts) * (1 - (stops - starts) / len(x))
    scale = (1 / (variances[:, None] + np.max(x**2, axis=0) / 4 + 1e-6)).astype(np.float32)

    def statistics(order: np.ndarray) -> tuple[float, float]:
        by_feature, pooled = _largest_squares(x, order, starts, stops, scale, sizes)
        return by_feature.max(), pooled

    observed, resampled = statistics(np.arange(len(x))), []
    first_permutations = 24  # they settle nearly every test
    permutations = 400
    clear_factor = 1e4  # a p-value so far under the level needs no more permutations
    unclear_pvalue = 0.3  # and nor does one over this
    for count in (first_permutations, permutations):
        resampled += [statistics(rng.permutation(len(x))) for _ in range(count)]
        pvalue, is_diffuse = _joint_pvalue(np.array([observed, *resampled]))
        if not level / clear_factor < pvalue < max(unclear_pvalue, 2 * level):
            break
    if is_diffuse:
        return Scan(pvalue, _best_end(components * np.sqrt(sizes)))
    by_feature, _ = _largest_squares(x, np.arange(len(x)), starts, stops, scale, sizes)
    return Scan(pvalue, _best_end(x[:, [by_feature.argmax()]]))


@compiled()
def _largest_squares(
    x: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    scale: np.ndarray,
    sizes: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Over the intervals: each feature's largest t², and the components' largest weighted sum."""
    cumulative = np.zeros((len(x) + 1, x.shape[1]), np.float32)
    for row in range(len(x)):
        before, after, added = cumulative[row], cumulative[row + 1], x[order[row]]
        for k in range(len(added)):
            after[k] = before[k] + added[k]
    largest, pooled = np.zeros(x.shape[1], np.float32), 0.0
    for interval in range(len(starts)):
        low, high, own = cumulative[starts[interval]], cumulative[stops[interval]], scale[interval]
        for k in range(len(largest)):
            largest[k] = max(largest[k], (high[k] - low[k]) * (high[k] - low[k]) * own[k])
        total = 0.0
        for k in range(len(sizes)):
            total += (high[k] - low[k]) * (high[k] - low[k]) * own[k] * sizes[k]
        pooled = max(pooled, total)
    return largest, pooled


def _standardised(means: np.ndarray) -> np.ndarray:
    """A constant feature becomes zero."""
    centred = means - means.mean(axis=0)
    spreads = centred.std(axis=0)
    return (centred / np.where(spreads > 1e-5, spreads, np.inf)).astype(np.float32)


def best_split(means: np.ndarray, rows: np.ndarray, weights: np.ndarray, split: int) -> int:
    """Where blocks of unequal `rows` divide best, given that it is near `split`.

    A ridge regression tells the two sides apart, and each block is scored by the fit to the others.
    If those scores divide nowhere clearly, `split` stands.
    """
    root, side = np.sqrt(rows), (np.arange(len(rows)) >= split).astype(int)

    def by_side(x: np.ndarray) -> np.ndarray:
        return np.array([np.average(x[side == k], 0, rows[side == k]) for k in (0, 1)])

    centres = by_side(means)
    centred = means - centres.mean(axis=0)
    spreads = np.sqrt(rows @ (means - centres[side]) ** 2 / len(rows))
    spreads = np.maximum(spreads, np.abs(centred).max(axis=0) / 4) + 1e-5
    x = (centred * np.outer(root, np.sqrt(weights) / spreads)).astype(np.float32)
    ridge = 0.3  # as a share of a block's mean squared length
    inverse = shifted_inverse((x @ x.T).astype(np.float64), ridge)
    targets = (side - 0.5) * root
    scores = (targets - inverse @ targets / np.diag(inverse)) / root  # left out in turn

    n_before = rows.cumsum()[:-1]
    excess = np.cumsum(rows * (np.average(scores, weights=rows) - scores))[:-1]
    t = excess / np.sqrt(n_before * (1 - n_before / rows.sum()))
    noise = np.sqrt(rows @ (scores - by_side(scores)[side]) ** 2 / len(rows))
    clear_split = 3.0  # in standard errors
    return int(t.argmax()) + 1 if t.max() > clear_split * noise else split


def _components(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading components with unit variance, and weights that whiten them only in part."""
    components = 32
    count = min(components, len(z) // 2)
    values, vectors = eigh(z @ z.T, subset_by_index=(len(z) - count, len(z) - 1))
    is_real = values > 1e-4 * values[-1] + 1e-9
    sizes = is_real * values / (values + values.mean() + 1e-9)
    return (vectors * is_real * len(z) ** 0.5).astype(np.float32), sizes.astype(np.float32)


def _intervals(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Every beginning of the stretch, and half-overlapping intervals of lengths that double."""
    intervals = [(0, stop) for stop in range(_SHORTEST, n - _SHORTEST + 1)]
    for length in (2**power for power in range(2, int(np.log2(n)))):
        intervals += [(k, k + length) for k in range(length // 2, n - length, length // 2)]
    starts, stops = np.transpose(intervals)
    return starts, stops


def _joint_pvalue(statistics: np.ndarray) -> tuple[float, bool]:
    """Of the larger of two standardised statistics; and whether that is the second one."""
    resampled = statistics[1:]
    spreads = resampled.std(axis=0) + 1e-4 * np.abs(resampled).mean(axis=0) + 1e-9
    scores = (statistics - resampled.mean(axis=0)) / spreads
    largest = scores.max(axis=1)
    n_beyond = np.sum(largest >= largest[0] - 1e-2)
    pvalue = n_beyond / len(largest)
    counted = 10  # with fewer permutations beyond the statistic, their tail is extrapolated
    if n_beyond < counted:
        scale = (largest[1:].std() + 0.1) * 6**0.5 / np.pi
        location = largest[1:].mean() - np.euler_gamma * scale
        tail = gumbel_r.sf(largest[0], location, scale)
        pvalue = min(max(tail, pvalue - 1 / len(largest)), pvalue)
    return float(pvalue), bool(scores[0].argmax())


def _best_end(x: np.ndarray) -> int:
    """Of the interval that differs most from the rest, the end that divides its neighbours best."""
    n, cumulative = len(x), np.vstack([np.zeros(x.shape[1]), x]).cumsum(axis=0)
    products = cumulative @ cumulative.T
    squares = np.add.outer(np.diag(products), np.diag(products)) - 2 * products
    lengths = np.arange(n + 1) - np.arange(n + 1)[:, None]
    gains = np.where((lengths >= _SHORTEST) & (lengths <= n - _SHORTEST), squares, 0)
    start, stop = np.unravel_index(
        (gains / np.maximum(lengths * (n - lengths), 1)).argmax(), gains.shape
    )

    def contrast(low: int, split: int, high: int) -> float:
        if not low < split < high:
            return -1
        difference = x[low:split].mean(axis=0) - x[split:high].mean(axis=0)
        return difference @ difference * (split - low) * (high - split) / (high - low)

    return int(start if contrast(0, start, stop) > contrast(start, stop, n) else stop)
