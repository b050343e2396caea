import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import fourierswarm as fs


def gram(frequencies, x, y):
    return np.cos((x[:, None] - y) @ frequencies.T).mean(axis=-1)


def three_term_mmd2(frequencies, x, y):
    def within(side):
        return gram(frequencies, side, side)[~np.eye(len(side), dtype=bool)].mean()

    return within(x) + within(y) - 2 * gram(frequencies, x, y).mean()


@pytest.mark.parametrize(
    ("base", "options", "exact"),
    [
        ("gaussian", {}, lambda x: rbf_kernel(x, gamma=1 / 8)),
        ("laplacian", {}, lambda x: laplacian_kernel(x, gamma=1 / 2)),
        ("matern", {}, Matern(2, nu=1.5)),
        ("matern", {"smoothness": 0.5}, Matern(2, nu=0.5)),
        ("uniform", {}, lambda x: np.sinc((x[:, None] - x) / (2 * np.pi)).prod(axis=-1)),
    ],
)
def test_bases_converge_to_their_closed_forms(rng, base, options, exact):
    x = rng.standard_normal((20, 3)) * [1, 2, 0.5]
    for n in (400, 40_000):
        kernel = fs.random_kernel(x, n, base=base, bandwidth=2.0, random_state=0, **options)
        assert np.abs(kernel(x) - exact(x)).max() < 3.5 / n**0.5


def test_the_default_base_spans_the_scales_of_the_data(rng):
    x = rng.integers(2, size=(500, 1)) * 100 + rng.standard_normal((500, 1))
    sizes = np.abs(fs.random_kernel(x, 1000, random_state=0).frequencies)
    assert np.mean(sizes < 0.05) > 0.2  # sees the gap between the clusters
    assert np.mean(sizes > 0.5) > 0.1  # and inside them


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_every_method_matches_the_definition(rng, wrap, offset):
    frequencies = rng.standard_normal((37, 4))
    x, y = rng.standard_normal((30, 4)) + offset, rng.standard_normal((11, 4)) + 0.5 + offset
    kernel = fs.ParticleKernel(frequencies)
    features = np.hstack([np.cos(x @ frequencies.T), np.sin(x @ frequencies.T)]) / 37**0.5
    assert type(kernel.features(wrap(x))) is type(wrap(x))
    np.testing.assert_allclose(kernel.features(wrap(x)), features, atol=1e-7)
    np.testing.assert_allclose(kernel.embed(wrap(x)), features.mean(axis=0), atol=2e-7)
    np.testing.assert_allclose(kernel(wrap(x), wrap(y)), gram(frequencies, x, y), atol=1e-12)
    assert float(kernel.mmd2(wrap(x), y)) == pytest.approx(
        three_term_mmd2(frequencies, x, y), abs=1e-6
    )


def test_gradients_flow_through_tensors(rng):
    shapes = [(5, 2), (4, 2), (3, 2)]
    inputs = [torch.tensor(rng.standard_normal(shape), requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda f, x, y: fs.ParticleKernel(f).mmd2(x, y), inputs)


@given(st.integers(0, 2**32), st.integers(1, 150), st.integers(1, 6), st.floats(-1e9, 1e9))
def test_a_gram_matrix_is_a_correlation_matrix_that_ignores_shifts(seed, n, width, shift):
    rng = np.random.default_rng(seed)
    kernel, x = fs.ParticleKernel(rng.standard_normal((9, width))), rng.standard_normal((n, width))
    matrix = kernel(x)
    np.testing.assert_allclose(np.diag(matrix), 1, atol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() > -1e-10
    np.testing.assert_allclose(kernel(x + shift), matrix, atol=1e-5)


def test_mmd2_is_unbiased_for_unequal_sides(rng):
    kernel = fs.ParticleKernel(rng.standard_normal((32, 2)))
    values = [
        kernel.mmd2(rng.standard_normal((4, 2)), rng.standard_normal((90, 2))) for _ in range(600)
    ]
    assert abs(np.mean(values)) < 3 * np.std(values) / 600**0.5 < 0.02


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_embed_takes_no_more_memory_for_more_rows(dtype):
    kernel = fs.ParticleKernel(np.ones((8, 20)))
    x = np.ones((20, 500_000), dtype).T
    kernel.embed(x[:10])
    tracemalloc.start()
    kernel.embed(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.size / 2  # less than even a mask of the input


@pytest.mark.parametrize("wrap", [np.array, torch.tensor])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0.0, 1.0], [np.nan, 1.0]], "NaN, first at row 1, column 0"),
        ([[0.0, -np.inf], [0.0, 1.0]], "infinity, first at row 0, column 1"),
        (np.empty((0, 2)), "no rows"),
        (np.ones((3, 5)), "has 5 columns, expected 2"),
        (np.ones((3, 2, 2)), "must have shape"),
        (np.ones((3, 2), complex), "real numbers"),
    ],
)
def test_bad_rows_name_their_fault(wrap, rows, message):
    kernel = fs.ParticleKernel(np.ones((3, 2)))
    for call in (kernel, kernel.features, kernel.embed, lambda y: kernel.mmd2(np.eye(2), y)):
        with pytest.raises(ValueError, match=message):
            call(wrap(rows))


def test_one_row_has_no_unbiased_mmd():
    with pytest.raises(ValueError, match="at least 2 rows"):
        fs.ParticleKernel([1.0]).mmd2([1.0], [1.0, 2.0])
