"""Points that stand for the training rows without being any of them: microaggregation."""

import numpy as np
from scipy.spatial.distance import cdist

from fourierswarm.data.privacy import FEWEST_PEOPLE, People


def pooled_centres(points: np.ndarray, people: People, labels: np.ndarray) -> np.ndarray:
    """The means of disjoint sets of five neighbouring people, each of whom gives one row.

    No row enters two means, so no system of equations gives one back. Each mean is rounded to its
    set's spread, or it would tell one person's number wherever the other four have 0. Rows of
    one label are pooled by preference, which keeps the borders between classes sharp.
    """
    is_first = np.ones(len(points), bool)
    for units in people.units:
        is_first &= np.isin(np.arange(len(units)), np.unique(units, return_index=True)[1])
    points, labels = points[is_first].astype(np.float32), labels[is_first]
    halves = np.sum(points**2, axis=1) / 2  # infinite, once a point is taken
    sets: list[np.ndarray] = []
    for seed in range(len(points)):
        if np.isfinite(halves[seed]) and (len(sets) + 1) * FEWEST_PEOPLE <= len(points):
            distances = halves - points @ points[seed] + halves[seed]
            distances[labels != labels[seed]] *= 3
            sets.append(np.argpartition(distances, FEWEST_PEOPLE - 1)[:FEWEST_PEOPLE].copy())
            halves[sets[-1]] = np.inf
    members = points[np.array(sets, int).reshape(-1, FEWEST_PEOPLE)].astype(np.float64)
    spreads = np.sqrt(members.var(axis=1).mean(axis=1, keepdims=True))
    steps = 2 ** np.floor(np.log2(spreads + 1e-9))
    return np.unique(np.round(members.mean(axis=1) / steps) * steps, axis=0).astype(np.float32)


def with_satellites(centres: np.ndarray, most: int) -> np.ndarray:
    """The centres, and up to three points around each while that makes no more than `most`.

    They lie along the differences between neighbouring centres, so they tell no more of the rows.
    """
    n_rounds = min(most // max(len(centres), 1) - 1, 3)
    if n_rounds < 1 or len(centres) < 7:
        return centres
    nearest = centres[cdist(centres, centres).argsort(axis=1)[:, :7].T]
    satellites = centres + (nearest[1:4] - nearest[4:]) / 2
    return np.vstack([centres, *satellites[:n_rounds]])
