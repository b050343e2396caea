"""Each segment's own test, with one rate of false alarms for them all.

Every segment is permuted on its own, and its statistic is set against the largest that any segment
reaches in a resample (max-T).
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from fourierswarm._notes import collected
from fourierswarm.columns.names import find_column
from fourierswarm.data.segments import rows_by_segment, segment_column
from fourierswarm.detect.blocks import assign_blocks
from fourierswarm.detect.feature_map import FeatureMap
from fourierswarm.detect.fixed import FixedTest, fixed_test
from fourierswarm.detect.null import null_distribution, pvalues
from fourierswarm.detect.pooling import Pooled
from fourierswarm.explain.culprits import attribute
from fourierswarm.twosample.dependence import comparable_groups
from fourierswarm.twosample.effects import column_effects
from fourierswarm.twosample.findings import column_findings
from fourierswarm.twosample.study import Study


def compare_segments(
    study: Study, by: Hashable | None, n_permutations: int, level: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The result's `segments`. Their p-values are doubled, since they share the level."""
    table = pd.DataFrame(columns=["pvalue", "effect", "culprits", "change"])
    if by is None or not study.is_comparable:
        return table.rename_axis("segment")
    sides = [frame[find_column(by, frame.columns)] for frame in study.alignment.frames]
    column = segment_column(sides[0].name, sides, study.people)
    pooled = study.tested
    codes = np.concatenate([column.read(cells)[:, 0] for cells in sides])[pooled.order]
    parts = {column.levels[k]: pooled.take(rows) for k, rows in rows_by_segment(codes).items()}
    parts = {label: part for label, part in parts.items() if 0 < part.first.sum() < len(part)}
    # A segment has few rows, and those would be wasted on features of all the columns at once.
    feature_map = FeatureMap.fit(pooled.rows, 48, rng)
    families = tuple(family for family in feature_map.families if family.cells is not None)
    feature_map = replace(feature_map, families=families)

    def test(part: Pooled) -> FixedTest:
        if study.design.groups is not None and part.weights is None:
            with collected():
                part = comparable_groups(part, rng)
        return _test(part, feature_map, n_permutations, rng)

    owners, found, joined = pooled.rows.encoder.owners, {}, []
    for label, part in parts.items():
        if (fixed := test(part)).joined is not None:
            found[label] = attribute(owners, fixed.by_column, level)
            joined.append(fixed.joined)
    if not joined:
        return table.rename_axis(column.name)
    statistics = np.array(joined)
    adjusted = np.minimum(2 * pvalues(statistics[:, 0], statistics[:, 1:].max(axis=0)), 1)

    labels, rows = list(found), []
    order = np.argsort(-statistics[:, 0], kind="stable")
    described = 20  # segments
    for rank, k in enumerate(order):
        part, own = parts[labels[k]], found[labels[k]]
        if adjusted[k] <= level and rank < described:
            told = column_findings(study, part, own, level, rng)
            worst = told.columns.iloc[0]
            rows.append((adjusted[k], worst["effect"], list(told.culprits), worst["change"]))
            continue
        (effect,) = column_effects(part, [int(own.scores.argmax())], {}, rng)
        names = [study.alignment.columns[j].name for j in own.culprits if adjusted[k] <= level]
        rows.append((adjusted[k], effect, names, ""))
    index = pd.Index([labels[k] for k in order], object, name=column.name)
    return pd.DataFrame(rows, index, table.columns)


def _test(
    part: Pooled, feature_map: FeatureMap, n_permutations: int, rng: np.random.Generator
) -> FixedTest:
    blocks, layout = assign_blocks(part.first, part.group, rng, part.weights is None)
    if not 0 < layout.first.sum() < len(layout):
        return FixedTest()
    sums = feature_map.sums(part.rows, blocks, len(layout), part.weights)
    null = null_distribution(part, blocks, layout, sums.weights, n_permutations, rng)
    return fixed_test(feature_map.families, sums, null)
