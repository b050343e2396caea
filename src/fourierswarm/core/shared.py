"""The flow with a metric that all the particles share: ``ξ = (p M) ∘ exp(s)``.

One particle finds a useful direction slowly, and by itself. The linear map M and the columns'
log scales s pool the gradients of them all. A particle on a single axis stays there, unmixed and
under scales of its own kind, to model one column's own effect in detail.

The cloud is split into groups, and each step moves one of them, so a step's cost does not grow
with the cloud and no particle can rely on those of other groups.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourierswarm.core import flow
from fourierswarm.core.backends import fused
from fourierswarm.core.flow import FlowState, Minibatch
from fourierswarm.core.objectives import Objective


class SharedState(NamedTuple):
    """The particles p by group, the next to move first; and the shared parts."""

    groups: tuple[FlowState, ...]  # each (N/G, d)
    mixing: FlowState | None  # M, flat: (1, d²)
    scales: FlowState  # s for the mixed particles, then for those on an axis: (2d, 1)
    gain: FlowState  # the log of a factor on the features, which tunes an objective's penalty

    def frequencies(self, groups: slice = slice(None)) -> np.ndarray:
        """The frequencies ξ of some or all of the groups."""
        particles = np.concatenate([group.frequencies for group in self.groups[groups]])
        mixed = particles if self.mixing is None else particles @ _square(self.mixing)
        return np.where(on_axis(particles), particles, mixed) * self.stretches(particles)

    def stretches(self, particles: np.ndarray) -> np.ndarray:
        """``exp(s)`` for each of the `particles`."""
        return np.exp(self.scales.frequencies.reshape(2, -1))[on_axis(particles)[:, 0].astype(int)]


def on_axis(frequencies: np.ndarray) -> np.ndarray:
    """Whether each particle sees a single column: shape (N, 1)."""
    return np.count_nonzero(frequencies, axis=1, keepdims=True) == 1


def init(groups: Sequence[np.ndarray], gain: float = 1.0) -> SharedState:
    """The state of particles at rest, under the plain metric."""
    width = groups[0].shape[1]
    max_mixed = 512  # columns; beyond, M would cost more than the step and mostly learn noise
    mixing = flow.init(np.eye(width).reshape(1, -1)) if width <= max_mixed else None
    scales, log_gain = np.zeros((2 * width, 1)), np.full((1, 1), math.log(gain))
    return SharedState(tuple(map(flow.init, groups)), mixing, *map(flow.init, (scales, log_gain)))


def step(
    state: SharedState, batch: Minibatch, objective: Objective, freedom: float = 1.0
) -> tuple[SharedState, float]:
    """Move the first group and the shared parts; also give the objective before the move.

    `freedom` scales the steps of the particles and of M, whose many numbers can fit noise.
    """
    (group, *waiting), mixing, scales, gain = state
    particles, frequencies = group.frequencies, state.frequencies(slice(1))
    z = fused.features(batch.x, frequencies)
    if objective.has_penalty:
        z *= math.exp(gain.frequencies.item())
    value, gradient, by_feature = flow.gradients(frequencies, batch._replace(features=z), objective)

    # The chain rule, from the frequencies to the scales, to M and to the particles.
    distance, apart = objective.sign * batch.step_size, on_axis(particles)
    by_scale = np.hstack([~apart, apart]).T @ (gradient * frequencies)
    gradient = gradient * state.stretches(particles)
    by_mixed = by_particle = np.where(apart, 0, gradient)
    # Adam's rates, by trial on the tuning tables. The few scales are the least able to fit noise.
    particle_rate, scale_rate, gain_rate = 0.05, 0.12, 0.075
    mixing_rate = 0.018  # times √d, since M moves as one vector of d² numbers
    if mixing is not None:
        by_particle, by_mixing = by_mixed @ _square(mixing).T, particles.T @ by_mixed
        mixing_distance = distance * freedom * mixing_rate * len(by_mixing) ** 0.5
        mixing = flow.move(mixing, by_mixing.reshape(1, -1), mixing_distance)
    by_particle = np.where(apart, gradient * (particles != 0), by_particle)
    group = flow.move(group, by_particle, distance * freedom * particle_rate)
    scales = flow.move(scales, by_scale.reshape(-1, 1), distance * scale_rate)
    by_gain = np.full((1, 1), np.vdot(z, by_feature), np.float64)
    gain = flow.move(gain, by_gain, distance * gain_rate)
    return SharedState((*waiting, group), mixing, scales, gain), value


def _square(mixing: FlowState) -> np.ndarray:
    return mixing.frequencies.reshape(-1, math.isqrt(mixing.frequencies.size))
