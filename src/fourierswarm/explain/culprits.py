"""Where the difference lies: a p-value for each column by max-T, and the fewest columns to blame.

A column that changed disturbs every pair that it is in, so a pair counts against its columns only
if no culprit explains it already. The culprits are thus a greedy cover of the significant columns
and pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fourierswarm.detect.families.base import ALL, FEW, SOME
from fourierswarm.detect.fixed import Statistics, evidence
from fourierswarm.detect.null import pvalue, pvalues

NO_PARTNER = -1


@dataclass(frozen=True)
class Attribution:
    """What is known of each column, by its number.

    Attributes
    ----------
    scores, pvalues : arrays
        The evidence against it, and its adjusted p-value.
    changed : array
        Whether its own distribution changed, as against only its relation to others.
    partners : array
        The column to which its relation changed most, or `NO_PARTNER`.
    culprits : dict
        For each culprit, the columns that would explain the same evidence as well.
    is_diffuse : bool
        Whether the other columns differ together, although none does alone.
    """

    scores: np.ndarray
    pvalues: np.ndarray
    changed: np.ndarray
    partners: np.ndarray
    culprits: dict[int, list[int]]
    is_diffuse: bool


def attribute(owners: np.ndarray, statistics: Sequence[Statistics], level: float) -> Attribution:
    """Set each column's evidence against the largest that any column reaches in a resample."""
    n_resamples = len(statistics[0].t) if statistics else 1
    singles = [each for each in statistics if each.cells.shape[1] == 1]
    residuals = [each for each in singles if each.family.features.is_conditional]
    marginals = [each for each in singles if not each.family.features.is_conditional]
    pairs, t = np.empty((0, 2), int), np.empty((n_resamples, 0))
    for each in statistics:
        if each.cells.shape[1] == 2:
            pairs, t = owners[each.cells], each.t
            within = pairs[:, 0] == pairs[:, 1]  # two elements of one vector
            marginals.append(Statistics(t[:, within], each.cells[within, :1], each.family))
            pairs, t = pairs[~within], t[:, ~within]
    own = _column_evidence(owners, marginals, n_resamples)
    # A pair is one of many for each of its columns, so it must be that much more striking.
    joint = FEW * t**2 - np.log(max(len(pairs), 1) / max(len(np.unique(pairs)), 1))
    largest = np.maximum(own.max(axis=1), joint.max(axis=1, initial=-np.inf))[1:]

    changed = pvalues(own[0], largest) <= level
    is_significant = pvalues(joint[0], largest) <= level
    culprits = {int(column): list[int]() for column in np.flatnonzero(changed)}
    scores, partners = own[0].copy(), np.full(len(changed), NO_PARTNER)
    explained = changed[pairs[:, 0]] | changed[pairs[:, 1]]
    for place in np.argsort(-joint[0], kind="stable"):
        pair = pairs[place].tolist()
        blamed = [column for column in pair if column in culprits] if explained[place] else pair
        if is_significant[place] and not explained[place]:
            blamed = _blamed(pair, pairs[~explained], t[:, ~explained], own)
            culprits[blamed[0]] = blamed[1:]
            explained |= (pairs == blamed[0]).any(axis=1)
        for column in blamed:
            if joint[0, place] > scores[column]:
                scores[column] = joint[0, place]
                partners[column] = sum(pair) - column if is_significant[place] else NO_PARTNER

    adjusted = pvalues(scores, largest)
    others = own[:, np.isfinite(own[0]) & (adjusted > level)]
    is_diffuse = others.shape[1] > 1 and pvalue(others.sum(axis=1)) <= level / 5
    rival_share = 0.85  # a column with this share of the best one's evidence cannot be told from it
    if residuals and not culprits and not is_diffuse:
        conditional = _column_evidence(owners, residuals, n_resamples)
        best = int(conditional[0].argmax())
        if (p := pvalue(conditional.max(axis=1))) <= level / 5:
            (rivals,) = np.nonzero(conditional[0] >= rival_share * conditional[0, best])
            culprits[best] = [int(column) for column in rivals if column != best]
            adjusted[rivals], scores[rivals] = p, conditional[0, rivals]
    return Attribution(scores, adjusted, changed, partners, culprits, bool(is_diffuse))


def _blamed(pair: list[int], pairs: np.ndarray, t: np.ndarray, own: np.ndarray) -> list[int]:
    """Which column of a changed pair also changed in other ways; or both, the likelier first."""
    supports = []
    for column, other in (pair, pair[::-1]):
        elsewhere = t[:, (pairs == column).any(axis=1) & (pairs != other).all(axis=1)]
        evidences = [own[:, column]] if np.isfinite(own[0, column]) else []
        evidences += [evidence(elsewhere, c) for c in (SOME, ALL)] if elsewhere.size else []
        # Far past the smallest p-value, standard scores still tell the two columns apart.
        z = max(
            ((each[0] - each[1:].mean()) / (each[1:].std() + 1e-9) for each in evidences), default=0
        )
        supports.append((min(map(pvalue, evidences), default=1), -z, column))
    (p, z, likelier), (other_p, other_z, other) = sorted(supports)
    decisive = 0.01  # the p-value at which other evidence settles which column of a pair changed
    is_decided = p <= max(decisive, 2 / len(own)) and (other_p > decisive or z < 2 * other_z)
    return [likelier] if is_decided else [likelier, other]


def _column_evidence(
    owners: np.ndarray, statistics: Sequence[Statistics], n_resamples: int
) -> np.ndarray:
    """The evidence of each column's features, in each resample: shape (B, columns)."""
    total = np.full((n_resamples, owners[-1] + 1), -np.inf)
    for t, cells, family in statistics:
        for column in np.unique(owners[cells]):
            found = evidence(t[:, owners[cells[:, 0]] == column], FEW)
            total[:, column] = np.logaddexp(
                total[:, column], found + np.log(family.parts[0].weight)
            )
    return total
