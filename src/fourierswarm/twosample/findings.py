"""From the tests' statistics to what a reader is told: columns, effects, and rows to show."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm.twosample.alignment import Alignment
from fourierswarm.twosample.changes import own_change, relation
from fourierswarm.twosample.culprits import NO_PARTNER, Attribution
from fourierswarm.twosample.effects import column_effects
from fourierswarm.twosample.observed import Observed, observed
from fourierswarm.twosample.pooling import Pooled

_DESCRIBED_COLUMNS = 20
_DESCRIBED_ROWS = 100_000  # on each side
_PLOTTED_COLUMNS = 6
_PLOTTED_ROWS = 5000
_TYPICAL_ROWS = 5


class Findings(NamedTuple):
    """The result's `columns`; each culprit, worst first, with its rivals; and rows to plot."""

    columns: pd.DataFrame
    culprits: dict[Hashable, list[Hashable]]
    samples: list[pd.DataFrame]


def column_findings(
    alignment: Alignment, pooled: Pooled, found: Attribution, level: float, rng: np.random.Generator
) -> Findings:
    """Rank the columns, culprits first by their effect, and put the changes in words."""
    columns, pooled = alignment.columns, pooled.thinned(_DESCRIBED_ROWS, rng)
    effects = column_effects(pooled, found.partners, rng)
    culprits = sorted(
        found.culprits, key=lambda place: (-round(effects[place], 2), -found.scores[place])
    )
    others = [k for k in np.argsort(-found.scores, kind="stable") if k not in found.culprits]
    order = [k for k in culprits + others if columns[k].use != "gaps" or found.scores[k] > -np.inf]

    named = {*found.culprits, *(rival for own in found.culprits.values() for rival in own)}
    described = [k for k in order[:_DESCRIBED_COLUMNS] if k in named or found.pvalues[k] <= level]
    partners = {k: found.partners[k] for k in order if found.partners[k] != NO_PARTNER}
    needed = {*described, *(partners[k] for k in described if k in partners)}
    sides = {k: observed(alignment, columns[k], pooled) for k in needed}
    rows = []
    for k in order:
        words = [own_change(columns[k], *sides[k])] if k in described and found.changed[k] else []
        if k in described and k in partners:
            words.append(relation(sides[k], sides[partners[k]], is_alone=not words))
        elif k in described and not words:
            words.append("its relation to the other columns")
        partner = columns[partners[k]].name if k in partners else None
        score = max(found.scores[k], 0)
        rows.append(
            (columns[k].name, found.pvalues[k], score, partner, "; ".join(words), effects[k])
        )
    keys = ["column", "pvalue", "score", "partner", "change", "effect"]
    table = pd.DataFrame(rows, columns=keys, dtype=object)
    table = table.astype({"pvalue": float, "score": float, "effect": float}).set_index("column")

    plotted = {j for k in described[:_PLOTTED_COLUMNS] for j in (k, partners.get(k, k))}
    samples = []
    for side, in_side in enumerate((pooled.in_a, ~pooled.in_a)):
        chosen = np.cumsum(in_side)[pooled.representative(in_side, _PLOTTED_ROWS, rng)] - 1
        drawn = {columns[k].name: _plotted(alignment, k, sides[k][side], chosen) for k in plotted}
        samples.append(pd.DataFrame(drawn))
    names = {columns[k].name: [columns[j].name for j in found.culprits[k]] for k in culprits}
    return Findings(table, names, samples)


def typical_rows(alignment: Alignment, pooled: Pooled, scores: np.ndarray) -> list[pd.DataFrame]:
    """For a and for b, its rows at its own end of the `scores`, which are larger on the first."""
    typical = []
    for frame, own, start in zip(
        alignment.frames, (pooled.in_a, ~pooled.in_a), (0, len(alignment.frames[0])), strict=True
    ):
        towards_own = np.where(pooled.first, scores, -scores)[own]
        extreme = np.argsort(-towards_own, kind="stable")[:_TYPICAL_ROWS]
        typical.append(frame.iloc[pooled.order[own][extreme] - start])
    return typical


def plotted_scores(
    pooled: Pooled, scores: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Some scores of a and of b, turned so that they are larger for b."""
    towards_b = -scores if pooled.a_is_first else scores
    sides = pooled.in_a, ~pooled.in_a
    return [towards_b[pooled.representative(side, _PLOTTED_ROWS, rng)] for side in sides]


def _plotted(alignment: Alignment, place: int, side: Observed, rows: np.ndarray) -> np.ndarray:
    column, values = alignment.columns[place], side.values.iloc[rows]
    if column.use == "words":
        return values.astype(str).str.len().where(values.notna()).to_numpy(np.float64)
    is_date = column.use == "values" and column.spec.kind == "date"
    return values.to_numpy().astype("datetime64[s]") if is_date else values.to_numpy()
