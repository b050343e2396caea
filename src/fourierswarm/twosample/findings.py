"""From the tests' statistics to what a reader is told: columns, effects, and rows to show."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.data.alignment import Alignment
from fourierswarm.data.encoder import Column
from fourierswarm.detect.pooling import Pooled
from fourierswarm.explain.changes import describe, relation_change
from fourierswarm.explain.culprits import NO_PARTNER, Attribution
from fourierswarm.explain.observed import Observed, drawable, readable
from fourierswarm.twosample.conditioning import explanations
from fourierswarm.twosample.effects import column_effects
from fourierswarm.twosample.study import Study

_DESCRIBED_COLUMNS = 20
_PLOTTED_ROWS = 5000

Sides = Callable[[int], list[Observed]]  # a column in a and in b, by its number


class Panel(NamedTuple):
    """What one plot shows: a column on both sides, perhaps against its partner."""

    title: Hashable
    caption: str
    sides: list[pd.Series]
    partners: list[pd.Series] | None = None


class Findings(NamedTuple):
    """The result's `columns`; each culprit, worst first, with its rivals; and what to plot."""

    columns: pd.DataFrame
    culprits: dict[Hashable, list[Hashable]]
    panels: list[Panel]


def column_findings(
    study: Study, pooled: Pooled, found: Attribution, level: float, rng: np.random.Generator
) -> Findings:
    """Rank the columns, culprits first by their effect, and put the changes in words."""
    described_rows = 100_000  # on each side
    columns, pooled = study.alignment.columns, pooled.thinned(described_rows, rng)
    names = [column.name for column in columns]
    sides: Sides = cache(lambda k: _observed(study, columns[k], pooled))
    partners = _notable_partners(found, sides)
    effects = column_effects(pooled, range(len(columns)), partners, rng)

    suspects = sorted(found.culprits, key=lambda k: (-round(effects[k], 2), -found.scores[k]))
    changed = [k for k in suspects[:_DESCRIBED_COLUMNS] if found.changed[k]]
    explained = explanations(pooled, changed, partners, rng)
    culprits = {k: list(found.culprits[k]) for k in suspects if k not in explained}
    for k, (causes, is_mutual) in explained.items():
        culprits[causes[0]] += [k] if is_mutual else []

    others = [k for k in np.argsort(-found.scores, kind="stable") if k not in culprits]
    is_compared = [column.use != "gaps" for column in columns] | np.isfinite(found.scores)
    order = [k for k in [*culprits, *others] if is_compared[k]]
    named = {*culprits, *(rival for rivals in culprits.values() for rival in rivals)}
    changes = {
        k: describe(
            columns[k], sides(k), found.changed[k], sides(partners[k]) if k in partners else []
        )
        for k in order[:_DESCRIBED_COLUMNS]
        if k in named or found.pvalues[k] <= level
    }
    for k in changes.keys() & explained.keys():
        changes[k] += f"; explained by {listed([names[j] for j in explained[k].culprits])}"

    index = pd.Index([names[k] for k in order], object, name="column", tupleize_cols=False)
    partner_names = [names[partners[k]] if k in partners else None for k in order]
    fields = {
        "pvalue": found.pvalues[order],
        "score": np.maximum(found.scores[order], 0),
        "partner": pd.Series(partner_names, index, object),
        "change": pd.Series([changes.get(k, "") for k in order], index, object),
        "effect": effects[order],
    }
    return Findings(
        pd.DataFrame(fields, index),
        {names[k]: [names[rival] for rival in rivals] for k, rivals in culprits.items()},
        _panels(columns, pooled, sides, changes, partners, rng),
    )


def typical_rows(
    alignment: Alignment, pooled: Pooled, scores: np.ndarray, count: int
) -> list[pd.DataFrame]:
    """For a and for b, its rows at its own end of the `scores`, which are larger on the first."""
    typical, compared = [], {column.name for column in alignment.columns} - set(alignment.set_aside)
    for frame, own, start in zip(
        alignment.frames, (pooled.in_a, ~pooled.in_a), (0, len(alignment.frames[0])), strict=True
    ):
        towards_own = np.where(pooled.first, scores, -scores)[own]
        extreme = np.argsort(-towards_own, kind="stable")[:count]
        rows = frame.iloc[pooled.order[own][extreme] - start]
        typical.append(rows.loc[:, [name in compared for name in rows]])
    return typical


def score_panels(pooled: Pooled, scores: np.ndarray, rng: np.random.Generator) -> list[Panel]:
    """A panel of the rows' `scores`, turned so that they are larger for b; or none for few rows."""
    towards_b = -scores if pooled.a_is_first else scores
    drawn = [pooled.representative(s, _PLOTTED_ROWS, rng) for s in (pooled.in_a, ~pooled.in_a)]
    min_scores = 20  # on each side, for a histogram
    if min(map(len, drawn)) <= min_scores:
        return []
    caption = "a model's score for each row; the less overlap, the larger the difference"
    return [Panel("All columns together", caption, [pd.Series(towards_b[rows]) for rows in drawn])]


def _observed(study: Study, column: Column, pooled: Pooled) -> list[Observed]:
    """The column in a and in b."""
    alignment, people = study.alignment, study.people.take(pooled.order)
    numbers = None if column.use == "words" else alignment.read(column)[pooled.order]
    cells = alignment.cells(column.name).iloc[pooled.order]
    values = pd.Series(readable(column, cells, people, numbers=numbers), name=column.name)
    both = Observed(values, pooled.row_weights, people)
    return [both[pooled.in_a], both[~pooled.in_a]]


def _notable_partners(found: Attribution, sides: Sides) -> dict[int, int]:
    """A column's own change disturbs its pairs, so then only a much changed relation counts."""
    paired = [k for k in np.argsort(-found.scores) if found.partners[k] != NO_PARTNER]
    notable = [k for k in paired if not found.changed[k]]
    notable_relation = 0.3  # a column's own change can move its correlations by less than this
    for k in [k for k in paired if found.changed[k]][:_DESCRIBED_COLUMNS]:
        own, other = sides(k), sides(found.partners[k])
        if any(side.values.nunique(dropna=False) == 1 for side in (*own, *other)):
            continue  # a constant has no relations, so there is none to compare
        _, before, after = relation_change(own, other)
        notable += [k] if abs(after - before) > notable_relation else []
    return {int(k): int(found.partners[k]) for k in notable}


def _panels(
    columns: list[Column],
    pooled: Pooled,
    sides: Sides,
    changes: dict[int, str],
    partners: dict[int, int],
    rng: np.random.Generator,
) -> list[Panel]:
    """One for each of the first few changed columns; a pair is drawn once."""
    drawn = [
        np.cumsum(side)[pooled.representative(side, _PLOTTED_ROWS, rng)] - 1
        for side in (pooled.in_a, ~pooled.in_a)
    ]

    def plotted(k: int) -> list[pd.Series]:
        values = [side.values.iloc[rows] for side, rows in zip(sides(k), drawn, strict=True)]
        return [drawable(columns[k], own) for own in values]

    panels: dict[frozenset[int], Panel] = {}
    plotted_columns = 6
    for k, words in list(changes.items())[:plotted_columns]:
        against = plotted(partners[k]) if k in partners else None
        is_length = columns[k].use == "words" or columns[k].spec.kind == "vector"
        title = f"{columns[k].name} (its length is drawn)" if is_length else columns[k].name
        pair = frozenset([k, partners.get(k, k)])
        panels.setdefault(pair, Panel(title, words, plotted(k), against))
    return list(panels.values())
