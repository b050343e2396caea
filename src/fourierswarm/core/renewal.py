"""Renewal: after a step, each particle may be replaced by a fresh draw from the base measure.

Particles that only climb gather on the strongest difference, and miss the ones that appear later.
Renewal keeps a share of the cloud spread out, as it was at the start.
"""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np

from fourierswarm.core.arrays import Array, chunk_slices, like
from fourierswarm.core.bases import strata
from fourierswarm.core.flow import Batch, FlowState, Minibatch, Pairs

Draw = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # from strata to frequencies


class Renewal(NamedTuple):
    """Each particle's `chance` of being replaced at a step, and how to `draw` its successor."""

    chance: float
    draw: Draw
    rng: np.random.Generator

    def apply(self, state: FlowState, n_steps: int) -> FlowState:
        """Renew the cloud for `n_steps` steps."""
        if self.chance == 0:
            return state
        chosen = self.rng.random(len(state.frequencies)) >= (1 - self.chance) ** n_steps
        return replaced(state, chosen, self.draw(strata(len(chosen))[chosen], self.rng))

    def blocks(self, batch: Batch) -> Iterator[Batch]:
        """Split a `batch` into the blocks that run between two renewals."""
        # Pair steps run in compiled blocks, with renewal between them. A block is short enough to
        # renew at most this share of the cloud, so that few particles are replaced later than their
        # own step.
        share_per_block = 0.01
        if isinstance(batch, Minibatch) or self.chance == 0:
            yield batch
        else:
            size = max(int(min(share_per_block / self.chance, batch.n_steps)), 1)
            for block in chunk_slices(batch.n_steps, size):
                yield Pairs(batch.differences[block], batch.agreements[block], batch.step_size)


def replaced(state: FlowState, chosen: np.ndarray, fresh: np.ndarray) -> FlowState:
    """The cloud with `fresh` particles where `chosen`. Each is at rest, and is its own start."""
    frequencies, velocity, power, steps_taken, ball = state
    fresh = like(fresh, frequencies)

    def written(old: Array, new: Array) -> Array:
        result = 1 * old  # a copy, in either array library
        result[np.flatnonzero(chosen)] = new
        return result

    if ball is not None:
        ball = ball._replace(centre=written(ball.centre, fresh))
    return FlowState(written(frequencies, fresh), written(velocity, 0), power, steps_taken, ball)


def check_chance(value: float, name: str = "renewal") -> None:
    """Raise ``ValueError`` unless `value` can be the chance of renewal."""
    if not isinstance(value, Real) or not 0 <= value <= 1:
        raise ValueError(f"{name} must be a chance from 0 to 1, not {value!r}")
