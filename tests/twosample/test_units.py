import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, permutation_test, rankdata

from fourierswarm.core.backends import array_api
from fourierswarm.twosample import units, witness
from fourierswarm.twosample.families.base import waves


@given(st.integers(2, 3000), st.integers(2, 3000), st.integers(0, 99))
def test_bins_are_equal_lie_on_one_side_and_lose_few_rows(n_first, n_second, seed):
    first = np.repeat([True, False], [n_first, n_second])
    made = units.bundle(first, np.arange(len(first)), np.random.default_rng(seed))
    kept = made.of_row != units.LEFT_OUT
    assert len(set(np.bincount(made.of_row[kept]))) == 1
    np.testing.assert_array_equal(made.first[made.of_row[kept]], first[kept])
    assert kept.sum() >= 0.97 * min(len(first), 101 * min(n_first, n_second))


@given(st.integers(0, 99), st.integers(3, 900))
def test_permutations_keep_groups_whole_and_pairs_opposite(seed, n_groups):
    rng = np.random.default_rng(seed)
    first, group = (
        rng.random(2000) < 0.5,
        np.unique(rng.integers(n_groups, size=2000), return_inverse=True)[1],
    )
    made = units.bundle(first, group, rng)
    assert len(set(zip(group, first, made.of_row, strict=True))) == len(
        set(zip(group, first, strict=True))
    )
    dealt = units.Permutations(made, 20, rng).sides @ np.eye(made.stratum.max() + 1)[made.stratum]
    assert (dealt == dealt[0]).all()


@pytest.mark.parametrize("sizes", [(6, 5), (2, 60), (60, 2)])
def test_pvalues_match_scipys_exact_permutation_test(rng, sizes):
    first = np.repeat([True, False], sizes)
    values = (rng.integers(4, size=len(first)) + first).astype(np.float32)  # with many ties
    made = units.bundle(first, np.arange(len(first)), rng)
    scores = units.Permutations(made, 20_000, rng).scores(made.averaging() @ values[:, None])[:, 0]
    exact = permutation_test(
        (values[first], values[~first]), lambda x, _: x.sum(), alternative="greater"
    )
    assert units.pvalue(scores) == pytest.approx(exact.pvalue, abs=0.01)
    assert units.counts_at_least(scores)[0] / len(scores) == units.pvalue(scores)


def test_waves_are_particles_on_the_axes(rng):
    x = rng.standard_normal((7, 3)).astype(np.float32)
    expected = np.hstack([array_api.features(x, size * np.eye(3)) * 3**0.5 for size in (0.5, 9)])
    np.testing.assert_allclose(waves(x, (0.5, 9)), expected, atol=1e-5)


def test_the_auc_is_mann_whitneys_and_its_interval_covers(rng):
    first, covered = np.repeat([True, False], [40, 90]), []
    for _ in range(300):
        values = rng.standard_normal(130) + 2**0.5 * 0.6745 * first  # an AUC of 0.75
        auc, (low, high) = witness._auc(rankdata(values), first, np.arange(130))
        covered.append(low < 0.75 < high)
    assert auc == pytest.approx(mannwhitneyu(values[first], values[~first]).statistic / 3600)
    assert 0.92 < np.mean(covered) < 0.98
