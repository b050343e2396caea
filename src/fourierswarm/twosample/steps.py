"""The three steps in turn: fit a feature map, sum its features by block, and resample the sums."""

import math

import numpy as np

from fourierswarm._limits import check_memory
from fourierswarm._notes import notify
from fourierswarm.detect.blocks import LEFT_OUT, assign_blocks
from fourierswarm.detect.feature_map import FeatureMap
from fourierswarm.detect.fixed import FixedTest, fixed_test
from fourierswarm.detect.null import null_distribution
from fourierswarm.stats.weights import effective_rows
from fourierswarm.twosample.streaming import add_remainder
from fourierswarm.twosample.study import Study


def run_steps(
    study: Study,
    n_permutations: int,
    max_particles: int,
    rng: np.random.Generator,
) -> tuple[FixedTest, float, tuple[float, float] | None]:
    """The fixed particles' test, its smallest possible p-value, and each side's effective rows."""
    pooled = study.tested
    blocks, layout = assign_blocks(pooled.first, pooled.group, rng, pooled.weights is None)
    if not (study.is_comparable and len(layout)):
        return FixedTest(), 1.0, None
    has_groups = study.design.groups is not None
    if has_groups and (n_left := len(np.unique(pooled.group[blocks == LEFT_OUT]))):
        text = f"{n_left:,} random groups are left out, as the other side has far fewer to match"
        notify(text)
    min_particles = 768  # fewer lose power even on small tables
    n_particles = min(max(min_particles, round(8 * math.sqrt(sum(study.n_rows)))), max_particles)
    _check_memory(n_permutations, len(layout), pooled.rows.width, n_particles)

    feature_map = FeatureMap.fit(pooled.rows, n_particles, rng)
    sums = feature_map.sums(pooled.rows, blocks, len(layout), pooled.weights)
    sums, layout = add_remainder(sums, layout, feature_map, study.streams)
    null = null_distribution(pooled, blocks, layout, sums.weights, n_permutations, rng)
    fixed = fixed_test(feature_map.families, sums, null)

    in_a = layout.first == pooled.a_is_first
    a, b = (effective_rows(sums.weights[s].sum(), sums.squares[s].sum()) for s in (in_a, ~in_a))
    return fixed, null.min_pvalue, (a, b) if study.is_weighted else None


def _check_memory(n_permutations: int, n_blocks: int, width: int, n_particles: int) -> None:
    cells = (n_permutations + n_blocks) * (12 * width + 2 * n_particles + 3 * n_blocks)
    cure = "lower n_permutations or max_particles, or drop columns"
    check_memory(8 * (cells + 4 * width**2), "the test", cure)
