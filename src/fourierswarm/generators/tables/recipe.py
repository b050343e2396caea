"""The settings of a table generator's run."""

from dataclasses import dataclass

import numpy as np

from fourierswarm.core.arrays import check_choice, check_count, check_positive

CORRECTIONS = ("reweight", "particles", "trees", "shift", "none")
_STEPS_PER_ROOT_ROW = 50  # more rows repay more steps
_COLUMN_STEPS = 200_000  # the most steps times columns, since a step's time grows with the columns
_STEPS = (500, 12_000)  # the fewest and the most by default


@dataclass(frozen=True)
class TableRecipe:
    """Every setting of a run. A model file keeps it, so new defaults never change an old model."""

    kernel: str = "learned"
    guess: str = "learned"
    n_particles: int = 512
    width: int = 192
    batch_size: int = 256
    learning_rate: float = 1e-3
    correction: str = "shift"  # format 1 has no other
    protect: int | None = None
    rules: list[str] | None = None
    find_rules: bool = True

    def __post_init__(self) -> None:
        check_choice(self.kernel, "kernel", ("learned", "fixed"))
        check_choice(self.guess, "guess", ("learned", "linear"))
        check_choice(self.correction, "correction", CORRECTIONS)
        if self.protect is not None:
            check_count(self.protect, "protect", minimum=0)
        for name in ("n_particles", "width"):
            check_count(getattr(self, name), name)
        check_count(self.batch_size, "batch_size", minimum=2)
        check_positive(self.learning_rate, "learning_rate")


def usual_steps(n_rows: int, n_columns: int) -> int:
    """The default budget for a table of this size."""
    return int(np.clip(min(_STEPS_PER_ROOT_ROW * n_rows**0.5, _COLUMN_STEPS / n_columns), *_STEPS))
