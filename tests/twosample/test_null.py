from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, permutation_test

from fourierswarm.detect.blocks import LEFT_OUT, assign_blocks
from fourierswarm.detect.families.base import Family, FeatureGroup, waves
from fourierswarm.detect.families.joint import Radius
from fourierswarm.detect.feature_map import BlockSums
from fourierswarm.detect.fixed import fixed_test
from fourierswarm.detect.null import Permutations, counts_at_least, pvalue
from fourierswarm.stats.auc import auc_interval


@given(st.integers(2, 3000), st.integers(2, 3000), st.integers(0, 99))
def test_blocks_are_even_lie_on_one_side_and_lose_no_rows(n_first, n_second, seed):
    first = np.repeat([True, False], [n_first, n_second])
    blocks, layout = assign_blocks(first, np.arange(len(first)), np.random.default_rng(seed))
    kept = blocks != LEFT_OUT
    assert np.ptp(np.bincount(blocks[kept])) <= 1
    np.testing.assert_array_equal(layout.first[blocks[kept]], first[kept])
    assert kept.sum() == min(len(first), 101 * min(n_first, n_second))


@given(st.integers(0, 99), st.integers(3, 900))
def test_permutations_keep_groups_whole_and_pairs_opposite(seed, n_groups):
    rng = np.random.default_rng(seed)
    first = rng.random(2000) < 0.5
    group = np.unique(rng.integers(n_groups, size=2000), return_inverse=True)[1]
    blocks, layout = assign_blocks(first, group, rng)
    places = {*zip(group[blocks >= 0], first[blocks >= 0], blocks[blocks >= 0], strict=True)}
    assert len(places) == len({place[:2] for place in places})
    dealt = (
        Permutations(layout, np.ones(len(layout)), 20, rng).sides
        @ np.eye(layout.stratum.max() + 1)[layout.stratum]
    )
    assert (dealt == dealt[0]).all()


@pytest.mark.parametrize("sizes", [(6, 5), (2, 60), (60, 2)])
def test_pvalues_match_scipys_exact_permutation_test(rng, sizes):
    first = np.repeat([True, False], sizes)
    values = rng.integers(4, size=len(first)) + first  # with many ties
    blocks, layout = assign_blocks(first, np.arange(len(first)), rng)
    sums = np.bincount(blocks, values)[:, None]
    t = Permutations(layout, np.bincount(blocks), 20_000, rng).statistics(sums)[:, 0]
    exact = permutation_test(
        (values[first], values[~first]), lambda x, _: x.sum(), alternative="greater"
    )
    assert pvalue(t) == pytest.approx(exact.pvalue, abs=0.01)
    assert counts_at_least(t)[0] / len(t) == pvalue(t)


def test_waves_are_particles_on_the_axes(rng):
    x = rng.standard_normal((7, 3)).astype(np.float32)
    expected = np.hstack([wave(size * x) for wave in (np.cos, np.sin) for size in (0.5, 9)])
    np.testing.assert_allclose(waves(x, (0.5, 9)), expected, atol=1e-5)


def test_the_auc_is_mann_whitneys_and_its_interval_covers(rng):
    first, covered = np.repeat([True, False], [40, 90]), []
    for _ in range(300):
        values = rng.standard_normal(130) + 2**0.5 * 0.6745 * first  # an AUC of 0.75
        auc, (low, high) = auc_interval(values, first, np.arange(130), np.ones(130))
        covered.append(low < 0.75 < high)
    assert auc == pytest.approx(mannwhitneyu(values[first], values[~first]).statistic / 3600)
    assert 0.92 < np.mean(covered) < 0.98


def test_a_resample_with_a_huge_lead_does_not_tie_all_the_others(rng):
    t = rng.standard_normal((200, 1))
    t[0], t[1] = 4, 100  # the observed value is second, far behind the first
    null = SimpleNamespace(min_pvalue=0, statistics=lambda sums, features: t)
    family = Family(Radius(), [FeatureGroup(1.0, 1.0)], np.zeros((1, 1), int))
    sums = BlockSums(np.ones(2), np.ones(2), (np.ones((2, 1)),))
    assert fixed_test([family], sums, null).pvalue == 2 / 200
