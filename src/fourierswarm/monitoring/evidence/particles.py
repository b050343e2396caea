"""Particles that learn online: they move on past batches, and are judged on the next.

They climb the MMD between the latest rows and one part of the reference, and give witness
functions. A witness is fixed before the batch that it scores, and its values are ranked among
another part of the reference. So if nothing has changed its scores are standard normal, whatever
it has learned.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from fourierswarm.core import engine, flow
from fourierswarm.core.backends import fused
from fourierswarm.core.ball import Ball
from fourierswarm.core.bases import sample_rows
from fourierswarm.core.objectives import objective_named
from fourierswarm.core.renewal import Renewal
from fourierswarm.core.targets import class_targets
from fourierswarm.detect.families.base import Projection
from fourierswarm.records import record

SPANS = (256, 768, 2048)  # the latest rows whose mean gives a linear witness
N_WITNESSES = len(SPANS) + 3  # then the narrowest and the widest direction, and the cloud
_FREQUENCY = 1.6  # the cloud's greatest root mean square; higher ones would mostly fit noise
_MAX_STEPS = 4  # for one batch


@record("whitening")
@dataclass(frozen=True)
class Whitening:
    """Decorrelates rows, so that a change shows equally in every direction."""

    projection: Projection

    @classmethod
    def fit(cls, x: np.ndarray, rng: np.random.Generator) -> "Whitening":
        max_directions = 512
        centre, count = x.mean(axis=0), min(*x.shape, max_directions)
        seed = rng.integers(2**32)
        _, sizes, axes = randomized_svd(x - centre, count, n_iter=0, random_state=seed)
        # Added to the variances that whitening divides by; a column's own is about 1.
        ridge = 0.01 + (x.shape[1] / len(x)) ** 2  # more where the covariance is noisy
        spreads = np.sqrt(sizes**2 / len(x) + ridge)
        return cls(Projection(centre, (axes.T / spreads).astype(np.float32)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        white = self.projection(x)
        lengths = np.sqrt(np.mean(white**2, axis=1, keepdims=True))
        # Of a whitened row, over the usual: a longer one would steer the particles.
        max_length = 3.0
        return white * (max_length / np.maximum(lengths, max_length))


@dataclass(frozen=True)
class WhitenedRows:
    """Whitened `rows`, with their mean and their covariance."""

    rows: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "WhitenedRows":
        centred = rows - (mean := rows.mean(axis=0))
        return cls(rows, mean, centred.T @ centred / len(rows))


@record("swarm")
@dataclass(frozen=True)
class Swarm:
    """The particles, and the witnesses that they give. All rows here are whitened.

    Attributes
    ----------
    readout : array of shape (2N,)
        The weights of the particles' features in their witness.
    shifts : array of shape (d, len(SPANS))
    stretches : array of shape (d, 2)
        The directions in which the mean has moved, and those in which the variance has fallen and
        risen most. To first and second order they are the best particles of low frequency, which
        in many dimensions the gradient would be slow to find.
    latest : array of shape (n, d)
    n_unused : int
        The rows that have come since the last step.
    """

    state: flow.FlowState
    readout: np.ndarray
    shifts: np.ndarray
    stretches: np.ndarray
    latest: np.ndarray
    n_unused: int = 0

    @classmethod
    def start(cls, width: int, rng: np.random.Generator) -> "Swarm":
        """With nothing learned, every witness is zero."""
        particles = 64
        frequencies = _draw(particles, width, rng)
        state = flow.init(frequencies, Ball(np.zeros_like(frequencies), _FREQUENCY))
        shifts = np.zeros((width, len(SPANS)), np.float32)
        readout = np.zeros(2 * particles, np.float32)
        return cls(
            state,
            readout,
            shifts,
            np.zeros((width, 2), np.float32),
            np.empty((0, width), np.float32),
        )

    def witnesses(self, x: np.ndarray) -> np.ndarray:
        """Of shape (n, N_WITNESSES), and larger where the stream has been the denser."""
        narrowest, widest = np.abs(x @ self.stretches).T
        cloud = fused.features(x, self.state.frequencies) @ self.readout
        return np.c_[x @ self.shifts, -narrowest, widest, cloud]

    def learn(self, x: np.ndarray, reference: WhitenedRows, rng: np.random.Generator) -> "Swarm":
        """The swarm after it has seen the rows `x`."""
        latest = np.vstack([self.latest, x])[-max(SPANS) :]
        rows_per_step = 32  # new rows that earn a step
        n_steps, n_unused = divmod(self.n_unused + len(x), rows_per_step)
        if n_steps == 0:
            return replace(self, latest=latest, n_unused=n_unused)

        centre, usual = reference.mean, reference.rows
        shifts = np.transpose([latest[-span:].mean(axis=0) - centre for span in SPANS]).copy()
        memory_rows = 1024  # the latest, from which the particles learn
        stream = latest[-memory_rows:]
        stream = stream - (stream.mean(axis=0) - centre)  # or the cloud would follow the shift
        stretches = _stretches(stream, reference)
        batches = (_minibatch(stream, usual, rng) for _ in range(min(n_steps, _MAX_STEPS)))
        state = _renewed(self.state, n_steps, rng)
        *_, (state, _) = engine.run(flow.step, state, batches, objective_named("alignment"))
        readout = fused.embed(stream, state.frequencies) - fused.embed(usual, state.frequencies)
        readout *= np.tile(np.sum(readout.reshape(2, -1) ** 2, axis=0), 2)  # the best count most
        return Swarm(state, readout.astype(np.float32), shifts, stretches, latest, n_unused)


def normal_scores(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The normal scores of the ranks of `values` among the `reference`, column by column."""
    resolution = 512  # steps, on either side of zero, in which a witness is ranked
    # Equal rows must tie, although a product's rounding depends on the rows around them.
    unit = np.abs(reference).max(axis=0) / resolution + 1e-30
    rounded = [
        np.clip(x / unit, -resolution - 1, resolution + 1).round() for x in (values, reference)
    ]
    new, usual = (x.astype(int) + resolution + 1 for x in rounded)
    scores = np.empty(values.shape)
    for k in range(values.shape[1]):
        counts = np.bincount(usual[:, k], minlength=2 * resolution + 3)
        table = ndtri((counts.cumsum() - counts / 2 + 0.5) / (len(reference) + 1))
        scores[:, k] = table[new[:, k]] - counts @ table / len(reference)  # ties move the mean
    return scores


def _stretches(stream: np.ndarray, reference: WhitenedRows) -> np.ndarray:
    """The directions with the least and the greatest ratio of the two variances."""
    ratio_ridge = 0.02  # so that a direction in which hardly any row varies has a ratio near 1
    ridge = ratio_ridge * np.eye(stream.shape[1], dtype=np.float32)
    _, vectors = eigh(WhitenedRows.of(stream).covariance + ridge, reference.covariance + ridge)
    return np.ascontiguousarray(vectors[:, [0, -1]])


def _draw(count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((count, width)) * _FREQUENCY / math.sqrt(width)


def _renewed(state: flow.FlowState, n_steps: int, rng: np.random.Generator) -> flow.FlowState:
    """Fresh particles replace a few. The ball stays centred on zero."""
    width = state.frequencies.shape[1]
    renewal_chance = 0.02
    renewal = Renewal(renewal_chance, lambda places, rng: _draw(len(places), width, rng), rng)
    return renewal.apply(state, min(n_steps, _MAX_STEPS))._replace(ball=state.ball)


def _minibatch(
    stream: np.ndarray, reference: np.ndarray, rng: np.random.Generator
) -> flow.Minibatch:
    step_rows = 512  # on each side
    sides = [x[sample_rows(len(x), step_rows, rng)] for x in (stream, reference)]
    step_size = 0.6
    return flow.Minibatch(np.vstack(sides), class_targets(list(map(len, sides))), step_size)
