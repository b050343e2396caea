"""The minibatch flow of the particles: a state, and a pure step."""

import math
from typing import NamedTuple

from array_api_compat import array_namespace

from fourierswarm.core.arrays import Array
from fourierswarm.core.ball import Ball
from fourierswarm.core.objectives import Objective
from fourierswarm.core.paths import path_for
from fourierswarm.core.targets import Targets

_MOMENTUM, _MEMORY = 0.8, 0.99
_TINY = 1e-30


class FlowState(NamedTuple):
    """The particles, with running means of their gradients and squared gradient lengths."""

    frequencies: Array  # (N, d)
    velocity: Array  # (N, d)
    power: Array  # (N, 1)
    n_steps: int


def init(frequencies: Array) -> FlowState:
    """The state of particles at rest."""
    xp = array_namespace(frequencies)
    return FlowState(frequencies, xp.zeros_like(frequencies), xp.zeros_like(frequencies[:, :1]), 0)


def value_and_gradient(
    frequencies: Array, x: Array, targets: Targets, objective: Objective
) -> tuple[float, Array]:
    """The objective on the examples `x`, and its gradient in the frequencies.

    `x` is (n, d), or (n, p, d) where an example has p positions. Its features are then the mean
    of theirs.
    """
    xp, path = array_namespace(x), path_for(x)
    rows = x.reshape(-1, x.shape[-1])
    z = path.features(rows, frequencies)
    if x.ndim == 2:
        value, by_feature = objective.evaluate(z, targets.like(z))
    else:
        n, p, _ = x.shape
        value, by_mean = objective.evaluate(xp.mean(z.reshape(n, p, -1), axis=1), targets.like(z))
        by_feature = xp.broadcast_to(by_mean[:, None] / p, (n, p, z.shape[1])).reshape(z.shape)
    return value, path.pull_back(rows, z, by_feature)


def step(
    state: FlowState,
    x: Array,
    targets: Targets,
    objective: Objective,
    step_size: float,
    ball: Ball | None = None,
) -> tuple[FlowState, float]:
    """Move each particle by at most about `step_size`; also give the objective before the move."""
    value, gradient = value_and_gradient(state.frequencies, x, targets, objective)
    return move(state, gradient, objective.sign * step_size, ball), value


def move(state: FlowState, gradient: Array, distance: float, ball: Ball | None = None) -> FlowState:
    """Move each row of the state about `distance` along its gradient.

    This is Adam with one second moment for each particle, not for each coordinate, so that a
    particle keeps its gradient's direction and the flow does not favour the axes.
    """
    xp = array_namespace(state.frequencies)
    n_steps = state.n_steps + 1
    velocity = _MOMENTUM * state.velocity + (1 - _MOMENTUM) * gradient
    power = _MEMORY * state.power + (1 - _MEMORY) * xp.sum(gradient**2, axis=1, keepdims=True)
    direction = (
        velocity / (1 - _MOMENTUM**n_steps) / xp.sqrt(power / (1 - _MEMORY**n_steps) + _TINY)
    )
    frequencies = state.frequencies + distance * direction
    if ball is not None:
        frequencies = ball.project(frequencies)
    return FlowState(frequencies, velocity, power, n_steps)


def decay(fraction: float) -> float:
    """The step size's share of its first value, a `fraction` of the way through a run."""
    return (1 + math.cos(math.pi * fraction)) / 2
