import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import fourierswarm as fs
from fourierswarm.estimators.readouts import exact, logistic
from fourierswarm.estimators.readouts.additive import Additive
from fourierswarm.estimators.readouts.levels import Levels, intraclass_correlation
from fourierswarm.estimators.readouts.rough_kernel import RoughKernel
from fourierswarm.estimators.rows.split import Batch


@pytest.fixture
def problem(rng):
    """Rows, a kernel, and its Gram matrix by the formula."""
    x, metric = rng.standard_normal((90, 3)).astype(np.float32), rng.standard_normal((3, 2))
    x[:, 2] = x[:, 2].round()
    additive = Additive.fit(x, np.array([0.4, 0.0, 0.6]))
    z = additive.features(x)
    levels, has_level = Levels(np.float32([[0, 0, 1]]), np.float32([0.7])), x[:, 2] >= 1
    gram = np.exp(-cdist(x @ metric, x @ metric)) + 0.5 * z @ z.T + 1
    gram += 0.49 * np.outer(has_level, has_level)
    return x, RoughKernel(metric, additive, 0.5, levels), gram


def test_the_exact_readout_is_kernel_ridge_and_its_scores_leave_one_out(rng, problem):
    x, kernel, gram = problem
    y, w = rng.random((90, 2), np.float32), 0.5 + rng.random(90, np.float32)
    duals, scores = exact._solve(kernel.gram(x[::-1]), Batch(x, y, w, w), 0.3, n_scored=70)
    oracle = KernelRidge(alpha=0.3, kernel="precomputed")
    expected = oracle.fit(gram, y, w).predict(gram)
    np.testing.assert_allclose(kernel.readout(x, duals).predict(x), expected, atol=1e-4)
    left_out = cross_val_predict(oracle, gram, y, cv=LeaveOneOut(), params={"sample_weight": w})
    np.testing.assert_allclose(scores, left_out[:70], atol=1e-4)


def test_newtons_method_finds_the_penalised_logistic_optimum(rng, problem):
    x, kernel, gram = problem
    y, w = (rng.random(90) < expit(3 * x[:, 0])).astype(np.float32), rng.random(90, np.float32)
    root = np.linalg.cholesky(gram)

    def loss(v):
        logits = root @ v - 1
        value = w @ np.logaddexp(0, (1 - 2 * y) * logits) + 0.1 / 2 * v @ v
        return value, root.T @ (w * (expit(logits) - y)) + 0.1 * v

    expected = root @ minimize(loss, np.zeros(90), jac=True).x - 1
    _, logits = logistic.newton(kernel.gram(x), y, w, 0.1, -1.0, np.zeros_like(y))
    np.testing.assert_allclose(expit(logits), expit(expected), atol=0.01)


def test_a_sharp_threshold_gets_confident_probabilities(rng):
    x = rng.standard_normal((1600, 3))
    y = (x[:, 0] > 0.3) & (x[:, 1] < 1)
    model = fs.ParticleClassifier(32, n_steps=10, random_state=0).fit(x[:800], y[:800])
    found = model.predict_proba(x[800:])[np.arange(800), 1 * y[800:]]
    assert -np.log(found).mean() < 0.05


def test_repeated_amounts_each_get_an_effect_of_their_own(rng):
    amounts, effects = rng.lognormal(5, 1, 100).round(2), rng.random(100) < 0.5
    codes = rng.integers(100, size=1600)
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
