"""Renewal: after a step, each particle may be replaced by a fresh draw from the base measure.

Particles that only climb gather on the strongest difference, and miss the ones that appear later.
Renewal keeps a share of the cloud spread out, as it was at the start.
"""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import Array, like
from fourierswarm.core.ball import Ball
from fourierswarm.core.bases import places_in_cloud
from fourierswarm.core.flow import FlowState

# Pair steps run in compiled blocks, with renewal between them. A block is short enough to renew at
# most this share of the cloud, so that few particles are replaced later than their own step.
_SHARE_PER_BLOCK = 0.01

Draw = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # places in the cloud to frequencies


class Renewal(NamedTuple):
    """Each particle's `chance` of being replaced at a step, and how to `draw` its successor."""

    chance: float
    draw: Draw

    def apply(
        self, state: FlowState, ball: Ball | None, rng: np.random.Generator, n_steps: int = 1
    ) -> tuple[FlowState, Ball | None]:
        """Renew the cloud for `n_steps` steps. A new particle is at rest, and is its own start."""
        if self.chance == 0:
            return state, ball
        n_particles = len(state.frequencies)
        chosen = rng.random(n_particles) >= (1 - self.chance) ** n_steps
        fresh = like(self.draw(places_in_cloud(n_particles)[chosen], rng), state.frequencies)

        def replaced(old: Array, new: Array) -> Array:
            result = 1 * old  # a copy, in either array library
            result[np.flatnonzero(chosen)] = new
            return result

        state = state._replace(
            frequencies=replaced(state.frequencies, fresh), velocity=replaced(state.velocity, 0)
        )
        return state, None if ball is None else ball._replace(centre=replaced(ball.centre, fresh))

    def blocks(self, n_steps: int) -> Iterator[slice]:
        """Split `n_steps` pair steps into the blocks that run between two renewals."""
        size = max(int(min(_SHARE_PER_BLOCK / self.chance, n_steps)), 1) if self.chance else n_steps
        return (slice(start, start + size) for start in range(0, n_steps, size))


def check_chance(value: float) -> None:
    """Raise ``ValueError`` unless `value` can be the chance of renewal."""
    if not isinstance(value, Real) or not 0 <= value <= 1:
        raise ValueError(f"renewal must be a chance from 0 to 1, not {value!r}")
