"""Boosted trees as arrays, so that a model file holds no code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from fourierswarm._compiled import compiled
from fourierswarm.records import Shape, record


@record("trees")
@dataclass(frozen=True)
class Trees:
    """The nodes of all the trees. A leaf is its own left and right child.

    A row goes right where its number in a node's column exceeds the threshold.
    """

    roots: Annotated[np.ndarray, Shape("trees")]
    columns: Annotated[np.ndarray, Shape("nodes")]
    thresholds: Annotated[np.ndarray, Shape("nodes")]
    children: Annotated[np.ndarray, Shape("nodes 2")]
    values: Annotated[np.ndarray, Shape("nodes outputs")]

    def __post_init__(self) -> None:
        """The compiled walk checks no bounds, and would follow a cycle for ever."""
        own = np.arange(len(self.children))[:, None]
        goes_on = (self.children > own).all(axis=1) | (self.children == own).all(axis=1)
        reached = np.append(self.roots, self.children)
        if not goes_on.all() or ((reached < 0) | (reached >= len(own))).any():
            raise ValueError("a tree has a cycle, or a branch that leads nowhere")

    @classmethod
    def of(cls, fitted: Sequence[tuple[DecisionTreeRegressor, np.ndarray]]) -> Self:
        """From one or more of scikit-learn's trees, each with the values of its nodes."""
        nodes, roots = [], [0]
        for regressor, values in fitted:
            tree = regressor.tree_
            children = np.column_stack([tree.children_left, tree.children_right])
            children = np.where(children < 0, np.arange(tree.node_count)[:, None], children)
            nodes.append((tree.feature.clip(0), tree.threshold, roots[-1] + children, values))
            roots.append(roots[-1] + tree.node_count)
        return cls(np.array(roots[:-1]), *map(np.concatenate, zip(*nodes, strict=True)))

    @property
    def is_constant(self) -> bool:
        return len(self.values) == len(self.roots)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The sum of the leaves that each row reaches, of shape (n, outputs)."""
        if ((self.columns < 0) | (self.columns >= x.shape[1])).any():
            raise ValueError("a tree tests a column that the rows lack")
        rows = np.ascontiguousarray(x, np.float32)  # as scikit-learn compares them
        return _walk(rows, self.roots, self.columns, self.thresholds, self.children, self.values)


def boosted_log_odds(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    held_out: np.ndarray,
    max_trees: int,
    rng: np.random.Generator,
) -> Trees | None:
    """The log odds of `y`, up to a constant, by stochastic gradient boosting (Friedman 2002).

    As many trees are kept as give the `held_out` rows the highest likelihood, less one standard
    error; None if no number beats a constant.
    """
    x, (learned,) = np.ascontiguousarray(x, np.float32), np.nonzero(~held_out)
    log_ratios, weights = np.zeros(len(x)), weights.astype(float)
    prior = np.log(weights[y & ~held_out].sum() / weights[~y & ~held_out].sum())
    fitted: list[tuple[DecisionTreeRegressor, np.ndarray]] = []
    gains = [0.0]
    # Trees that have long stopped helping do not begin again.
    while len(fitted) < min(max_trees, int(np.argmax(gains)) + 50):
        chances = expit((prior + log_ratios).clip(-15, 15))
        gradients, curvatures = weights * (y - chances), weights * chances * (1 - chances)
        # Exact splits are slow, so about 6,000 rows choose them, the larger gradients more often.
        sizes = np.abs(gradients[learned])
        shares = np.minimum(6000 * sizes / sizes.sum(), 1)
        is_drawn = rng.random(len(learned)) < shares
        rows = learned[is_drawn]
        regressor = DecisionTreeRegressor(
            max_leaf_nodes=48,
            # About 100 of all the rows: a smaller leaf would single some out.
            min_samples_leaf=max(round(100 * is_drawn.mean()), 15),
            max_features=min(max(x.shape[1] * 2 // 5, 4), x.shape[1]),
            random_state=rng.integers(2**32),
        ).fit(x[rows], gradients[rows] / curvatures[rows], curvatures[rows] / shares[is_drawn])
        leaves = regressor.apply(x)
        slopes, masses = (
            np.bincount(leaves[learned], own[learned], regressor.tree_.node_count)
            for own in (gradients, curvatures)
        )
        # A damped Newton step on all the rows, with a ridge. Few rows need more damping.
        values = np.interp(len(learned), [4000, 16_000], [0.1, 0.3]) * slopes / (masses + 10)
        log_ratios += values[leaves]
        fitted.append((regressor, values[:, None]))
        gains.append(held_out_gain(log_ratios[held_out], y[held_out], weights[held_out]))
    return Trees.of(fitted[:best]) if (best := np.argmax(gains)) else None


def held_out_gain(log_ratios: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """How much a density ratio raises the log-likelihood of a row with `y`, less a standard error.

    The other rows, with their `weights`, normalise the ratio.
    """
    normaliser = np.log(np.average(np.exp(log_ratios[~y]), weights=weights[~y]))
    return float(log_ratios[y].mean() - normaliser - log_ratios[y].std() / y.sum() ** 0.5)


@compiled()
def _walk(
    x: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    totals = np.zeros((len(x), values.shape[1]))
    for root in roots:
        for row in range(len(x)):
            node = root
            while children[node, 0] != node:
                node = children[node, int(x[row, columns[node]] > thresholds[node])]
            for output in range(values.shape[1]):
                totals[row, output] += values[node, output]
    return totals
