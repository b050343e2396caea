"""The correction by reweighting: estimate the ratio of the real density to the networks' own.

The particles come first, if they are asked for, and boosted trees then take what is left. Each is
kept only if it raises the likelihood of rows that the networks did not learn from.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq

from fourierswarm.core.density_ratio import DensityRatio, fit_density_ratio
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.generators.tables.networks.rows import ScoredRows
from fourierswarm.generators.tables.recipe import TableRecipe
from fourierswarm.records import record
from fourierswarm.stats.trees import Trees, boosted_log_odds

KernelInput = Callable[[ScoredRows, np.random.Generator], np.ndarray]


@record("reweighting")
@dataclass(frozen=True)
class Reweighting:
    """Gives drawn rows their log weights. A row whose weight reaches `log_cap` is always kept.

    The `frequencies` are the particles as they stand, whether or not their `ratio` was kept.
    """

    frequencies: np.ndarray
    ratio: DensityRatio | None = None
    trees: Trees | None = None
    log_cap: float = 0.0

    @property
    def kernel(self) -> ParticleKernel:
        return ParticleKernel(self.frequencies)

    @property
    def parts_kept(self) -> list[str]:
        return [name for name, part in (("particles", self.ratio), ("trees", self.trees)) if part]

    def log_ratios(
        self, rows: ScoredRows, kernel_input: KernelInput, rng: np.random.Generator
    ) -> np.ndarray:
        total = self.trees(rows.features)[:, 0] if self.trees else np.zeros(len(rows))
        if self.ratio:
            total += np.minimum(self.ratio(kernel_input(rows, rng)), math.log(self.ratio.cap))
        return total

    def fitted(
        self,
        drawn: ScoredRows,
        real: ScoredRows,
        kernel_input: KernelInput,
        recipe: TableRecipe,
        rng: np.random.Generator,
    ) -> Self:
        """A new estimate, from rows that the networks have `drawn` and from `real` ones."""
        is_real = np.repeat([False, True], [len(drawn), len(real)])
        held_out = np.concatenate([np.arange(len(own)) < own.n_validation for own in (drawn, real)])
        new = type(self)(self.frequencies)
        if recipe.correction != "trees":
            ratio = fit_density_ratio(
                kernel_input(drawn, rng),
                kernel_input(real, rng),
                rng,
                n_fixed=recipe.n_particles // 4,
                n_rounds=8 if recipe.kernel == "learned" else 0,
                cap=math.exp(2),  # larger weights would leave rejection sampling too few rows
                held_out=held_out,
            )
            frequencies = ratio.frequencies if len(ratio.frequencies) else self.frequencies
            new = type(self)(frequencies, ratio if ratio.gain > 0 else None)
        if recipe.correction != "particles":
            weights = np.exp(new.log_ratios(drawn, kernel_input, rng))
            trees = boosted_log_odds(
                np.vstack([drawn.features, real.features]),
                is_real,
                np.append(weights / weights.mean(), np.ones(len(real))),
                held_out,
                min(len(drawn) // 50, 300),  # a short run gets few; each tree slows sampling
                rng,
            )
            new = replace(new, trees=trees)
        log_weights = new.log_ratios(drawn.first(drawn.n_validation), kernel_input, rng)
        return replace(new, log_cap=_log_cap(log_weights))


def _log_cap(log_weights: np.ndarray) -> float:
    """The largest hundredth of the weights is truncated; more, if under 15% of rows would pass."""

    def spare_acceptance(cap: float) -> float:
        return float(np.exp(np.minimum(log_weights - cap, 0)).mean()) - 0.15

    cap = float(np.quantile(log_weights, 0.99))
    return cap if spare_acceptance(cap) >= 0 else brentq(spare_acceptance, log_weights.min(), cap)
