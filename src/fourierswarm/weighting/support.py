"""Finds the target's rows that the sample cannot stand for, and the columns that mark them."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binom
from sklearn.tree import DecisionTreeClassifier

from fourierswarm.core.entropy_balancing import Sides
from fourierswarm.core.scaling import two_valued


class Support(NamedTuple):
    """The part of each row that is `matched`, and the share of the target that is `unmatched`.

    `lost` has the share that each column marks. Labels that the sample lacks by chance, as any
    sample does, cannot be matched either, and count in neither share.
    """

    matched: np.ndarray
    unmatched: float
    lost: np.ndarray


def find_support(rows: Sides, owners: np.ndarray, rng: np.random.Generator) -> Support:
    """By each term's range, and then by a tree. `owners` has the column of each term."""
    in_target = rows.shares * rows.in_target
    by_chance, outside = _outside(rows, owners)
    is_outside = outside.any(axis=0)
    matched, lost = 1.0 - (is_outside | by_chance), outside @ in_target
    unmatched = in_target @ is_outside
    if in_target @ matched > 0:
        for inside, kept, columns in _scarce_boxes(rows, matched > 0, owners, rng):
            matched[inside] = kept
            lost[columns] += (1 - kept) * (in_target @ inside)
            unmatched += (1 - kept) * (in_target @ inside)
    return Support(matched, float(unmatched), lost)


def _outside(rows: Sides, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a label that the sample lacks by chance; and, by column, those out of range."""
    counts = rows.shares > 0
    in_sample, in_target = counts & ~rows.in_target, counts & rows.in_target
    by_chance, outside = (
        np.zeros(len(rows.x), bool),
        np.zeros((owners.max() + 1, len(rows.x)), bool),
    )
    log_chance = np.log(in_target.sum() / counts.sum())  # that a row is in the target
    for values, owner, is_indicator in zip(rows.x.T, owners, two_valued(rows.x), strict=True):
        for signed in values.copy(), -values:
            # A tail that thins out goes on beyond the sample's last row. One that is cut does not.
            near, edge = np.quantile(signed[in_sample], [0.95, 1])
            n_far = np.sum(in_target & (signed > edge + (edge - near)))
            if n_far * log_chance < np.log(0.01 if is_indicator else 1e-4):
                outside[owner] |= signed > edge
            elif is_indicator:
                by_chance |= signed > edge
    return by_chance, outside


def _scarce_boxes(
    rows: Sides, is_open: np.ndarray, owners: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, float, list[int]]]:
    """A tree's leaves in which the ratio is over the cap: their rows, matched part and columns."""
    in_sample, in_target = rows.shares * ~rows.in_target, rows.shares * rows.in_target * is_open
    some, cap, one_row = rows.some(is_open, 10_000, rng), rows.default_cap, 1 / rows.source_size
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=32, min_samples_leaf=5, random_state=0
    ).fit(some.x, some.in_target, some.shares)

    def is_scarce(inside: np.ndarray, n_columns: int = 1) -> bool:
        # The tree sought out the emptiest boxes, so each gets credit for a few more rows.
        return in_target @ inside > cap * (in_sample @ inside + (n_columns + 1) * one_row)

    found, leaves = [], np.where(is_open, tree.apply(rows.x), -1)
    for inside in (leaves == leaf for leaf in np.unique(leaves[is_open])):
        chance = binom.sf(np.sum(inside & rows.in_target) - 1, inside.sum(), rows.in_target.mean())
        if not is_scarce(inside) or chance > 1e-6:
            continue
        # A column marks the box unless the sample is also scarce without its conditions.
        conditions = _conditions(tree, rows.x, int(inside.argmax()), owners)
        for column in reversed(list(conditions)):
            others = [met for other, met in conditions.items() if other != column]
            if others and is_scarce(np.all(others, axis=0)):
                del conditions[column]
        if is_scarce(inside, len(conditions)):
            kept = cap * (in_sample @ inside) / (in_target @ inside)
            found.append((inside, float(kept), list(conditions)))
    return found


def _conditions(
    tree: DecisionTreeClassifier, x: np.ndarray, row: int, owners: np.ndarray
) -> dict[int, np.ndarray]:
    """For each column on the way to one row's leaf, the rows that go the same way by it."""
    found: dict[int, np.ndarray] = {}
    for node in tree.decision_path(x[[row]]).indices[:-1]:
        term = tree.tree_.feature[node]
        goes_left = x[:, term] <= tree.tree_.threshold[node]
        found[owners[term]] = found.get(owners[term], True) & (goes_left == goes_left[row])
    return found
