"""The settings of a table generator's run."""

from dataclasses import dataclass

import numpy as np

from fourierswarm.core.arrays import check_choice, check_count, check_positive
from fourierswarm.data.privacy import FEWEST_PEOPLE
from fourierswarm.records import record


@record("table recipe")
@dataclass(frozen=True)
class TableRecipe:
    """Every setting of a run. A model file keeps it, so new defaults never change an old model."""

    kernel: str = "learned"
    guess: str = "learned"
    n_particles: int = 512
    width: int = 192
    batch_size: int = 256
    learning_rate: float = 1e-3
    correction: str = "trees"
    protect: int | None = FEWEST_PEOPLE
    rules: list[str] | None = None
    find_rules: bool = True

    def __post_init__(self) -> None:
        check_choice(self.kernel, "kernel", ("learned", "fixed"))
        check_choice(self.guess, "guess", ("learned", "linear"))
        check_choice(
            self.correction, "correction", ("trees", "reweight", "particles", "shift", "none")
        )
        if self.protect is not None:
            check_count(self.protect, "protect", minimum=0)
        for name in ("n_particles", "width"):
            check_count(getattr(self, name), name)
        check_count(self.batch_size, "batch_size", minimum=2)
        check_positive(self.learning_rate, "learning_rate")


def usual_steps(n_rows: int, n_columns: int) -> int:
    """The default budget. More rows repay more steps, and a step's time grows with the columns."""
    return int(np.clip(min(50 * n_rows**0.5, 200_000 / n_columns), 500, 12_000))
