"""The training loop: the budget, checkpoints, interruptions and NaN. It knows no model."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import torch

from fourierswarm.nn import parallel
from fourierswarm.records import record

CHECKPOINT_SECONDS = 20.0  # the most work that a crash loses


Data_contra = TypeVar("Data_contra", contravariant=True)


class Trainer(Protocol[Data_contra]):
    """What a generator trains: a torch module that holds its networks and their optimisers."""

    @property
    def recipe(self) -> Any:
        """A dataclass of the run's settings."""

    @property
    def optimisers(self) -> Mapping[str, torch.optim.Optimizer]: ...

    @property
    def mmd2(self) -> object:
        """What measures the MMD. If it has particles, they are its `kernel`."""

    def step(
        self, data: Data_contra, /, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""

    def to(self, device: str, /) -> Self: ...

    def state_dict(self) -> dict[str, torch.Tensor]: ...

    def load_state_dict(self, state: Mapping[str, torch.Tensor], /) -> object: ...


@record("progress")
@dataclass
class Progress:
    """Where a run stands. It ends at whichever of its two limits comes first.

    Attributes
    ----------
    step, seconds
        What has been spent, over all the parts of a resumed run.
    history : list of dict
        The step, the seconds and the mean losses, at even shares of the budget.
    """

    max_minutes: float | None
    n_steps: int | None
    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def fraction(self) -> float:
        """The share of the budget that is spent."""
        by_time = self.seconds / (60 * self.max_minutes) if self.max_minutes else 0.0
        by_steps = self.step / self.n_steps if self.n_steps else 0.0
        return min(max(by_time, by_steps), 1.0)


def train(
    step: Callable[[float, np.random.Generator], dict[str, float]],
    progress: Progress,
    seed: int,
    save: Callable[[], None],
    report: Callable[[], None],
) -> None:
    """Call ``step(fraction, rng)`` until the budget is spent, and `report` after each.

    A step's randomness comes from the seed and the step's number alone, so a resumed run repeats
    an unbroken one. `save` is called between steps: regularly, on Ctrl-C and at the end.
    Among several processes the first keeps the time, and it alone saves and reports.
    """
    if not parallel.is_leader():
        save = report = lambda: None
    saved_at = monotonic()
    began = saved_at - progress.seconds
    recent: list[dict[str, float]] = []
    records = 400  # points on the curves, however long the run
    with _deferred_interrupt() as interrupted:
        while progress.fraction < 1 and not any(parallel.everyones(interrupted.is_set())):
            before = progress.fraction
            losses = step(before, np.random.default_rng([seed, progress.step]))
            if not all(parallel.everyones(all(map(math.isfinite, losses.values())))):
                raise FloatingPointError(f"the loss became NaN at step {progress.step + 1}")
            progress.step += 1
            progress.seconds = parallel.as_the_leader(monotonic() - began)
            recent = [earlier for earlier in recent if earlier.keys() == losses.keys()] + [losses]
            if int(progress.fraction * records) > int(before * records):
                means = {name: float(np.mean([each[name] for each in recent])) for name in losses}
                progress.history.append(
                    {"step": progress.step, "seconds": progress.seconds} | means
                )
                recent = []
            try:
                report()
            except KeyboardInterrupt:
                interrupted.set()
            except Exception:  # a fault in a callback must not cost the steps taken
                save()
                raise
            if monotonic() - saved_at >= CHECKPOINT_SECONDS:
                save()
                saved_at = monotonic()
        save()
    if any(parallel.everyones(interrupted.is_set())):
        raise KeyboardInterrupt


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag, since half a step is no state to save."""
    interrupted = threading.Event()
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
