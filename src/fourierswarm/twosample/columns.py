"""Where the difference lies: a p-value for each column, adjusted by max-T."""

import numpy as np
import pandas as pd

from fourierswarm.twosample.changes import own_change, relation
from fourierswarm.twosample.pool import SHARPNESS, Scored, evidence
from fourierswarm.twosample.sides import Sides
from fourierswarm.twosample.units import pvalue

_DESCRIBED = 20


def rank_columns(sides: Sides, scored: Scored, level: float) -> pd.DataFrame:
    """Set each column's evidence against the largest that any column reaches in a permutation."""
    names = list(sides.columns)
    own = _own_evidence(sides, scored)
    related, partners, largest_pair = _pair_evidence(sides, scored, own[0])
    largest = np.maximum(own.max(axis=1), largest_pair)[1:]

    def adjusted(score: float) -> float:
        return pvalue(np.append(score, largest)) if score > -np.inf else 1.0

    scores = np.maximum(own[0], related)
    rows = []
    for place, column in enumerate(np.argsort(-scores, kind="stable")):
        name, partner, changes = names[column], None, []
        if adjusted(related[column]) <= level:
            partner = names[partners[column]]
        if place < _DESCRIBED and adjusted(own[0, column]) <= level:
            changes.append(own_change(*sides.columns[name], is_date=name in sides.dates))
        if place < _DESCRIBED and partner is not None:
            changes.append(relation(sides.columns[name], sides.columns[partner], partner))
        rows.append(
            (name, adjusted(scores[column]), max(scores[column], 0), partner, "; ".join(changes))
        )
    table = pd.DataFrame(
        rows, columns=["column", "pvalue", "score", "partner", "change"], dtype=object
    )
    return table.astype({"pvalue": float, "score": float}).set_index("column")


def _own_evidence(sides: Sides, scored: Scored) -> np.ndarray:
    """The evidence of each column's own features, in each permutation: shape (B, columns)."""
    own = np.full((len(scored[0][1]) if scored else 1, len(sides.columns)), -np.inf)
    for family, scores in scored:
        owners = sides.x.owners[family.columns]
        if owners.shape[1] == 1:
            for column in np.unique(owners):
                found = evidence(scores[:, owners[:, 0] == column], SHARPNESS["few"])
                own[:, column] = np.logaddexp(
                    own[:, column], found + np.log(family.parts[0].weight)
                )
    return own


def _pair_evidence(
    sides: Sides, scored: Scored, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's strongest pair and its partner there; and each permutation's strongest pair."""
    related, partners, largest = (
        np.full(len(own), -np.inf),
        np.zeros(len(own), int),
        np.array(-np.inf),
    )
    for family, scores in scored:
        owners = sides.x.owners[family.columns]
        if owners.shape[1] == 2:
            # A pair is one of many for each of its columns, so it must be that much more striking.
            found = SHARPNESS["few"] * scores**2 - np.log(len(owners) / len(np.unique(owners)))
            largest = found.max(axis=1)
            # A changed column disturbs its pairs too; its partners are not to blame for that.
            (credited,) = np.nonzero(found[0] > own[owners].max(axis=1))
            for pair in credited[np.argsort(found[0, credited])]:
                related[owners[pair]], partners[owners[pair]] = found[0, pair], owners[pair][::-1]
    return related, partners, largest
