"""The density ratio, against ratios that are known in closed form."""

import numpy as np
import pytest
from scipy.stats import norm

from fourierswarm import records
from fourierswarm.core.density_ratio import fit_density_ratio

QUICK = {"n_fixed": 16, "n_rounds": 0}


def test_it_finds_the_ratio_of_two_normals(rng):
    source, target = rng.normal(size=(4000, 1)), rng.normal(0.5, 0.7, (4000, 1))
    ratio = fit_density_ratio(source, target, rng)
    x = np.linspace(-0.5, 1.5, 9)
    assert ratio(x[:, None]) == pytest.approx(norm.logpdf(x, 0.5, 0.7) - norm.logpdf(x), abs=0.2)
    assert ratio.gain == pytest.approx(-np.log(0.7) + (0.7**2 + 0.5**2 - 1) / 2, abs=0.06)
    weights = ratio.weights(source)
    assert np.average(source[:, 0], weights=weights) == pytest.approx(target.mean(), abs=1e-3)


def test_base_weights_that_already_balance_leave_it_flat(rng):
    source, target = rng.normal(size=(3000, 3)), rng.normal([0.5, 0, 0], 1, (3000, 3))
    ratio = fit_density_ratio(source, target, rng, source_weights=np.exp(source[:, 0] / 2), **QUICK)
    assert ratio(source).std() < 0.2  # without them it is 0.5


def test_rows_that_the_source_lacks_are_unmatched(rng):
    source, target = (np.c_[rng.normal(size=2000), rng.random(2000) < p] for p in (0, 0.25))
    ratio = fit_density_ratio(source, target, rng, **QUICK)
    assert ratio.matched(target) == pytest.approx(1 - target[:, 1], abs=0.01)
    assert ratio.weights(source) == pytest.approx(0.75, abs=0.2)


def test_a_saved_ratio_gives_the_same_values(rng):
    source, target = rng.normal(size=(300, 3)), rng.normal(0.5, 1, (300, 3))
    ratio = fit_density_ratio(source, target, rng, **QUICK)
    assert (records.from_saved(records.to_saved("ratio", ratio))(source) == ratio(source)).all()
