"""Permutation importance, for a difference that only several columns together show."""

from collections.abc import Callable

import numpy as np


def needed_columns(
    feature: Callable[[np.ndarray], float],
    sides: list[np.ndarray],
    owners: np.ndarray,
    rng: np.random.Generator,
) -> list[int]:
    """The columns without which a feature's mean differs much less between two sides' cells.

    A column is taken away by giving both sides the same random values in it.
    """
    max_cells = 64  # each column costs a pass over the rows
    if len(owners) > max_cells:
        return []
    n_rows = min(max(*map(len, sides), 1000), 2000)
    sides = [np.resize(cells, (n_rows, len(owners))) for cells in sides]
    donors = rng.permutation(sides[0])

    def signal(replaced: int | None) -> float:
        first, second = (feature(np.where(owners == replaced, donors, cells)) for cells in sides)
        return first - second

    losses = 1 - np.array([signal(k) for k in range(owners[-1] + 1)]) / (signal(None) or np.nan)
    # A column is needed if it takes a fifth of the signal, and a third of what the best one takes.
    return [int(k) for k in np.argsort(-losses) if losses[k] > max(0.2, losses.max() / 3)]
