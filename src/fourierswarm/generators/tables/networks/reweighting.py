"""The correction by reweighting: estimate the ratio of the real density to the networks' own.

The particles' witness comes first, and boosted trees then take what it leaves. Each is kept only as
far as it raises the likelihood of rows that neither it nor the networks learned from.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from fourierswarm.core.arrays import chunk_slices, to_numpy
from fourierswarm.generators.tables.networks.rows import Rows
from fourierswarm.generators.tables.networks.trees import BoostedRatio
from fourierswarm.generators.tables.networks.witness import Witness
from fourierswarm.nn import parallel

# From codes and scores to the witness's input.
KernelInput = Callable[[Tensor, Tensor], Tensor]

_CHUNK_ROWS = 4096  # rows whose residuals are computed at once
_MAX_REAL_ROWS = 25_000  # for the trees; with five draws for each, they fit in seconds
_MAX_WITNESS_ROWS = 125_000  # of each side, whose inputs are held in memory
_MAX_TREES = 300  # more gained little on the benchmark's tables, and each slows sampling
_DRAWS_PER_TREE = 50  # a short run draws few rows, and gets few trees
_BATCH_FACTOR = 2  # a step here is cheap, so its batch is this much larger
_CAP_QUANTILE = 0.99  # larger weights are truncated
_LOWEST_ACCEPTANCE = 0.15  # and more of them are, if fewer rows than this would be kept


class Reweighting(nn.Module):
    """Gives drawn rows their log weights. A row whose weight reaches `log_cap` is always kept."""

    log_cap: Tensor

    def __init__(self, width: int, n_residuals: int, n_particles: int, seed: int) -> None:
        super().__init__()
        self.witness = Witness(width, n_residuals, n_particles, seed)
        self.trees = BoostedRatio()
        self.optimiser = self.witness.optimiser
        self.register_buffer("log_cap", torch.tensor(0.0))
        self._inputs: list[Tensor] = []  # of the drawn rows and the real ones

    @property
    def parts_kept(self) -> list[str]:
        kept = {"particles": self.witness.best_gain > 0, "trees": self.trees.n_trees > 0}
        return [part for part, is_kept in kept.items() if is_kept]

    def forget(self) -> None:
        """The networks have changed, and so has the ratio."""
        if self.parts_kept or self._inputs:
            self.witness.forget()
            self.trees.forget()
            self.log_cap.zero_()
            self._inputs = []

    def log_ratios(
        self, rows: Rows, kernel_input: KernelInput, rng: np.random.Generator
    ) -> np.ndarray:
        return self._by_witness(rows, kernel_input, rng) + self.trees(rows.features)

    def step(
        self,
        sides: tuple[Rows, Rows],
        kernel_input: KernelInput,
        batch_size: int,
        rate: float,
        moves: bool,
        rng: np.random.Generator,
    ) -> float:
        """One step of the witness, between the drawn rows and the real ones."""
        same = np.random.default_rng(0)  # so that a resumed run has the same inputs
        self._inputs = self._inputs or [
            torch.cat(_inputs(rows, kernel_input, same, _MAX_WITNESS_ROWS)) for rows in sides
        ]
        held_out, batches = [], []
        for x, rows in zip(self._inputs, sides, strict=True):
            chosen = rng.integers(rows.n_validation, len(x), size=_BATCH_FACTOR * batch_size)
            batches.append(x[parallel.shard(chosen)])
            held_out.append(x[: rows.n_validation])
        loss = self.witness.step(batches[0], batches[1], rate, len(self._inputs[1]), moves)
        if self.witness.is_due:
            self.witness.validate(held_out[0], held_out[1])
        return loss

    def finish(self, sides: tuple[Rows, Rows], kernel_input: KernelInput, with_trees: bool) -> None:
        """Fit the trees to what the witness leaves, and set the cap."""
        drawn, real = sides
        log_weights = self._by_witness(drawn, kernel_input, np.random.default_rng(0))
        if with_trees:
            self.trees.fit(
                drawn.features,
                np.exp(log_weights),
                real.features[:_MAX_REAL_ROWS],
                (drawn.n_validation, real.n_validation),
                max_trees=min(len(drawn) // _DRAWS_PER_TREE, _MAX_TREES),
            )
        held_out = slice(drawn.n_validation)
        self.log_cap.fill_(_log_cap(log_weights[held_out] + self.trees(drawn.features[held_out])))
        self._inputs = []

    def _by_witness(
        self, rows: Rows, kernel_input: KernelInput, rng: np.random.Generator
    ) -> np.ndarray:
        if "particles" not in self.parts_kept:
            return np.zeros(len(rows))
        parts = map(self.witness, _inputs(rows, kernel_input, rng, len(rows)))
        return to_numpy(torch.cat(list(parts))).astype(float)


@torch.no_grad()
def _inputs(
    rows: Rows, kernel_input: KernelInput, rng: np.random.Generator, most: int
) -> list[Tensor]:
    numbers = np.arange(min(len(rows), most))
    return [
        kernel_input(*rows.take(numbers[at], rng)) for at in chunk_slices(len(numbers), _CHUNK_ROWS)
    ]


def _log_cap(log_weights: np.ndarray) -> float:
    def spare_acceptance(cap: float) -> float:
        return float(np.exp(np.minimum(log_weights - cap, 0)).mean()) - _LOWEST_ACCEPTANCE

    cap = float(np.quantile(log_weights, _CAP_QUANTILE))
    return cap if spare_acceptance(cap) >= 0 else brentq(spare_acceptance, log_weights.min(), cap)
