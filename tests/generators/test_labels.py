import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fourierswarm as fs
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.mixture import GaussianMixture
from tests.generators.test_image import SMALL

COUNTS = st.lists(st.integers(1, 60), min_size=1, max_size=6)


@given(COUNTS, st.integers(0, 100))
def test_any_start_of_the_order_has_each_class_in_its_share(counts, seed):
    classes = np.repeat(np.arange(len(counts)), counts)
    order = Pictures(None, classes).stratified_order(np.random.default_rng(seed))
    assert sorted(order) == list(range(len(classes)))
    assert len(set(classes[order[: len(counts)]])) == len(counts)
    half = np.bincount(classes[order[: len(order) // 2]], minlength=len(counts))
    assert np.abs(half - np.array(counts) / 2).max() <= len(counts)


@given(COUNTS, st.integers(1, 9))
def test_a_class_draws_only_its_own_modes_even_at_the_extremes(counts, n_modes):
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    mixture = GaussianMixture(1, n_modes, len(counts))
    mixture.fit(100 * classes[:, None] + rng.random((len(classes), 1)), classes, 2, rng)
    noise = torch.stack([torch.zeros(2001), torch.linspace(-10, 10, 2001)], dim=1)
    for number in range(len(counts)):
        assert (mixture(noise, number) // 100 == number).all()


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
