"""Boosted trees that estimate what is left of the log density ratio: steps, heaps and edges."""

from typing import Any

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor, nn

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.tables.witness import held_out_gain

_LEAF_ROWS = 100  # real and drawn together; smaller leaves would single real rows out
_RIDGE = 10.0  # on a leaf's value
_BINS = 255  # the most that scikit-learn takes
# The fields of scikit-learn's nodes that are read.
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
        (held_drawn, drawn), (held_real, real) = (
            np.split(rows, [n]) for rows, n in zip((drawn, real), n_held_out, strict=True)
        )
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
        of_drawn, of_real = (
            np.array(list(model.staged_decision_function(x))) for x in (held_drawn, held_real)
        )
        gains = held_out_gain(of_drawn, of_real, held_weights)
        n_trees = int(np.argmax([0, *gains]))
        # scikit-learn has no public way to a fitted tree's nodes. A test holds the two together.
        self._keep([tree.nodes for (tree,) in model._predictors[:n_trees]])

    def forward(self, x: np.ndarray) -> np.ndarray:
        """The log ratio of finite rows, up to a constant."""
        inputs, values, branches = map(to_numpy, (self.inputs, self.values, self.branches))
        total, cells = np.zeros(len(x)), x.ravel()
        for root in self.roots.tolist():
            nodes, rows = np.full(len(x), root), np.arange(len(x))
            while len(rows := rows[inputs[nodes[rows]] >= 0]):
                own = nodes[rows]
                goes_right = cells[rows * x.shape[1] + inputs[own]] > values[own]
                nodes[rows] = branches[own, goes_right.view(np.int8)]
            total += values[nodes]
        return total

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
        self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        for name, buffer in list(self.named_buffers()):  # their sizes are those in the file
            setattr(self, name, buffer.new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
        is_split, nodes = self.inputs >= 0, torch.arange(len(self.inputs)).to(self.inputs)
        if (self.branches[is_split] <= nodes[is_split, None]).any():  # `forward` would never end
            raise ValueError("a tree has a cycle")


def _binned(column: np.ndarray) -> np.ndarray:
    """Each value as the nearest quantile. With weights, scikit-learn's own binning is very slow."""
    if len(np.unique(column)) <= _BINS:
        return column
    centres = np.unique(np.quantile(column, np.linspace(0, 1, _BINS), method="nearest"))
    return centres[np.searchsorted((centres[1:] + centres[:-1]) / 2, column)]
