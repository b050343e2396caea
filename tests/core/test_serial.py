import numpy as np
import pytest
from scipy.signal import lfilter

from fourierswarm.stats.serial import autocorrelation_time, find_dependence


def series(rng, n, memory):
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.standard_normal((n, 1)), axis=0)


@pytest.mark.parametrize("memory", [0.5, 0.9, 0.98])
def test_the_autocorrelation_time_is_near_that_of_an_ar_process(rng, memory):
    found = np.median([autocorrelation_time([series(rng, 10_000, memory)]) for _ in range(9)])
    assert 0.9 < found / ((1 + memory) / (1 - memory)) < 2  # as a maximum, it errs long


def test_independent_rows_are_rarely_suspected(rng):
    def draw():
        return np.c_[rng.normal(size=500), rng.random((500, 3)) < 0.01, rng.lognormal(size=500)]

    assert sum(find_dependence(draw()) is not None for _ in range(200)) <= 1


def test_a_slow_drift_shows_under_noise_and_under_a_cycle(rng):
    noise, drift = rng.standard_normal((6000, 2)), 0.25 * series(rng, 6000, 0.99)
    found = find_dependence(noise + drift * [0, 1])
    assert (found.column, found.length > 1) == (1, True)
    alternating = 3.0 * (np.arange(6000) % 2)[:, None]
    assert autocorrelation_time([alternating + 4 * drift]) > 100
