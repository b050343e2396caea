import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist

import fourierswarm as fs
from fourierswarm.evaluation import encoders, scores
from fourierswarm.evaluation.images import describe
from tests.generators.test_image import pixels


@pytest.fixture
def clouds(rng):
    return rng.standard_normal((1100, 4)) @ rng.standard_normal((4, 4)), rng.normal(1, 2, (70, 4))


def test_frechet_matches_the_matrix_square_root(clouds):
    x, y = clouds
    first, second = np.cov(x.T), np.cov(y.T)
    expected = np.sum((x.mean(0) - y.mean(0)) ** 2) + np.trace(
        first + second - 2 * sqrtm(first @ second)
    )
    assert scores.frechet(x, y) == pytest.approx(expected)
    assert scores.frechet(x.T, x.T + 1) == pytest.approx(1100)  # singular covariances


def test_extrapolating_removes_most_of_the_bias(rng):
    x, y = rng.normal(size=(600, 100)), rng.normal(0.2, size=(600, 100))
    at_n, true = scores.frechet(x, y), 100 * 0.2**2
    assert abs(scores.extrapolated_frechet(x, y, at_n) - true) < (at_n - true) / 8


def test_the_fid_is_in_inceptions_features_and_the_other_scores_are_not(digits, monkeypatch):
    def like_inception(images):
        return 10 * pixels(images), 50 * np.eye(3)[np.arange(len(images)) % 2]

    inception = encoders.PictureEncoder("some weights", like_inception)
    monkeypatch.setattr(encoders, "inception_encoder", lambda device: inception)
    result = fs.evaluate_images(digits, digits // 2, n=200, encoder=pixels, fid=True)
    for own in (result.generated, result.floor):
        assert own.fid == pytest.approx(100 * own.frechet)
        assert own.fid_extrapolated < own.fid
        assert own.inception_score == pytest.approx(2)
    assert "In some weights" in describe(result)


def test_kid_matches_its_sum_over_pairs(clouds):
    x, y = clouds
    within = [((s @ s.T / 4 + 1) ** 3)[~np.eye(len(s), dtype=bool)].mean() for s in clouds]
    assert scores.kid(x, y) == pytest.approx(sum(within) - 2 * np.mean((x @ y.T / 4 + 1) ** 3))


def test_coverage_matches_brute_force(clouds):
    x, y = clouds
    radii = np.sort(cdist(x, x), axis=1)[:, 3]
    assert 0 < scores.coverage(y, by=x) == np.mean((cdist(y, x) <= radii).any(axis=1)) < 1


def test_the_inception_score_counts_confident_classes():
    assert scores.inception_score(50 * np.eye(7)) == pytest.approx(7)
    assert scores.inception_score(np.ones((5, 7))) == pytest.approx(1)


def test_copies_are_found_even_among_repeated_pictures(digits, rng):
    copies = (digits[100:300] + rng.normal(0, 2, (200, 8, 8))).clip(0, 255).astype(np.uint8)
    result = fs.evaluate_images(
        np.concatenate([digits, digits]), copies, encoder=pixels, random_state=0
    )
    assert (result.nearest % len(digits)).tolist() == list(range(100, 300))
    assert result.generated.copies == 1
    assert result.floor.copies < 0.02


def test_a_missing_mode_lowers_recall_and_noise_lowers_precision(digits, rng):
    real, fresh = digits[::2], digits[1::2]
    brightest = fresh[np.argsort(fresh[:, 3, 3])[-300:]]
    noisy = (fresh + rng.normal(0, 90, fresh.shape)).clip(0, 255).astype(np.uint8)
    narrow, spoilt = (
        fs.evaluate_images(real, made, encoder=pixels, random_state=0)
        for made in (brightest, noisy)
    )
    assert narrow.generated.recall < narrow.floor.recall - 0.2
    assert spoilt.generated.precision < spoilt.floor.precision - 0.5
    assert min(narrow.generated.frechet, spoilt.generated.frechet) > 3 * narrow.floor.frechet


@pytest.mark.parametrize(
    ("generated", "options", "message"),
    [
        (np.zeros((9, 7, 7)), {}, "must match"),
        (np.zeros((2, 8, 8)), {}, "at least 8 real and 4 generated"),
        (np.zeros((9, 8, 8)), {"inception_weights": "absent.pth"}, "no such file"),
    ],
)
def test_bad_input_names_its_fault(digits, generated, options, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        fs.evaluate_images(digits, generated, **options)
