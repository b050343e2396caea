"""Other two-sample tests. Each maps two sides and a random generator to a p-value.

They get clean input, as a careful user would give it: numbers standardised, gaps filled and
flagged, categories one-hot.
"""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.stats import ks_2samp, mannwhitneyu, rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics.pairwise import euclidean_distances

PERMUTATIONS = 499


def prepare(a, b):
    frame = pd.concat([pd.DataFrame(a), pd.DataFrame(b)], ignore_index=True)
    numbers = frame.select_dtypes("number")
    spread = (
        1 if isinstance(a, np.ndarray) and a.min() >= 0 and a.max() <= 1 else numbers.std()
    )  # pixels
    parts = [((numbers - numbers.mean()) / spread).fillna(0), numbers.isna()]
    parts += [pd.get_dummies(frame[name], dummy_na=True) for name in frame if name not in numbers]
    x = np.hstack([part.to_numpy(np.float32) for part in parts])
    return np.split(x[:, x.std(axis=0) > 0], [len(a)])


def _exact_mmds(a, b, factors, rng):
    """The exact MMD, true and permuted, at these multiples of the median distance.

    The sides are equally long. The Gram matrix is summed over bins of rows, which are what gets
    permuted: the statistic is the same, and the null much cheaper.
    """
    x, size = np.concatenate([a, b]), max(len(a) // 200, 1)
    median = np.median(pdist(x[rng.permutation(len(x))[:500]]))
    n_bins, lengths = len(x) // size, np.sum(x**2, axis=1)
    grams = np.empty((len(factors), n_bins, n_bins), np.float32)
    for start in range(0, n_bins, 4):
        rows = slice(start * size, (start + 4) * size)
        squares = np.maximum(lengths[rows, None] + lengths - 2 * x[rows] @ x.T, 0)
        for gram, factor in zip(grams, factors, strict=True):
            kernel = np.exp(np.maximum(squares * np.float32(-0.5 / (factor * median) ** 2), -40))
            gram[start : start + 4] = (
                kernel.reshape(-1, size, len(x)).sum(axis=1).reshape(-1, n_bins, size).sum(axis=2)
            )
    signs = np.tile(np.repeat([1.0, -1.0], n_bins // 2), (PERMUTATIONS + 1, 1))
    signs[1:] = rng.permuted(signs[1:], axis=1)
    return [np.sum(signs @ gram * signs, axis=1) for gram in grams]


def median_mmd(a, b, rng):
    (values,) = _exact_mmds(a, b, [1.0], rng)
    return np.mean(values >= values[0])


def multi_mmd(a, b, rng):
    """Seven bandwidths, joined by their inverse ranks."""
    joined = sum(
        1 / rankdata(-values, "max") for values in _exact_mmds(a, b, 2.0 ** np.arange(-5, 2), rng)
    )
    return np.mean(joined >= joined[0])


def ks_bonferroni(a, b, rng):
    return a.shape[1] * ks_2samp(a, b, method="asymp").pvalue.min()


def boosted_trees(a, b, rng):
    """Train on half, and test whether the held-out scores differ."""
    (train_a, test_a), (train_b, test_b) = (
        np.array_split(rng.permutation(side), 2) for side in (a, b)
    )
    trees = HistGradientBoostingClassifier(
        max_iter=50, max_leaf_nodes=15, max_bins=63, early_stopping=False, random_state=0
    )
    trees.fit(np.concatenate([train_a, train_b]), np.repeat([1, 0], [len(train_a), len(train_b)]))
    return mannwhitneyu(
        *map(trees.decision_function, (test_a, test_b)), alternative="greater"
    ).pvalue


def goodpoints_ctt(a, b, rng):
    """Compress Then Test, at the median bandwidth."""
    from goodpoints.ctt import ctt

    a, b = (np.ascontiguousarray(side, np.float64) for side in (a, b))
    median = np.median(pdist(np.concatenate([a[:250], b[:250]])))
    seeds = rng.integers(2**31, size=2).tolist()
    result = ctt(a, b, g=4, B=199, s=32, lam=median, null_seed=seeds[0], statistic_seed=seeds[1])
    return 1.0 - result.rejects  # it gives only a verdict, at level 0.05


def goodpoints_rff(a, b, rng, n_features=1024, n_permutations=199):
    """Its test on random Fourier features, at the median bandwidth."""
    from goodpoints.ctt import rff

    a, b = (np.ascontiguousarray(side, np.float64) for side in (a, b))
    median = np.median(pdist(np.concatenate([a[:250], b[:250]])))
    seeds = rng.integers(2**31, size=2).tolist()
    result = rff(
        a, b, n_features, n_permutations, median, null_seed=seeds[0], statistic_seed=seeds[1]
    )
    return 1.0 - result.rejects


def ten_kernel_mmd(a, b, rng, n_permutations):
    """The textbook test: every row is permuted, against each whole Gram matrix."""
    x = np.concatenate([a, b])
    squares = euclidean_distances(x, squared=True)
    signs = np.tile(
        np.repeat(np.float32([1 / len(a), -1 / len(b)]), [len(a), len(b)]), (n_permutations + 1, 1)
    )
    signs[1:] = rng.permuted(signs[1:], axis=1)
    rates = np.float32(-0.5 / np.median(squares[:500, :500]) * 2.0 ** np.arange(-5, 5))
    values = (
        np.sum(signs @ np.exp(np.maximum(rate * squares, -40)) * signs, axis=1) for rate in rates
    )
    joined = sum(1 / rankdata(-each, "max") for each in values)
    return np.mean(joined >= joined[0])


PEERS = {
    "median MMD": median_mmd,
    "multi-bandwidth MMD": multi_mmd,
    "KS, Bonferroni": ks_bonferroni,
    "boosted trees": boosted_trees,
    "goodpoints": goodpoints_ctt,
}
