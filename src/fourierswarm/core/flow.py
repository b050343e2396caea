"""The flow of the particles: a state, and pure steps on a minibatch or on single pairs."""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from array_api_compat import array_namespace

from fourierswarm.core.arrays import Array, like, to_numpy
from fourierswarm.core.backends import backend_for
from fourierswarm.core.ball import Ball
from fourierswarm.core.objectives import Objective, pair_objective
from fourierswarm.core.targets import Targets
from fourierswarm.records import record

_MOMENTUM = 0.8  # Adam's β₁; below the usual 0.9, since a run is only a few hundred steps long


@record("flow_state")
class FlowState(NamedTuple):
    """The particles, with Adam's two moments, and the ball that they must stay in, if any."""

    frequencies: Array  # (N, d)
    velocity: Array  # (N, d)
    power: Array  # (N, 1)
    n_steps: int
    ball: Ball | None = None


class Minibatch(NamedTuple):
    """The examples for one step.

    `x` is (n, d), or (n, p, d) where an example has p positions: its features are then the mean
    of theirs. A caller that has the rows' `features` under the current particles can pass them.
    """

    x: Array
    targets: Targets
    step_size: float
    features: Array | None = None
    n_steps: int = 1


class Pairs(NamedTuple):
    """Pairs of rows, one for each step: ``x − x'`` of shape (n_steps, d), and ``y·y'``."""

    differences: Array
    agreements: np.ndarray
    step_size: float

    @property
    def n_steps(self) -> int:
        return len(self.agreements)


Batch = TypeVar("Batch", Minibatch, Pairs)


def init(frequencies: Array, ball: Ball | None = None) -> FlowState:
    """The state of particles at rest."""
    zeros = array_namespace(frequencies).zeros_like
    return FlowState(frequencies, zeros(frequencies), zeros(frequencies[:, :1]), 0, ball)


def gradients(
    frequencies: Array, batch: Minibatch, objective: Objective
) -> tuple[float, Array, Array]:
    """The objective on a batch, and its gradients in the frequencies and in the features."""
    xp, backend = array_namespace(batch.x), backend_for(batch.x)
    rows = batch.x.reshape(-1, batch.x.shape[-1])
    z = backend.features(rows, frequencies) if batch.features is None else batch.features
    targets = batch.targets.like(z)
    if batch.x.ndim == 2:
        value, by_feature = objective.evaluate(z, targets)
    else:
        n, p, _ = batch.x.shape
        value, by_mean = objective.evaluate(xp.mean(z.reshape(n, p, -1), axis=1), targets)
        by_feature = xp.broadcast_to(by_mean[:, None] / p, (n, p, z.shape[1])).reshape(z.shape)
    return value, backend.pull_back(rows, z, by_feature), by_feature


def step(state: FlowState, batch: Minibatch, objective: Objective) -> tuple[FlowState, float]:
    """Move each particle by at most about the step size; also give the objective before it."""
    value, gradient, _ = gradients(state.frequencies, batch, objective)
    return move(state, gradient, objective.sign * batch.step_size), value


def pair_steps(state: FlowState, batch: Pairs, objective: Objective) -> tuple[FlowState, float]:
    """Take the paper's plain SGD step for each pair; also give the objective's mean over them."""
    pairs = batch.differences, like(batch.agreements, batch.differences)
    frequencies, similarities = backend_for(batch.differences).pair_steps(
        state.frequencies, *pairs, batch.step_size, objective.alpha, state.ball
    )
    value = pair_objective(batch.agreements, to_numpy(similarities), objective.alpha)
    return state._replace(frequencies=frequencies), value


def move(state: FlowState, gradient: Array, distance: float) -> FlowState:
    """Move each row of the state about `distance` along its gradient.

    This is Adam with one second moment for each particle, not for each coordinate, so that a
    particle keeps its gradient's direction and the flow does not favour the axes.
    """
    xp = array_namespace(state.frequencies)
    n_steps = state.n_steps + 1
    velocity = _MOMENTUM * state.velocity + (1 - _MOMENTUM) * gradient
    memory = 0.99  # Adam's β₂; below the usual 0.999, since a run has few steps
    power = memory * state.power + (1 - memory) * xp.sum(gradient**2, axis=1, keepdims=True)
    tiny = 1e-30  # only prevents 0/0: the gradients of a large cloud are far below Adam's usual ε
    direction = velocity / (1 - _MOMENTUM**n_steps) / xp.sqrt(power / (1 - memory**n_steps) + tiny)
    frequencies = state.frequencies + distance * direction
    if state.ball is not None:
        frequencies = state.ball.project(frequencies)
    return FlowState(frequencies, velocity, power, n_steps, state.ball)


def cosine_decay(fraction: float) -> float:
    """The step size's share of its first value, a `fraction` of the way through a run."""
    return (1 + math.cos(math.pi * fraction)) / 2
