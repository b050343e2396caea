import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fourierswarm as fs
from fourierswarm import meanfield
from fourierswarm.core.backends import array_api, fused
from fourierswarm.core.targets import ClassLabels, RealLabels, read_labels

METHODS = ["minibatch", "pair"]


def two_spreads(rng, sizes=(4000, 4000), width=2, separation=0.5):
    labels = np.repeat([1, -1], sizes)
    return rng.standard_normal((len(labels), width)) * np.sqrt(1 + separation * labels)[
        :, None
    ], labels


def test_the_pair_step_is_the_gradient_of_one_pairs_risk(rng):
    start, difference, alpha, step_size = (
        rng.standard_normal((7, 3)),
        rng.standard_normal(3),
        2.0,
        0.7,
    )
    frequencies = torch.tensor(start, requires_grad=True)
    similarity = torch.cos(frequencies @ torch.tensor(difference)).mean()
    ((alpha * -1 - similarity) ** 2 / (2 * alpha)).backward()
    end, _ = array_api.pair_steps(start, difference[None], np.array([-1.0]), step_size, alpha)
    np.testing.assert_allclose(end, start - step_size * frequencies.grad.numpy())


def population_risk(frequencies):
    return meanfield.risk(meanfield.normal(0, 1.5), meanfield.normal(0, 0.5), particles=frequencies)


@pytest.mark.parametrize("method", METHODS)
def test_the_risk_falls(rng, method):
    x, labels = two_spreads(rng)
    kernel = fs.learn_kernel(x, labels, 128, objective="risk", method=method, random_state=0)
    start = fs.random_kernel(x, 128, random_state=0)
    assert population_risk(kernel.frequencies) < population_risk(start.frequencies) - 0.3
    assert kernel.history[-5:].mean() == pytest.approx(
        population_risk(kernel.frequencies), abs=0.15
    )


def test_the_risk_rises_under_the_sign_that_the_paper_prints(rng):
    x, labels = two_spreads(rng)
    first, second = rng.integers(len(x), size=(2, 2000))
    start, pairs = (
        rng.standard_normal((128, 2)),
        (x[first] - x[second], labels[first] * labels[second]),
    )
    corrected, printed = (fused.pair_steps(start, *pairs, sign, 1.0)[0] for sign in (1, -1))
    assert population_risk(corrected) < population_risk(start) < population_risk(printed)


@pytest.mark.parametrize(
    "options", [{"objective": "alignment"}, {"objective": "risk", "alpha": 1e6}]
)
@pytest.mark.parametrize(("width", "separation"), [(1, 0.5), (2, 0.9), (10, 0.5)])
def test_the_particles_reach_the_sphere(rng, options, width, separation):
    x, labels = two_spreads(rng, width=width, separation=separation)
    kernel = fs.learn_kernel(x, labels, random_state=0, **options)
    sphere = np.sqrt(np.log((1 + separation) / (1 - separation)) / separation)
    assert np.median(np.linalg.norm(kernel.frequencies, axis=1)) == pytest.approx(sphere, rel=0.07)


@given(st.sampled_from(METHODS), st.floats(0, 0.02), st.floats(0.1, 10), st.integers(0, 100))
def test_the_ball_holds_at_every_step_and_binds(method, radius, unit, seed):
    x, labels = two_spreads(np.random.default_rng(seed), sizes=(50, 50))
    x *= [1, unit]
    start, distances = fs.random_kernel(x, 8, random_state=seed).frequencies, []

    def measure(_, kernel):
        distances.append(np.sqrt(np.sum((kernel.frequencies - start) ** 2) / 8))

    fs.learn_kernel(
        x, labels, 8, method=method, n_steps=20, radius=radius, callback=measure, random_state=seed
    )
    assert 0.5 * radius - 1e-12 <= max(distances) <= radius + 1e-12


@pytest.mark.parametrize("objective", ["alignment", "risk", "centered"])
def test_unequal_sides_with_no_difference_show_none(rng, objective):
    x, labels = two_spreads(rng, sizes=(200, 5000), separation=0)
    kernel = fs.learn_kernel(x, labels, 64, objective=objective, random_state=0)
    assert np.median(np.linalg.norm(kernel.frequencies, axis=1)) > 0.5  # no collapse to zero
    assert (
        abs(kernel.mmd2(rng.standard_normal((1000, 2)), rng.standard_normal((20_000, 2)))) < 0.004
    )


@pytest.mark.parametrize("method", METHODS)
def test_frequencies_come_in_the_units_of_the_input(rng, method):
    x, labels = two_spreads(rng, sizes=(300, 300))
    units = np.array([1e-200, 1e4])
    first, second = (
        fs.learn_kernel(rows, labels, 32, method=method, n_steps=15, random_state=0).frequencies
        for rows in (x, x * units + [0, 1e8])
    )
    np.testing.assert_allclose(second * units, first, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_tensors_take_the_same_path_as_arrays(rng, method):
    x, labels = two_spreads(rng, sizes=(100, 100))
    options = {"n_particles": 16, "method": method, "n_steps": 10, "radius": 0.1, "random_state": 0}
    learned = fs.learn_kernel(torch.tensor(x), torch.tensor(labels), **options)
    assert isinstance(learned.frequencies, torch.Tensor)
    np.testing.assert_allclose(
        learned.frequencies, fs.learn_kernel(x, labels, **options).frequencies, atol=1e-3
    )


@pytest.mark.parametrize(
    "label", [np.sign, lambda t: t, lambda t: np.digitize(t, [-0.3, 0.3]).astype(str)]
)
def test_the_particles_find_the_two_columns_that_matter(rng, label):
    x = rng.standard_normal((2000, 12))
    x[0, 3] = 1e9  # one wild value must not hide its column
    kernel = fs.learn_kernel(x, label(np.tanh(x[:, 3] * x[:, 7])), random_state=0)
    assert set(np.argsort(np.median(np.abs(kernel.frequencies), axis=0))[-2:]) == {3, 7}


def test_a_full_batch_builds_no_square_matrix(rng):
    x, labels = two_spreads(rng, sizes=(10_000, 10_000))
    fs.learn_kernel(x, labels, 8, n_steps=1)
    tracemalloc.start()
    fs.learn_kernel(x, labels, 8, n_steps=1, batch_size=len(x))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) ** 2 / 10


def test_constant_data_gives_a_finite_kernel():
    kernel = fs.learn_kernel(np.ones((10, 2)), [0] * 9 + [1], n_steps=5, random_state=0)
    assert np.isfinite(kernel.history).all()
    np.testing.assert_allclose(kernel(np.ones((2, 2))), 1)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (np.arange(100) % 3 * 1.0, ClassLabels),
        (np.arange(100) % 2 - 0.5, ClassLabels),
        (np.array(["a", "b"] * 50, object), ClassLabels),
        (np.arange(100) % 3 / 2, RealLabels),
        (np.arange(100) * 1000, RealLabels),
        (np.eye(100)[:, :2], RealLabels),
    ],
)
def test_labels_are_read_as_users_mean_them(labels, kind):
    assert isinstance(read_labels(labels, 100), kind)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [[np.nan]] * 4}, "x contains NaN"),
        ({"x": [[np.inf]] * 4}, "x contains infinity"),
        ({"x": np.empty((0, 1)), "labels": []}, "no rows"),
        ({"x": [["a"]] * 4}, "real numbers"),
        ({"labels": [1, 1, 1, 1]}, "only one class"),
        ({"labels": [0, 1]}, "one entry for each of 4 rows"),
        ({"labels": [0, 1, np.nan, 1]}, "labels contains NaN"),
        ({"labels": ["a", "b", None, "a"]}, "missing value"),
        ({"x": np.eye(50), "labels": np.arange(50).astype(str)}, "row IDs"),
        ({"base": np.ones((3, 2))}, "mismatched widths"),
        ({"base": "normal"}, "base must be one of"),
        ({"objective": "mmd"}, "objective must be one of"),
        ({"objective": "centered", "method": "pair"}, "needs method='minibatch'"),
        ({"alpha": 0}, "alpha must be"),
        ({"radius": -1}, "radius must be"),
        ({"n_particles": 0}, "n_particles must be"),
    ],
)
def test_bad_input_names_its_fault(change, message):
    with pytest.raises(ValueError, match=message):
        fs.learn_kernel(**{"x": [[0.0], [1], [2], [3]], "labels": [0, 0, 1, 1]} | change)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_device_takes_numpy_rows_and_answers_in_kind(rng, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    x = rng.standard_normal((60, 2))
    settings = {"objective": "ridge", "n_steps": 5, "random_state": 0}
    here, there = (fs.learn_kernel(x, x[:, 0], 8, device=d, **settings) for d in (None, device))
    assert isinstance(there.frequencies, np.ndarray)
    np.testing.assert_allclose(there.frequencies, here.frequencies, atol=1e-3)
    np.testing.assert_allclose(here.embed(x, device=device), here.embed(x), atol=1e-6)
    with pytest.raises(ValueError, match="cannot use the device 'abacus'"):
        here.embed(x, device="abacus")
