"""Rows that are copies of each other, as after a bad join, and not equal by chance."""

import numpy as np
import pandas as pd

from fourierswarm.data.dependence.view import View, spread_over


def find_copies(view: View, sampled_share: float = 1.0) -> np.ndarray | None:
    """Each row's set of equal rows within its own table, if such sets are more than chance.

    The view holds a `sampled_share` of the rows, and so of each row's copies.
    """
    min_share = 0.03  # of the rows; fewer copies do no harm
    min_sets = 10  # of equal rows; with fewer, a table is merely coarse
    fewest = max(min_share * sampled_share * len(view), 2 * min_sets)
    names, rows, keys = view.measured, np.arange(len(view)), view.side.astype(np.uint64)
    for name in sorted(names, key=view.is_label):  # most tables are cleared by their first number
        keys = _mixed(keys, view.values(name)[rows])
        is_repeated = pd.Index(keys).duplicated(keep=False)
        rows, keys = rows[is_repeated], keys[is_repeated]
        if len(rows) < fewest:
            return None
    sets = -1 - np.arange(len(view))
    sets[rows] = pd.factorize(keys)[0]
    sets = pd.factorize(sets)[0]
    counts = np.bincount(sets)
    if np.count_nonzero(counts > 1) < min_sets or len(counts) < 3 * min_sets:
        return None
    return sets if _is_too_regular(counts) or _lacks_near_copies(view, sets) else None


def _is_too_regular(counts: np.ndarray) -> bool:
    """Whether some count is far commoner than the next, as when every row comes twice.

    Independent draws from any distribution have counts that are a mixture of Poissons. If f(k) rows
    come k times, ``k! f(k)`` is then log-convex, so a peak in it cannot be chance.
    """
    f = np.bincount(counts, minlength=counts.max() + 2).astype(float)
    k = np.arange(2, len(f) - 1)
    low, high = f - 3 * np.sqrt(f), f + 3 * np.sqrt(f) + 3  # bounds on each one's expectation
    return bool((k * low[k].clip(0) ** 2 > (k + 1) * high[k - 1] * high[k + 1]).any())


def _lacks_near_copies(view: View, sets: np.ndarray) -> bool:
    """Whether rows that agree in all but one column nearly always agree in that one too.

    Where rows are equal by chance, many more of them differ in just one column.
    """
    _, firsts, counts = np.unique(sets, return_index=True, return_counts=True)
    if counts.mean() > 10 or (counts == 1).mean() > 0.999:  # a catalogue that rows are drawn from
        return False
    names = view.measured
    by_column = {
        name: _mixed(np.full(len(firsts), place, np.uint64), view.values(name)[firsts])
        for place, name in enumerate(names)
    }
    whole = sum(by_column.values(), view.side[firsts].astype(np.uint64))
    n_near = max(
        pd.Index(whole - by_column[name]).duplicated().sum() for name in spread_over(names)
    )
    return bool(n_near < 0.1 * np.count_nonzero(counts > 1))


def _mixed(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A hash of the keys so far and one more column."""
    return pd.util.hash_array(pd.util.hash_array(keys) ^ pd.util.hash_array(values + 0.0))
