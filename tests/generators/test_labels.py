import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fourierswarm as fs
from fourierswarm.generators.images.labels import stratified_order
from fourierswarm.generators.images.mixture import GaussianMixture, balanced_k_means
from tests.generators.test_image import SMALL

COUNTS = st.lists(st.integers(1, 60), min_size=1, max_size=6)


@given(COUNTS, st.integers(0, 100))
def test_any_start_of_the_order_has_each_class_in_its_share(counts, seed):
    classes = np.repeat(np.arange(len(counts)), counts)
    order = stratified_order(classes, np.random.default_rng(seed))
    assert sorted(order) == list(range(len(classes)))
    few = np.minimum(counts, 5)
    assert np.bincount(classes[order[: few.sum()]]).tolist() == few.tolist()
    half = np.bincount(classes[order[: len(order) // 2]], minlength=len(counts))
    assert np.abs(half - np.array(counts) / 2).max() <= 5 * len(counts)


@given(COUNTS, st.integers(1, 9))
def test_a_class_draws_only_its_own_modes_even_at_the_extremes(counts, n_modes):
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    mixture = GaussianMixture(1, n_modes, len(counts))
    mixture.fit(100 * classes[:, None] + rng.random((len(classes), 1)), classes, 2, rng)
    noise = torch.stack([torch.zeros(2001), torch.linspace(-10, 10, 2001)], dim=1)
    for number in range(len(counts)):
        assert (mixture(noise, number) // 100 == number).all()


@given(st.integers(1, 12), st.integers(0, 100))
def test_no_cluster_is_small_even_among_outliers_and_twins(n_clusters, seed):
    rng = np.random.default_rng(seed)
    rows = np.vstack([rng.standard_cauchy((80, 3)), np.zeros((40, 3))])
    sizes = np.bincount(balanced_k_means(rows, n_clusters, rng))
    assert sizes.min() >= 0.4 * len(rows) / n_clusters


def test_a_mode_of_low_rank_has_its_clusters_leading_axes(rng):
    codes = rng.normal(size=(200, 6)) * [9, 7, 1, 1, 1, 1]
    mixture = GaussianMixture(6, 1, 1, rank=2)
    mixture.fit(codes, np.zeros(200, int), 25, rng)
    variances, axes = np.linalg.eigh(np.cov(codes.T, ddof=0))
    expected = axes[:, -2:] * variances[-2:] @ axes[:, -2:].T
    np.testing.assert_allclose(mixture.roots[0] @ mixture.roots[0].T, expected, atol=1e-3)


def test_a_label_with_one_picture_is_not_copied(rng):
    codes, classes = rng.normal(size=(200, 4)), np.r_[1, np.zeros(199, int)]
    mixture = GaussianMixture(4, 1, 2)
    mixture.fit(codes, classes, 10, rng)
    assert mixture(torch.tensor(rng.normal(size=(500, 5))).float(), 1).std(dim=0).min() > 0.6


@pytest.mark.parametrize(
    ("labels", "known", "asked"),
    [
        (np.array([[7], [3]] * 5, np.uint8), [3, 7], [7, "7", np.int64(7), 7.0]),
        (torch.tensor([1.0, 2.0] * 5), [1.0, 2.0], [2, "2", "2.0"]),
        (pd.Series(["né", "a"] * 5, dtype="category"), ["a", "né"], ["né"]),
        ([True, False] * 5, [False, True], [True, "True"]),
    ],
)
def test_labels_of_any_kind_survive_a_file(digits, tmp_path, labels, known, asked):
    model = fs.ImageGenerator(n_steps=4, **SMALL)
    model.fit(digits[:10], labels=labels, checkpoint=tmp_path / "model")
    loaded = fs.load(tmp_path / "model")
    assert loaded.labels_ == known
    for label in asked:
        np.testing.assert_array_equal(
            loaded.sample(5, label=label), model.sample(5, label=known[1])
        )


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 1], {}, "one entry for each of the 1,797 pictures"),
        (np.eye(1797, 3), {}, r"has shape \(1797, 3\)"),
        ([None] + ["a"] * 1796, {}, "missing value"),
        ([np.nan] + [1.0] * 1796, {}, "missing value"),
        (np.arange(1797), {}, "the limit is 1,000"),
        (["rare"] * 4 + ["a"] * 1793, {}, "a label needs 5 pictures.*: rare"),
        (True, {}, "needs the path"),
        (np.arange(1797) % 2, {"preset": "paper"}, "labels need the pretrained or the frozen"),
    ],
)
def test_bad_labels_name_their_fault(digits, labels, options, message):
    with pytest.raises(ValueError, match=message):
        fs.ImageGenerator(n_steps=1, **options).fit(digits, labels=labels)


def test_sampling_and_resuming_check_the_labels(digits, tmp_path):
    labels, path = np.arange(len(digits)) % 3, tmp_path / "model"
    model = fs.ImageGenerator(n_steps=4, **SMALL).fit(digits, labels, checkpoint=path)
    with pytest.raises(ValueError, match="unknown label 'cat': the labels are 0, 1, 2"):
        model.sample(1, label="cat")
    for given_again, message in [(None, "give them again"), (labels[::-1], "other labels")]:
        with pytest.raises(ValueError, match=message):
            fs.ImageGenerator().fit(digits, given_again, checkpoint=path, resume=True)
    resumed = fs.ImageGenerator(n_steps=6).fit(digits, labels, checkpoint=path, resume=True)
    assert resumed.progress_.step == 6
    with pytest.raises(ValueError, match="trained without labels"):
        fs.ImageGenerator(n_steps=1, **SMALL).fit(digits).sample(1, label=0)
