"""Whether a target has a trend in time, and how fast its level wanders.

The means of successive stretches are taken as a random walk plus noise: the local level model. The
noise may remember the stretch before. The cosine transform makes both parts independent across
frequencies, so the likelihood is a plain sum.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from fourierswarm.stats.bins import bins


class LocalLevel(NamedTuple):
    """For each output: whether it has a trend, and the variance that the walk gains in a range."""

    has_trend: np.ndarray
    variance: np.ndarray


def fit_local_level(times: np.ndarray, y: np.ndarray) -> LocalLevel | None:
    """For outputs `y` of shape (n, k). None if there are too few distinct `times` to tell."""
    _, stretch, counts = np.unique(bins(times, 32), return_inverse=True, return_counts=True)
    if len(counts) < 8:
        return None
    means = np.transpose([np.bincount(stretch, each) / counts for each in (times, *y.T)])
    waves = dct(means[means[:, 0].argsort()], norm="ortho", axis=0)[1:]
    line, waves = waves[:, :1], waves[:, 1:]
    cosines = np.cos(np.pi * np.arange(1, len(counts)) / len(counts))
    # A step's variance over the noise's, and the noise's memory.
    grid = np.meshgrid(np.r_[0, np.logspace(-3, 3, 19)], [0, 0.25, 0.5])
    ratios, memories = (each.reshape(-1, 1) for each in grid)
    variances = 1 / (1 - 2 * memories * cosines + memories**2) + ratios / (2 - 2 * cosines)
    ratios, variances = ratios[:, 0], variances[..., None]

    def profile(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least deviance, and a step's variance; which is 0 unless the walk is significant."""
        noise = np.mean(residuals**2 / variances, axis=1) + 1e-30
        deviances = len(waves) * np.log(noise) + np.log(variances).sum(axis=1)
        best = deviances.argmin(axis=0)
        steps = ratios[best] * noise[best, np.arange(len(best))]
        least = deviances.min(axis=0)
        return least, steps * (deviances[ratios == 0].min(axis=0) - least > 1)

    weights = line / variances
    slopes = np.sum(weights * waves, axis=1) / np.sum(weights * line, axis=1)
    level, level_steps = profile(waves)
    sloped, sloped_steps = profile(waves - slopes[:, None] * line)
    has_trend = level - sloped > 8  # a random walk seldom gains so much from a line
    return LocalLevel(has_trend, len(counts) * np.where(has_trend, sloped_steps, level_steps))
