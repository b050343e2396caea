import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.stats import norm, wasserstein_distance

from fourierswarm import meanfield

P, Q = meanfield.normal(1, 0.25), meanfield.normal(-0.5, 1)
GRID = np.linspace(-7, 7, 281)
START = norm.pdf(GRID, 0.3)


def test_the_risk_is_the_mean_over_pairs_of_rows(rng):
    p, q, particles = (
        rng.normal(1, 1, (9, 3)),
        rng.normal(0, 2, (9, 3)),
        rng.standard_normal((5, 3)),
    )
    rows, labels = np.concatenate([p, q]), np.repeat([1, -1], 9)
    kernel = np.cos((rows[:, None] - rows) @ particles.T).mean(axis=-1)
    expected = 4 / 3 * np.mean((3 * np.outer(labels, labels) - kernel) ** 2)
    assert meanfield.risk(p, q, particles=particles, alpha=3) == pytest.approx(expected, abs=1e-5)


def test_the_potential_is_the_first_variation_of_the_risk(rng):
    particles, nudge = rng.standard_normal((6, 4)), np.zeros((6, 4))
    nudge[2, 1] = 1e-5
    up, down = (
        meanfield.risk(P, Q, particles=particles + sign * nudge, alpha=0.5) for sign in (1, -1)
    )
    at = [particles[2] + nudge[2], particles[2] - nudge[2]]
    ahead, behind = meanfield.potential(P, Q, particles=particles, at=at, alpha=0.5)
    assert up - down == pytest.approx(8 / 6 * (ahead - behind), rel=1e-4)


@pytest.mark.parametrize(
    "axes", [[np.linspace(-1, 4, 11)], [np.linspace(-1, 2, 5), np.linspace(0.5, 3, 8)]]
)
def test_the_convolution_equals_the_sum_over_particles(rng, axes):
    counts = rng.integers(4, size=[len(axis) for axis in axes])
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    particles = np.repeat(points, counts.ravel(), axis=0)
    on_grid = meanfield.potential(P, Q, grid=axes, density=counts)
    np.testing.assert_allclose(
        on_grid.ravel(), meanfield.potential(P, Q, particles=particles, at=points)
    )
    assert meanfield.risk(P, Q, grid=axes, density=counts) == pytest.approx(
        meanfield.risk(P, Q, particles=particles)
    )


def test_the_solver_follows_the_characteristics_to_second_order():
    def velocity(_, xi):  # the mean of the pair step, by hand, for Gaussian data
        def force(u, sign):
            p, q = np.exp(1j * u - u**2 / 8), np.exp(-0.5j * u - u**2 / 2)
            return np.real(np.conj(p + sign * q) * ((1j - u / 4) * p + sign * (-0.5j - u) * q)) / 2

        return 0.5 * (
            force(xi, -1)
            - (force(xi[:, None] + xi, 1) + force(xi[:, None] - xi, 1)).mean(axis=1) / 4
        )

    particles = solve_ivp(
        velocity, (0, 3), norm.ppf((np.arange(400) + 0.5) / 400, 0.3), rtol=1e-6
    ).y[:, -1]
    errors = []
    for grid in (np.linspace(-7, 7, 71), GRID):
        (density,) = meanfield.solve(
            P, Q, grid=grid, density=norm.pdf(grid, 0.3), times=3, alpha=2, step_size=0.5
        ).densities
        errors.append(abs(np.average(np.cos(grid), weights=density) - np.cos(particles).mean()))
    assert wasserstein_distance(particles, GRID, None, density) < 0.02
    assert errors[1] < min(errors[0] / 6, 1e-3)


@given(
    st.integers(0, 1000), st.sampled_from([(40,), (9, 13)]), st.floats(0.05, 100), st.floats(0.1, 5)
)
def test_mass_is_kept_and_positive_and_the_risk_falls(seed, shape, alpha, step_size):
    rng = np.random.default_rng(seed)
    axes = [np.linspace(-3, 4, n) for n in shape]
    spiky = rng.random(shape) * (rng.random(shape) < 0.5)
    with warnings.catch_warnings(action="ignore", category=meanfield.EdgeWarning):
        solution = meanfield.solve(
            P,
            Q,
            grid=axes,
            density=spiky,
            times=np.linspace(0, 1, 6),
            alpha=alpha,
            step_size=step_size,
        )
    cell = np.prod([axis[1] - axis[0] for axis in axes])
    np.testing.assert_allclose(solution.densities.reshape(6, -1).sum(axis=1) * cell, 1)
    assert solution.densities.min() >= 0
    assert np.diff(solution.risk).max() < 1e-9


def test_the_risk_falls_at_the_rate_of_a_gradient_flow():
    solution = meanfield.solve(P, Q, grid=GRID, density=START, times=[0, 1e-3], step_size=2)
    slope = np.gradient(meanfield.potential(P, Q, grid=GRID, density=START), GRID)
    rate = -8 * 2 * np.average(slope**2, weights=START)
    assert np.diff(solution.risk)[0] / 1e-3 == pytest.approx(rate, rel=0.01)


def test_in_the_plane_the_density_gathers_on_the_ring():
    axis = np.linspace(-4, 4, 61)
    radii = np.hypot(*np.meshgrid(axis, axis))
    p, q = meanfield.normal(0, 1.5 * np.eye(2)), meanfield.normal(0, [0.5, 0.5])
    solution = meanfield.solve(p, q, grid=(axis, axis), density=radii < 2.5, times=[300], alpha=1e6)
    off_ring = np.abs(radii - np.sqrt(np.log(3) / 0.5))
    assert np.average(off_ring, weights=solution.densities[0]) < axis[1] - axis[0]


def test_samples_stand_in_for_characteristic_functions(rng):
    samples = rng.normal(1, 0.5, 40_000), rng.normal(-0.5, 1, 30_000)
    exact, sampled = (
        meanfield.solve(*pair, grid=GRID, density=START, times=[1]) for pair in ((P, Q), samples)
    )
    assert wasserstein_distance(GRID, GRID, exact.densities[0], sampled.densities[0]) < 0.01


def test_it_says_when_mass_reaches_the_edge():
    narrow = np.linspace(-0.8, 0.8, 81)
    options = {"grid": narrow, "density": np.abs(narrow) < 0.5}
    with warnings.catch_warnings(action="error"):
        meanfield.solve(P, Q, times=[0.01], **options)
    with pytest.warns(meanfield.EdgeWarning, match="wider"):
        assert meanfield.solve(P, Q, times=[5], **options).edge_mass > 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"density": START - 0.01}, "density is negative"),
        ({"density": 0 * START}, "no mass"),
        ({"density": np.nan * START}, "NaN"),
        ({"density": START[1:]}, "density has shape"),
        ({"grid": GRID**3}, "uneven"),
        ({"grid": GRID[::-1]}, "increasing"),
        ({"times": [2, 1]}, "must not decrease"),
        ({"times": [1e12]}, "time steps"),
        ({"char_p": lambda xi: 2 + xi}, "no characteristic function"),
        ({"char_q": lambda xi: np.where(xi == 0, np.nan, xi)}, "char_q is not finite"),
        ({"char_p": np.ones((5, 2))}, "mismatched widths"),
        ({"alpha": -1}, "alpha"),
    ],
)
def test_bad_input_names_its_fault(change, message):
    with pytest.raises(ValueError, match=message):
        meanfield.solve(
            **{"char_p": P, "char_q": Q, "grid": GRID, "density": START, "times": [1]} | change
        )


def test_the_bound_term_by_term():
    # By hand, for L = 1 and ρ = 0.01: ln(2⁸·100·4/ρ) = 16.1418 and ln(4/ρ) = 5.99146.
    options = {
        "dimension": 2,
        "diameter": 2,
        "lipschitz": 1,
        "radius": 1,
        "alpha": 4,
        "confidence": 0.97,
    }
    few, many = (meanfield.consistency_bound(n, 100, **options) for n in (100, 10**4))
    assert few.particles == pytest.approx(0.80354, rel=1e-4)
    assert few.rows == pytest.approx(2 * 1.8432 * 6.10257, rel=1e-4)
    assert many.rows == pytest.approx(2 * 21.0572e-4 * 2.44775, rel=1e-4)
    assert many.total == pytest.approx(0.80354 + 0.010309 + 2, rel=1e-4)
    assert (few.vacuous, many.vacuous) == (True, False)
