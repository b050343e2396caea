"""The one loop that drives the particles, for every use.

A use chooses a step (`flow.step`, `flow.pair_steps` or `shared.step`), the batches to apply it to,
and optionally a renewal. It reads the states as they are yielded, to record them, report progress
or stop early.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from fourierswarm.core.flow import Batch
from fourierswarm.core.objectives import Objective

State = TypeVar("State")


class Renewer(Protocol[State]):
    """Replaces particles between steps; see `renewal.Renewal`."""

    def blocks(self, batch: Batch) -> Iterable[Batch]:
        """The parts of `batch` that run between two renewals."""

    def apply(self, state: State, n_steps: int) -> State:
        """The state after the renewals that are due in `n_steps` steps."""


def run(
    step: Callable[[State, Batch, Objective], tuple[State, float]],
    state: State,
    batches: Iterable[Batch],
    objective: Objective,
    renewal: Renewer[State] | None = None,
) -> Iterator[tuple[State, float]]:
    """After each batch, yield the new state, and the objective's mean value before each step."""
    for batch in batches:
        mean = 0.0
        for block in renewal.blocks(batch) if renewal else [batch]:
            state, value = step(state, block, objective)
            mean += value * (block.n_steps / batch.n_steps)
            state = renewal.apply(state, block.n_steps) if renewal else state
        yield state, mean
