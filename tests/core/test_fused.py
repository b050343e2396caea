import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from fourierswarm.core.backends import array_api, fused
from fourierswarm.core.ball import Ball


@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([1, 63, 64, 65, 2048, 4500]),
    n_particles=st.integers(1, 40),
    width=st.integers(1, 7),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_the_loops_match_the_formulas_at_any_shape(seed, n, n_particles, width, dtype):
    rng = np.random.default_rng(seed)
    x, frequencies = (
        rng.standard_normal((n, width)).astype(dtype),
        rng.standard_normal((n_particles, width)),
    )
    exact, z = array_api.features(x.astype(float), frequencies), fused.features(x, frequencies)
    tolerance = 1e-5 if dtype == np.float32 else 1e-12
    gradient = rng.standard_normal(z.shape) / n**0.5
    assert z.dtype == dtype
    np.testing.assert_allclose(z, exact, atol=tolerance)
    np.testing.assert_allclose(fused.embed(x, frequencies), exact.mean(axis=0), atol=3e-6)
    np.testing.assert_allclose(
        fused.pull_back(x, z, gradient), array_api.pull_back(x, exact, gradient), atol=tolerance
    )
    blocks, weights = rng.integers(3, size=n), rng.standard_normal(n)
    summing = (blocks == np.arange(blocks.max() + 1)[:, None]) * weights
    _, sums = fused.block_sums(x, [2 * frequencies[:1], frequencies], blocks, weights)
    error = np.abs(sums - summing @ exact * n_particles**0.5)
    assert (error <= 0.015 * np.abs(summing).sum(axis=1, keepdims=True)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("offset", "spread", "size"),
    [(1e8, 10, 0.1), (0, 1e3, 1), (0, 1e8, 1), (0, 1, 1e8), (0, 1e30, 1e-30), (0, 1e-30, 1e30)],
)
def test_far_data_and_large_arguments(rng, dtype, offset, spread, size):
    x = (offset + spread * rng.standard_normal((300, 3))).astype(dtype)
    frequencies = size * rng.standard_normal((16, 3))
    exact = array_api.features(x.astype(float), frequencies)
    np.testing.assert_allclose(fused.features(x, frequencies), exact, atol=2e-6)
    np.testing.assert_allclose(fused.embed(x, frequencies), exact.mean(axis=0), atol=1e-6)


def test_rows_beyond_the_cap_on_pieces_are_each_counted_once(rng):
    x, frequencies = np.sort(rng.standard_normal((140_001, 1)), axis=0), rng.standard_normal((4, 1))
    np.testing.assert_allclose(
        fused.embed(x, frequencies), array_api.embed(x, frequencies), atol=1e-6
    )


def test_the_loops_do_not_hide_nan():
    assert np.isnan(fused.embed(np.array([[np.nan], [1.0]]), np.ones((20, 1)))).all()


@pytest.mark.parametrize("radius", [None, 0.01])
@pytest.mark.parametrize(
    ("step_size", "size", "alpha"), [(1, 1, 1.0), (1, 1, np.inf), (1e-6, 1, 2.0), (1, 1e7, 1.0)]
)
def test_pair_steps_match_the_formula(rng, radius, step_size, size, alpha):
    start = size * rng.standard_normal((50, 3))
    ball = radius and Ball(start, radius, np.array([1, 2, 3.0]))
    pairs = rng.standard_normal((40, 3)), rng.choice([-1.0, 1.0], 40)
    end, similarities = fused.pair_steps(start, *pairs, step_size, alpha, ball)
    exact_end, exact_similarities = array_api.pair_steps(start, *pairs, step_size, alpha, ball)
    assert np.abs(end - exact_end).max() < 1e-5 * np.abs(exact_end - start).max()
    np.testing.assert_allclose(similarities, exact_similarities, atol=1e-6)


SEEDED_RUN = """
import hashlib, numpy as np, fourierswarm as fs
x = np.random.default_rng(0).standard_normal((9000, 12))
batches = fs.learn_kernel(x, x[:, 0] > 0, 64, n_steps=3, batch_size=5000, random_state=0)
pairs = fs.learn_kernel(x, x[:, 0] > 0, 1000, method="pair", n_steps=50, random_state=0)
arrays = [batches.frequencies, pairs.frequencies, pairs.embed(x), batches.features(x)]
print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())
"""


def test_a_seed_gives_the_same_bits_at_any_thread_count():
    def digest(threads):
        names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
        environment = os.environ | dict.fromkeys(names, threads)
        return subprocess.check_output([sys.executable, "-c", SEEDED_RUN], env=environment)

    assert digest("1") == digest("4")


def test_the_blas_limit_is_given_back(rng):
    before = threadpool_info()
    fused.embed(rng.standard_normal((5000, 2)), np.ones((3, 2)))
    assert threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_threads_work_after_a_fork(rng):
    arguments = rng.standard_normal((5000, 2)), np.ones((3, 2))
    expected = fused.embed(*arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fused.embed, arguments).get(60), expected)
