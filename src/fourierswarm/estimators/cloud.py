"""Draws the particles, moves them with early stopping, and sets their overall scale."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fourierswarm.core import bases, engine, flow, shared
from fourierswarm.core.backends import fused
from fourierswarm.core.objectives import Objective
from fourierswarm.core.scaling import two_valued
from fourierswarm.core.targets import real_targets
from fourierswarm.core.threads import serial_blas
from fourierswarm.estimators.readouts import readout
from fourierswarm.estimators.rows.split import Split

_GROUP = 256  # particles that move in one step
NOISY_ERROR = 0.15  # as a share of the outputs' variance
_CHECK_ROWS = 1024  # that a check's readout is fitted on
SCALING_ROWS = 12_000  # bounds the cost of choosing the scale


class Cloud(NamedTuple):
    """Frequencies (N, d), each step's objective, and their readout's likely penalty and error."""

    frequencies: np.ndarray
    penalty: float
    history: list[float]
    error: float = math.inf


def draw(x: np.ndarray, n_particles: int, base: str, rng: np.random.Generator) -> np.ndarray:
    """Particles from the `base`, and a share on single axes, over several octaves."""
    particles = bases.fit(base, x, rng).start(n_particles, x.shape[1], rng)
    odds = np.where(two_valued(x[:2000]), 0.1, 1.0)  # one frequency says all of an indicator
    axis_share = 0.25  # of the particles: on one column each, they model its own effect in detail
    count = int(axis_share * n_particles)
    places = rng.choice(n_particles, count, replace=False)
    axes = rng.choice(len(odds), count, p=odds / odds.sum())
    particles[places] = 0
    axis_octaves = (-1.5, 3.5)  # their frequencies run from a trend to about a tenth of a deviation
    particles[places, axes] = rng.standard_normal(count) * 2 ** rng.uniform(*axis_octaves, count)
    return particles


def move(
    particles: np.ndarray,
    split: Split,
    objective: Objective,
    n_steps: int,
    batch_size: int,
    early_stopping: bool,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Cloud:
    """Follow the objective on the learning rows."""
    rows, history = split.learning, []
    groups = np.array_split(particles, max(len(particles) // _GROUP, 1))
    first_gain = 3.0  # a penalty of about a tenth
    state = shared.init(groups, first_gain)
    stopping = _EarlyStopping(split, state) if early_stopping and split.n_held >= 10 else None
    values = rows.y - np.average(rows.y, axis=0, weights=rows.weights)
    values /= math.sqrt(np.average(np.sum(values**2, axis=1), weights=rows.weights)) or 1.0
    rows_per_column = 60  # with fewer, the particles and their map would overfit
    freedom = min(len(values) / (rows_per_column * rows.x.shape[1]), 1.0) ** 2
    # A noisy target has no fine detail that only a large batch could show, so the middle steps take
    # small ones, at a quarter of the cost.
    small_batch = 256
    batch_size = min(batch_size, max(len(values) // 2, small_batch))  # a step's cost is cubic in it

    def minibatch(done: int) -> flow.Minibatch:
        is_midway = 0.2 <= done / n_steps < 0.8
        # With an error near 1 the particles are still searching, which needs large batches.
        is_noisy = stopping is not None and NOISY_ERROR < stopping.relative_error < 0.9
        size = min(batch_size, small_batch) if is_midway and is_noisy else batch_size
        batch = _weighted_choice(rows.weights, size, rng)
        step_size = flow.cosine_decay(done / n_steps)
        return flow.Minibatch(rows.x[batch], real_targets(values[batch]), step_size)

    batches = map(minibatch, range(n_steps if len(values) > 3 else 0))
    records = engine.run(partial(shared.step, freedom=freedom), state, batches, objective)
    check_every = 10  # steps; a check costs as much as a few of them
    with serial_blas():
        for done, (state, value) in enumerate(records):
            history.append(value)
            report((done + 1) / n_steps)
            is_due = (done + 1) % check_every == 0 or done + 1 == n_steps
            if stopping and is_due and stopping.should_stop(state):
                break
    state = stopping.accepted if stopping else state
    return Cloud(state.frequencies(), _penalty(state), history)


def rescale(cloud: Cloud, split: Split) -> Cloud:
    """Sharpen or widen the kernel: a whole table supports finer detail than a batch does."""
    sample, found = split.tuning.take(slice(SCALING_ROWS)), dict[int, Cloud]()
    validation = split.validation.take(slice(_CHECK_ROWS))
    apart = shared.on_axis(cloud.frequencies) & (cloud.frequencies.shape[1] > 1)

    def error(octave: int) -> float:
        frequencies = cloud.frequencies * np.where(apart, 1, 2.0**octave)
        half = frequencies[:: 1 + (len(frequencies) >= 2 * _GROUP)]  # at an eighth of the cost
        features = partial(fused.features, frequencies=half)
        guess = found[octave - np.sign(octave)] if octave else cloud
        tuned = readout.fit(features, sample, validation, guess.penalty)
        found[octave] = Cloud(frequencies, tuned.ridge.penalty, cloud.history, tuned.error)
        return tuned.error

    return found[readout.line_search(error, most=4)]


class _EarlyStopping:
    """Accepts a state unless it predicts the held-out rows clearly worse than the best one did."""

    def __init__(self, split: Split, state: shared.SharedState) -> None:
        self.sample = split.tuning.take(slice(min(split.n_held, _CHECK_ROWS // 2) + _CHECK_ROWS))
        self.held = split.held.take(slice(_CHECK_ROWS // 2))
        self.is_independent = split.is_independent
        self.accepted, self.best, self.refusals = state, self._losses(state, 0), 0

    @property
    def relative_error(self) -> float:
        return self.best.mean() / (self.held.y.var(axis=0).sum() or 1.0)

    def should_stop(self, state: shared.SharedState) -> bool:
        losses = self._losses(state, sum(group.n_steps for group in state.groups))
        excess = losses - self.best
        if excess.mean() > excess.std() / math.sqrt(len(excess)):
            self.refusals += 1
        else:
            self.accepted, self.refusals = state, 0
            self.best = min(self.best, losses, key=np.sum)
        patience = 4  # checks in a row that must be clearly worse
        dependent_patience = 12  # later rows and new groups often get worse before they get better
        return self.refusals >= (patience if self.is_independent else dependent_patience)

    def _losses(self, state: shared.SharedState, n_steps: int) -> np.ndarray:
        first = -n_steps % len(state.groups)  # always the same group, or its luck would count
        features = partial(fused.features, frequencies=state.frequencies(slice(first, first + 1)))
        # The steps tune the penalty for rows like the learning ones, and later rows need another.
        search = n_steps == 0 or not self.is_independent
        tuned = readout.fit(features, self.sample, self.held, _penalty(state), search)
        return self.held.weights * np.sum((tuned.scores - self.held.y) ** 2, axis=1)


def _penalty(state: shared.SharedState) -> float:
    return math.exp(-2 * state.gain.frequencies.item())


def _weighted_choice(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most `size` distinct rows. A twin in the batch would leak a left-out row's target."""
    keys = rng.exponential(size=len(weights)) / weights
    return np.argpartition(keys, min(size, len(keys)) - 1)[:size]
