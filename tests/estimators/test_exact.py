import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit

import fourierswarm as fs
from fourierswarm.data.privacy import People
from fourierswarm.estimators.readouts import logistic
from fourierswarm.estimators.readouts.levels import Levels, intraclass_correlation
from fourierswarm.estimators.readouts.rough_kernel import RoughFeatures
from fourierswarm.estimators.rows.split import Batch


@pytest.fixture
def problem(rng):
    """Rows, and the rough kernel's features."""
    x = rng.standard_normal((90, 3)).astype(np.float32)
    x[:, 2] = x[:, 2].round()
    levels, shares = Levels(np.float32([[0, 0, 1]]), np.float32([0.7])), np.array([0.4, 0.0, 0.6])
    frequencies = rng.standard_normal((2, 3))
    return x, RoughFeatures.fit(x, People(), np.zeros(90), frequencies, shares, 0.5, levels)


def test_the_rough_features_are_nystroms_and_a_readout_is_their_weighted_sum(rng, problem):
    x, features = problem
    z, additive, has_level = features(x), features.additive.features(x), x[:, 2] >= 1
    points, centres = x @ features.metric, features.centres
    cross, inner = np.exp(-cdist(points, centres)), np.exp(-cdist(centres, centres))
    gram = cross @ np.linalg.solve(inner, cross.T) + 0.5 * additive @ additive.T
    np.testing.assert_allclose(z @ z.T, gram + 0.49 * np.outer(has_level, has_level), atol=1e-3)
    weights, new = rng.standard_normal((z.shape[1], 2)), np.r_[x, 3 * x].astype(np.float64)
    found = features.readout(weights, np.array([1, 2])).predict(new)
    np.testing.assert_allclose(found, features(new) @ weights + [1, 2], atol=1e-4)


def test_newtons_method_finds_the_penalised_logistic_optimum(rng, problem):
    x, features = problem
    y, w = (rng.random(90) < expit(3 * x[:, 0])).astype(np.float32), rng.random(90, np.float32)
    design = np.c_[np.ones(90), features(x)]

    def loss(v):
        logits = design @ v - 1
        value = w @ np.logaddexp(0, (1 - 2 * y) * logits) + 0.1 / 2 * v @ v
        return value, design.T @ (w * (expit(logits) - y)) + 0.1 * v

    zeros = np.zeros(design.shape[1], np.float32)
    expected = design @ minimize(loss, zeros.astype(float), jac=True).x - 1
    rows = Batch(features(x), np.c_[1 - y, y], w, w)
    logits = design @ logistic.newton(logistic.Problem.of(rows, -1.0), 0.1, zeros) - 1
    np.testing.assert_allclose(expit(logits), expit(expected), atol=0.01)


def test_a_sharp_threshold_gets_confident_probabilities(rng):
    x = rng.standard_normal((1600, 3))
    y = (x[:, 0] > 0.3) & (x[:, 1] < 1)
    model = fs.ParticleClassifier(32, n_steps=10, random_state=0).fit(x[:800], y[:800])
    found = model.predict_proba(x[800:])[np.arange(800), 1 * y[800:]]
    assert -np.log(found).mean() < 0.05


def test_repeated_amounts_each_get_an_effect_of_their_own(rng):
    amounts, effects = rng.lognormal(5, 1, 70).round(2), rng.random(70) < 0.5
    codes = rng.integers(70, size=1600)
    x, y = np.c_[amounts[codes], rng.standard_normal(1600)], effects[codes]
    model = fs.ParticleClassifier(32, n_steps=10, random_state=0).fit(x[:800], y[:800])
    assert model.score(x[800:].astype(np.float32), y[800:]) > 0.98


def test_the_intraclass_correlation_is_the_levels_share_of_the_variance(rng):
    labels = rng.integers(2000, size=10_000)
    y = rng.normal(0, 1, (2000, 2))[labels] + rng.normal(0, 2, (10_000, 2))
    assert intraclass_correlation(y, labels) == pytest.approx(1 / 5, abs=0.03)
    assert intraclass_correlation(y, np.arange(10_000)) == 0


def test_each_level_of_a_large_category_gets_an_effect_among_other_columns(rng, tmp_path):
    codes, effects = rng.integers(150, size=3000), rng.choice([-2, 2], 150)
    x = pd.DataFrame(rng.standard_normal((3000, 3)), columns=list("abc"))
    x["shop"], truth = pd.Categorical(codes), expit(effects[codes] + x.a)
    y = rng.random(3000) < truth
    model = fs.ParticleClassifier(32, n_steps=10, random_state=0).fit(x[:1500], y[:1500])
    model.save(tmp_path / "model")
    found = fs.load(tmp_path / "model").predict_proba(x[1500:])[:, 1]
    assert np.abs(found - truth[1500:]).mean() < 0.15
