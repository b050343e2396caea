"""Effect sizes: the AUC with which held-out rows are told apart, by all columns or by one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from fourierswarm.detect.pooling import Pooled
from fourierswarm.stats.auc import auc, auc_interval
from fourierswarm.stats.bins import bins
from fourierswarm.twosample.witness import MovedTest, axis_statistics, split


class Effect(NamedTuple):
    """The AUC of the held-out rows' `scores`, which are larger on the first side."""

    auc: float
    interval: tuple[float, float]
    scores: np.ndarray


def overall_effect(
    pooled: Pooled, moved: MovedTest, suspects: Sequence[np.ndarray] | None
) -> Effect:
    """By the witness; or, given the values of the columns that differ, by boosted trees too.

    The witness is smooth. Trees see what the test's sharper features see: rounding, one stuck
    value, a rare label. The best of the two and their mean counts.
    """
    held_out = moved.held_out

    def effect_of(scores: np.ndarray) -> Effect:
        ties = scores.round(5)  # rounding errors must not break them
        found = auc_interval(ties, held_out.first, held_out.group, held_out.row_weights)
        return Effect(*found, scores)

    best = effect_of(moved.witness(held_out.rows)[:, 0])
    settled_auc = 0.99  # trees could add nothing
    min_tree_rows = 20  # on each side
    if suspects is None or best.auc > settled_auc or min(map(len, moved.training)) < min_tree_rows:
        return best
    by_trees = _tree_scores(pooled, moved, suspects)
    blend = (rankdata(best.scores.round(5)) + rankdata(by_trees)) / (2 * len(by_trees))
    return max(best, effect_of(by_trees), effect_of(blend), key=lambda effect: effect.auc)


def column_effects(
    pooled: Pooled, columns: Sequence[int], partners: dict[int, int], rng: np.random.Generator
) -> np.ndarray:
    """Each of these columns' AUC, alone or with its partner, by two-fold cross-validation."""
    column_rows = 10_000  # on each side: enough for two decimals
    pooled = pooled.thinned(column_rows, rng)
    owners, fold = pooled.rows.encoder.owners, split(pooled, rng)
    max_bins = 16
    n_bins = int(np.clip(min(pooled.first.sum(), (~pooled.first).sum()) ** 0.5 / 3, 2, max_bins))
    effects: list[float] = []
    min_repeats = 5  # from this many rows, a value may have a bin of its own
    for column in columns:
        cells = pooled.rows.cells[:, owners == column]
        if cells.shape[1] > 1:
            effects.append(sum(_vector_auc(pooled, cells, half) for half in (fold, ~fold)) / 2)
            continue
        binnings = [bins(cells[:, 0], n_bins), bins(cells[:, 0], n_bins, min_repeats)]
        if column in partners:
            other = bins(pooled.rows.cells[:, np.argmax(owners == partners[column])], n_bins)
            binnings.append(binnings[0] * (other.max() + 1) + other)
        effects.append(max(_histogram_auc(pooled, each, fold) for each in binnings))
    return np.maximum(effects, 0.5)


def _histogram_auc(pooled: Pooled, bin_: np.ndarray, fold: np.ndarray) -> float:
    """Rank the bins by the two sides' ratio in one fold, and score that order in the other."""
    places, size = (2 * fold + pooled.first) * (bin_.max() + 1) + bin_, 4 * (bin_.max() + 1)
    masses = np.bincount(places, pooled.row_weights, size).reshape(2, 2, -1)
    if (masses.sum(axis=2) <= 0).any():
        return 0.5
    shares = masses / masses.sum(axis=2, keepdims=True)
    smoothed = np.maximum(shares, 0) + 1 / len(bin_)
    orders = np.argsort(smoothed[:, 1] / smoothed[:, 0], axis=1, kind="stable")
    tested = zip(shares[::-1], orders, strict=True)
    return float(np.mean([auc(own[1, order], own[0, order]) for own, order in tested]))


def _vector_auc(pooled: Pooled, cells: np.ndarray, learning: np.ndarray) -> float:
    """Along the difference of the means of the elements, of their squares and of their gaps."""
    weights, first = pooled.row_weights, pooled.first
    if min(weights[half & s].sum() for half in (learning, ~learning) for s in (first, ~first)) <= 0:
        return 0.5
    x = np.nan_to_num(cells)
    x = np.c_[x, np.mean(x**2, axis=1), np.isnan(cells[:, 0])]
    means = [np.average(x[learning & s], 0, weights[learning & s]) for s in (first, ~first)]
    scores = x[~learning] @ ((means[0] - means[1]) / (x.var(axis=0) + 1e-6))
    return auc_interval(scores, first[~learning], pooled.group[~learning], weights[~learning])[0]


def _tree_scores(pooled: Pooled, moved: MovedTest, suspects: Sequence[np.ndarray]) -> np.ndarray:
    """The log-odds of the first side. `suspects` are in the order of a's rows followed by b's."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    training = pooled.take(np.concatenate(moved.training))
    matrix, columns = training.rows.matrix, np.arange(pooled.rows.width)
    tree_columns = 64  # past this, the trees get the most suspect ones
    if len(columns) > tree_columns:
        t = axis_statistics(matrix[training.first], matrix[~training.first])
        columns = np.argsort(-t)[:tree_columns]
    # A suspect's own values, and how many rows of both sides share each: that shows rounding.
    extras = []
    for values in suspects:
        _, rank, counts = np.unique(values, return_inverse=True, return_counts=True)
        extras += [rank, counts[rank]]
    x, x_held_out = (
        np.column_stack([part.rows.matrix[:, columns], *(each[part.order] for each in extras)])
        for part in (training, moved.held_out)
    )
    smallest_leaf = min(20, min(map(len, moved.training)) // 5)
    trees = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=50,
        max_leaf_nodes=int(np.clip(len(x) // 100, 4, 31)),
        min_samples_leaf=smallest_leaf,
        early_stopping=False,
        random_state=0,
    )
    with threadpool_limits(1, "openmp"):  # its threads would not survive a fork
        return trees.fit(x, training.first).decision_function(x_held_out)
