import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp, norm, wasserstein_distance

import fourierswarm as fs
from fourierswarm import meanfield
from fourierswarm.core import flow
from fourierswarm.core.ball import Ball
from fourierswarm.core.bases import BASES
from fourierswarm.core.renewal import Renewal
from tests.core.test_learn import METHODS, two_spreads

GRID = np.linspace(-6, 6, 601)
P, Q = meanfield.normal(1, 0.25), meanfield.normal(-1, 0.25)


@pytest.mark.parametrize("method", METHODS)
def test_a_particle_survives_each_step_by_its_chance(rng, method):
    x, labels = two_spreads(rng, sizes=(50, 50))
    start = fs.random_kernel(x, 4000, random_state=0).frequencies
    settings = {"n_steps": 100, "step_size": 1e-12, "renewal": 0.004, "random_state": 0}
    end = fs.learn_kernel(x, labels, 4000, method=method, **settings).frequencies
    assert np.isclose(end, start).all(axis=1).mean() == pytest.approx(0.996**100, abs=0.025)


@pytest.mark.parametrize("bandwidth", [None, 5.0])
@pytest.mark.parametrize("base", BASES)
def test_fresh_particles_follow_the_base_measure_in_the_inputs_units(rng, base, bandwidth):
    x, labels = two_spreads(rng, sizes=(50, 50))
    x *= [1, 100]
    settings = {"base": base, "bandwidth": bandwidth, "random_state": 0}
    start = fs.random_kernel(x, 3000, **settings).frequencies
    end = fs.learn_kernel(x, labels, 3000, n_steps=1, renewal=1, **settings).frequencies
    assert not np.isin(end[end.all(axis=1)], start).any()  # a sparse one can fall on its old axis
    assert ks_2samp(end, start).statistic.max() < 0.05


@given(st.floats(0, 1), st.sampled_from([np.asarray, torch.tensor]), st.integers(0, 100))
def test_a_new_particle_is_at_rest_at_its_own_start(chance, wrap, seed):
    ones = wrap(np.ones((20, 3)))
    state = flow.init(ones, Ball(3 * ones, 9.0))._replace(velocity=2 * ones)
    rng = np.random.default_rng(seed)
    new = Renewal(chance, lambda places, _: np.full((len(places), 3), 7.0), rng).apply(state, 1)
    rows = np.stack([new.frequencies, new.velocity, new.ball.centre], axis=-1).reshape(-1, 3)
    assert set(map(tuple, rows)) <= {(1, 2, 3), (7, 0, 7)}
    assert (state.frequencies == 1).all()


@pytest.mark.parametrize(("rate", "step_size"), [(0.5, 1.0), (3.0, 2.0)])
def test_the_solver_with_renewal_follows_real_particles(rng, rate, step_size):
    n, labels = 5000, rng.choice([1, -1], 50_000)
    particles = fs.learn_kernel(
        rng.normal(labels, 0.5),
        labels,
        n,
        base="gaussian",
        bandwidth=1.0,
        method="pair",
        n_steps=2 * n,
        step_size=step_size,
        renewal=rate / n,
        standardize=False,
        random_state=0,
    ).frequencies[:, 0]

    def distance(renewal):
        options = {"times": [2], "step_size": step_size, "renewal": renewal}
        solution = meanfield.solve(P, Q, grid=GRID, density=norm.pdf(GRID), **options)
        return wasserstein_distance(particles, GRID, None, solution.densities[0])

    assert distance(rate) < 0.04
    assert min(distance(0), distance(3 * rate)) > 2 * distance(rate)


def test_renewal_averages_the_flow_over_the_particles_ages():
    # With no repulsion the equation is linear: p(t) = e^(−rt) f(t) + ∫ r e^(−rs) f(s) ds.
    options = {"grid": GRID, "density": norm.pdf(GRID), "alpha": 1e9}
    ages = np.linspace(0, 1, 101)
    free = meanfield.solve(P, Q, times=ages, **options).densities
    expected = np.exp(-2) * free[-1] + np.trapezoid(2 * np.exp(-2 * ages) * free.T, ages)
    (density,) = meanfield.solve(P, Q, times=[1], renewal=2, **options).densities
    np.testing.assert_allclose(density, expected, atol=2e-3)
    assert density.sum() * (GRID[1] - GRID[0]) == pytest.approx(1)


@pytest.mark.parametrize("renewal", [-0.1, np.nan, "often"])
def test_a_bad_renewal_is_named(renewal):
    with pytest.raises(ValueError, match="renewal must be"):
        fs.learn_kernel([[0.0], [1], [2], [3]], [0, 0, 1, 1], renewal=renewal)
    with pytest.raises(ValueError, match="renewal must be"):
        fs.nn.MMDLoss(renewal=renewal)
    with pytest.raises(ValueError, match="renewal must be"):
        meanfield.solve(P, Q, grid=GRID, density=norm.pdf(GRID), times=[1], renewal=renewal)
