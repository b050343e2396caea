"""Where the difference lies: a p-value for each column, adjusted by max-T."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fourierswarm.twosample.alignment import Alignment
from fourierswarm.twosample.changes import own_change, relation
from fourierswarm.twosample.families.base import FEW
from fourierswarm.twosample.fixed import Statistics, evidence
from fourierswarm.twosample.null import pvalue

_DESCRIBED = 20


def rank_columns(
    alignment: Alignment, owners: np.ndarray, statistics: Sequence[Statistics], level: float
) -> pd.DataFrame:
    """Set each column's evidence against the largest that any column reaches in a permutation."""
    own = _own_evidence(owners, statistics)
    related, partners, largest_pair = _pair_evidence(owners, statistics, own[0])
    largest = np.maximum(own.max(axis=1), largest_pair)[1:]

    def adjusted(score: float) -> float:
        return pvalue(np.append(score, largest)) if score > -np.inf else 1.0

    scores, rows = np.maximum(own[0], related), []
    for rank, place in enumerate(np.argsort(-scores, kind="stable")):
        column, changes, score = alignment.columns[place], [], scores[place]
        partner = alignment.columns[partners[place]] if adjusted(related[place]) <= level else None
        if rank < _DESCRIBED and adjusted(own[0, place]) <= level:
            changes.append(own_change(*alignment.shown(column)))
        if rank < _DESCRIBED and partner:
            changes.append(relation(alignment.shown(column), alignment.shown(partner)))
        words = "; ".join(changes)
        rows.append((column.name, adjusted(score), max(score, 0), partner and partner.name, words))
    keys = ["column", "pvalue", "score", "partner", "change"]
    table = pd.DataFrame(rows, columns=keys, dtype=object)
    return table.astype({"pvalue": float, "score": float}).set_index("column")


def _own_evidence(owners: np.ndarray, statistics: Sequence[Statistics]) -> np.ndarray:
    """The evidence of each column's own features, in each permutation: shape (B, columns)."""
    own = np.full((len(statistics[0].t) if statistics else 1, owners[-1] + 1), -np.inf)
    for t, cells, weight in statistics:
        for column in np.unique(owners[cells]) if cells.shape[1] == 1 else []:
            found = evidence(t[:, owners[cells[:, 0]] == column], FEW) + np.log(weight)
            own[:, column] = np.logaddexp(own[:, column], found)
    return own


def _pair_evidence(
    owners: np.ndarray, statistics: Sequence[Statistics], own: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's strongest pair and its partner there; and each permutation's strongest pair."""
    related, partners = np.full(len(own), -np.inf), np.zeros(len(own), int)
    largest = np.array(-np.inf)
    for t, cells, _ in statistics:
        if cells.shape[1] == 2:
            pairs = owners[cells]
            # A pair is one of many for each of its columns, so it must be that much more striking.
            found = FEW * t**2 - np.log(len(pairs) / len(np.unique(pairs)))
            largest = found.max(axis=1)
            # A changed column disturbs its pairs too; its partners are not to blame for that.
            (credited,) = np.nonzero(found[0] > own[pairs].max(axis=1))
            for pair in credited[np.argsort(found[0, credited])]:
                related[pairs[pair]], partners[pairs[pair]] = found[0, pair], pairs[pair][::-1]
    return related, partners, largest
