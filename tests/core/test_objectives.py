import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from sklearn.linear_model import RidgeCV

from fourierswarm.core import flow, shared
from fourierswarm.core.backends import fused
from fourierswarm.core.objectives import objective_named
from fourierswarm.core.targets import class_targets, real_targets
from tests.core.test_kernel import gram, three_term_mmd2


def value_and_gradient(frequencies, x, targets, objective):
    return flow.gradients(frequencies, flow.Minibatch(x, targets, 0), objective)[:2]


def value(name, frequencies, x, targets, alpha=1.0):
    return value_and_gradient(frequencies, x, targets, objective_named(name, alpha))[0]


@pytest.fixture
def problem(rng):
    return rng.standard_normal((6, 2)), rng.standard_normal((20, 2))


def test_the_alignment_of_unequal_sides_is_the_unbiased_mmd(problem):
    frequencies, x = problem
    expected = three_term_mmd2(frequencies, x[:3], x[3:])
    assert value("alignment", frequencies, x, class_targets([3, 17])) == pytest.approx(expected)


@pytest.mark.parametrize("alpha", [0.3, 1, 50])
@pytest.mark.parametrize("n_particles", [3, 40])  # ZᵀZ is the smaller for one, ZZᵀ for the other
def test_each_objective_matches_its_sum_over_pairs(rng, alpha, n_particles):
    frequencies, x, y = (
        rng.standard_normal(shape) for shape in [(n_particles, 2), (20, 2), (20, 3)]
    )
    kernel, agreement, pairs = gram(frequencies, x, x), y @ y.T, ~np.eye(20, dtype=bool)
    centred = (np.eye(20) - 1 / 20) @ kernel @ (np.eye(20) - 1 / 20)
    norm = np.sqrt(np.mean(agreement[pairs] ** 2) * np.mean(centred**2))
    expected = {
        "alignment": 4 * np.mean((agreement * kernel)[pairs]),
        "risk": 4 / alpha * np.mean((alpha * agreement - kernel)[pairs] ** 2),
        "centered": np.mean((agreement * centred)[pairs]) / norm,
    }
    for name, number in expected.items():
        assert value(name, frequencies, x, real_targets(y), alpha) == pytest.approx(number)


@pytest.mark.parametrize("counts", [[40, 1000], [30, 300, 700]])
def test_the_risk_counts_every_class_the_same(rng, counts):
    # Each class sits at one point, so the population's risk is a sum over pairs of classes.
    n = len(counts)
    frequencies, points = rng.standard_normal((5, 2)), rng.standard_normal((n, 2))
    agreement = (n * np.eye(n) - 1) / (n - 1)
    expected = 4 * np.mean((agreement - gram(frequencies, points, points)) ** 2)
    x = np.repeat(points, counts, axis=0)
    assert value("risk", frequencies, x, class_targets(counts)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
@pytest.mark.parametrize("name", ["alignment", "risk", "centered", "ridge"])
@pytest.mark.parametrize("counts", [[10, 10], [3, 17], [4, 6, 10], None])
def test_gradients_match_finite_differences(rng, problem, wrap, name, counts):
    frequencies, x = problem
    targets = class_targets(counts) if counts else real_targets(rng.standard_normal((20, 2)))
    _, gradient = value_and_gradient(wrap(frequencies), wrap(x), targets, objective_named(name, 2))
    expected = approx_fprime(
        frequencies.ravel(), lambda f: value(name, f.reshape(6, 2), x, targets, 2)
    )
    np.testing.assert_allclose(np.asarray(gradient).ravel(), expected, atol=2e-6)


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
@pytest.mark.parametrize("name", ["alignment", "risk"])
def test_examples_with_positions_match_the_sum_over_pairs_and_its_gradient(rng, wrap, name):
    frequencies, x, y = (rng.standard_normal(shape) for shape in [(6, 2), (8, 3, 2), (8, 1)])

    def by_hand(flat):
        kernel = np.array([[gram(flat.reshape(6, 2), a, b).mean() for a in x] for b in x])
        terms = 4 * y * y.T * kernel if name == "alignment" else 2 * (2 * y * y.T - kernel) ** 2
        return terms[~np.eye(8, dtype=bool)].mean()

    found, gradient = value_and_gradient(
        wrap(frequencies), wrap(x), real_targets(y), objective_named(name, 2)
    )
    assert found == pytest.approx(by_hand(frequencies))
    expected = approx_fprime(frequencies.ravel(), by_hand)
    np.testing.assert_allclose(np.asarray(gradient).ravel(), expected, atol=2e-6)


def test_a_step_leaves_its_input_alone(problem):
    frequencies, x = problem
    state = flow.init(frequencies.copy())
    moved, _ = flow.step(
        state, flow.Minibatch(x, class_targets([10, 10]), 0.1), objective_named("risk")
    )
    np.testing.assert_array_equal(state.frequencies, frequencies)
    assert not state.velocity.any()
    np.testing.assert_allclose(np.linalg.norm(moved.frequencies - frequencies, axis=1), 0.1)


def test_the_ridge_objective_is_scikit_learns_leave_one_out_error(rng, problem):
    (frequencies, x), y = problem, rng.standard_normal((20, 2))
    oracle = RidgeCV([0.3], store_cv_results=True).fit(fused.features(x, frequencies), y)
    expected = oracle.cv_results_.sum() / 20
    assert value("ridge", frequencies, x, real_targets(y), 0.3) == pytest.approx(expected)


@pytest.mark.parametrize("part", ["groups", "mixing", "scales", "gain"])
def test_each_shared_part_follows_its_own_gradient(rng, problem, part):
    (particles, x), targets = problem, real_targets(rng.standard_normal((20, 1)))
    particles[0, 1] = 0  # on an axis
    objective, state = objective_named("ridge"), shared.init([particles], 2.0)
    warm_up = flow.Minibatch(x, targets, 3.0)  # moves it away from the identity metric
    state = shared.step(state, warm_up, objective)[0]
    before = state.groups[0] if part == "groups" else getattr(state, part)

    def with_part(flat):
        new = flow.init(flat.reshape(before.frequencies.shape) * (before.frequencies != 0))
        changed = state._replace(**{part: (new,) if part == "groups" else new})
        return shared.step(changed, flow.Minibatch(x, targets, 1.0), objective)

    after = getattr(with_part(before.frequencies)[0], part)
    velocity = (after[0] if part == "groups" else after).velocity
    expected = approx_fprime(before.frequencies.ravel(), lambda flat: with_part(flat)[1], 1e-7)
    np.testing.assert_allclose(velocity.ravel() / (1 - flow._MOMENTUM), expected, atol=1e-5)
