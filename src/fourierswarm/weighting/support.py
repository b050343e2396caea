"""Finds the target's rows that the sample cannot stand for, and the columns that mark them."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binom
from sklearn.tree import DecisionTreeClassifier

from fourierswarm.core.entropy_balancing import Sides
from fourierswarm.core.scaling import two_valued


class Support(NamedTuple):
    """The part of each row that can be `matched`; and for each column, the share that it loses."""

    matched: np.ndarray
    lost: np.ndarray


def find_support(rows: Sides, owners: np.ndarray, cap: float, rng: np.random.Generator) -> Support:
    """By the labels that the sample lacks, and the boxes in which the ratio is over the `cap`.

    `owners` has the column of each term.
    """
    in_sample, in_target = rows.shares * ~rows.in_target, rows.shares * rows.in_target
    matched, lost = np.ones(len(rows.x)), np.zeros(owners.max() + 1)
    is_indicator = two_valued(rows.x)
    for column in np.unique(owners[is_indicator]):
        own = rows.x[:, is_indicator & (owners == column)]
        seen = own[in_sample > 0]
        is_lacking = ((own < seen.min(axis=0)) | (own > seen.max(axis=0))).any(axis=1)
        matched[is_lacking], lost[column] = 0, in_target @ is_lacking

    in_target = in_target * matched
    if not in_target.any():
        return Support(matched, lost)
    some = rows.some(matched > 0, 10_000, rng)
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=32, min_samples_leaf=5, random_state=0
    ).fit(some.x, some.in_target, some.shares)
    leaves, one_row = tree.apply(rows.x), 1 / rows.source_size

    def ratio(inside: np.ndarray) -> float:
        # The tree sought out the emptiest boxes, so each is credited with two more rows.
        return in_target @ inside / (in_sample @ inside + 2 * one_row)

    for leaf in np.unique(leaves):
        inside = leaves == leaf
        count = np.sum(inside & rows.in_target)
        chance = binom.sf(count - 1, inside.sum(), rows.in_target.mean())
        if ratio(inside) <= cap or chance > 1e-6:
            continue
        kept = min(cap * (in_sample @ inside) / (in_target @ inside), 1)
        matched[inside] *= kept
        # A column marks the box unless the sample is as scarce without its conditions.
        conditions = _conditions(tree, rows.x, int(inside.argmax()), owners)
        for column in reversed(list(conditions)):
            others = [met for other, met in conditions.items() if other != column]
            if others and ratio(np.all(others, axis=0)) > cap:
                del conditions[column]
        lost[list(conditions)] += (1 - kept) * (in_target @ inside)
    return Support(matched, lost)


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
