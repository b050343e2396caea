"""Boosted trees that estimate what is left of the log density ratio: steps, heaps and edges."""

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor, nn

from fourierswarm.core.arrays import to_numpy
from fourierswarm.core.backends.loops import compiled
from fourierswarm.generators.tables.networks.witness import held_out_gain

_LEAF_ROWS = 100  # real and drawn together; smaller leaves would single real rows out
_RIDGE = 10.0  # on a leaf's value
_BINS = 255  # the most that scikit-learn takes
_NODE_FIELDS = ("is_leaf", "feature_idx", "num_threshold", "value", "left", "right")


class BoostedRatio(nn.Module):
    """The trees as one table of nodes, so that a model file holds no code."""

    roots: Tensor
    inputs: Tensor  # the feature that each node tests; −1 for a leaf
    values: Tensor  # its threshold, or a leaf's value
    branches: Tensor  # the nodes to its left and right

    def __init__(self) -> None:
        super().__init__()
        self.forget()

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    def forget(self) -> None:
        self._keep([])

    def fit(
        self,
        drawn: np.ndarray,
        weights: np.ndarray,
        real: np.ndarray,
        n_held_out: tuple[int, int],
        max_trees: int,
    ) -> None:
        """Keep as many trees as do best on each side's first rows, which they do not learn from."""
        held_drawn, drawn = np.split(drawn, [n_held_out[0]])
        held_real, real = np.split(real, [n_held_out[1]])
        held_weights, weights = np.split(weights / weights.mean(), [len(held_drawn)])
        model = HistGradientBoostingClassifier(
            max_iter=max_trees,
            min_samples_leaf=_LEAF_ROWS,
            l2_regularization=_RIDGE,
            early_stopping=False,
            random_state=0,
        )
        is_real = np.repeat([0, 1], [len(drawn), len(real)])
        binned = np.apply_along_axis(_binned, 0, np.vstack([drawn, real]))
        model.fit(binned, is_real, np.append(weights, np.ones(len(real))))
        # scikit-learn has no public way to a fitted tree's nodes. A test holds the two together.
        trees = [tree.nodes for (tree,) in model._predictors]
        self._keep(trees)
        of_drawn, of_real = (self._leaves(x).cumsum(axis=0) for x in (held_drawn, held_real))
        gains = held_out_gain(of_drawn, of_real, held_weights)
        self._keep(trees[: np.argmax([0, *gains])])

    def forward(self, x: np.ndarray) -> np.ndarray:
        """The log ratio of finite rows, up to a constant."""
        return self._leaves(x).sum(axis=0, dtype=float)

    def check(self, n_features: int) -> None:
        """The compiled walk checks no bounds, and would follow a cycle for ever."""
        splits = torch.nonzero(self.inputs >= 0)
        children = self.branches[splits[:, 0]]
        reached = torch.cat([self.roots, children.ravel()])
        if (children <= splits).any() or ((reached < 0) | (reached >= len(self.inputs))).any():
            raise ValueError("a tree has a cycle, or a branch that leads nowhere")
        if (self.inputs >= n_features).any():
            raise ValueError("a tree tests a column that the rows lack")

    def _leaves(self, x: np.ndarray) -> np.ndarray:
        """Each tree's value for each row."""
        if not self.n_trees:
            return np.zeros((0, len(x)))
        self.check(x.shape[1])
        nodes = map(to_numpy, (self.roots, self.inputs, self.values, self.branches))
        return _walk(np.ascontiguousarray(x, np.float32), *nodes)

    def _keep(self, trees: list[np.ndarray]) -> None:
        sizes = np.array(list(map(len, trees)), int)
        roots = sizes.cumsum() - sizes
        nodes = np.concatenate(trees) if trees else np.empty(0, [(f, int) for f in _NODE_FIELDS])
        branches = np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None]
        inputs = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
        values = np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"])
        self.register_buffer("roots", torch.tensor(roots))
        self.register_buffer("inputs", torch.tensor(inputs, dtype=torch.int32))
        self.register_buffer("values", torch.tensor(values, dtype=torch.float32))
        self.register_buffer("branches", torch.tensor(branches, dtype=torch.int32))

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, *others: object
    ) -> None:
        """Take the sizes from the file."""
        n_trees, n_nodes = (len(state_dict[prefix + name]) for name in ("roots", "inputs"))
        self.roots = self.roots.new_empty(n_trees)
        self.inputs, self.values = self.inputs.new_empty(n_nodes), self.values.new_empty(n_nodes)
        self.branches = self.branches.new_empty(n_nodes, 2)
        super()._load_from_state_dict(state_dict, prefix, *others)


@compiled()
def _walk(
    x: np.ndarray, roots: np.ndarray, inputs: np.ndarray, values: np.ndarray, branches: np.ndarray
) -> np.ndarray:
    leaves = np.empty((len(roots), len(x)), np.float32)
    for tree in range(len(roots)):
        for row in range(len(x)):
            node = roots[tree]
            while inputs[node] >= 0:
                node = branches[node, int(x[row, inputs[node]] > values[node])]
            leaves[tree, row] = values[node]
    return leaves


def _binned(column: np.ndarray) -> np.ndarray:
    """Each value as the nearest quantile. With weights, scikit-learn's own binning is very slow."""
    if len(np.unique(column)) <= _BINS:
        return column
    centres = np.unique(np.quantile(column, np.linspace(0, 1, _BINS), method="nearest"))
    return centres[np.searchsorted((centres[1:] + centres[:-1]) / 2, column)]
