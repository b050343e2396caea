"""Algorithm 1 for tables: a network shifts the drawn scores to lower the MMD."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fourierswarm.generators.steps import descend, update_ema
from fourierswarm.generators.tables.networks.mlp import mlp
from fourierswarm.generators.tables.networks.rows import ScoreBatch
from fourierswarm.nn.loss import MMDLoss


class Draft(NamedTuple):
    """Rows before the correction, with the spread of the Gaussian behind each score."""

    rows: ScoreBatch
    spreads: Tensor


class Shift(nn.Module):
    """A network that shifts the drawn scores so as to lower the MMD between whole rows."""

    n_updates: Tensor

    def __init__(self, size: int, n_levels: int, width: int, mmd2: MMDLoss) -> None:
        super().__init__()
        self.network, self.mmd2 = mlp(2 * size + n_levels, width, size, depth=3), mmd2
        self.ema = copy.deepcopy(self.network).requires_grad_(False)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.5, 0.99), fused=True)
        self.register_buffer("n_updates", torch.tensor(0))

    def forward(self, draft: Draft, whitening: Tensor) -> Tensor:
        """The corrected scores, by the EMA of the weights."""
        return _corrected(self.ema, draft, whitening).scores

    def step(self, draft: Draft, real: ScoreBatch, whitening: Tensor, rate: float) -> float:
        """Move the network and then the particles; give the squared MMD before that."""
        made = _corrected(self.network, draft, whitening)
        loss = self.mmd2(_kernel_input(made, whitening), _kernel_input(real, whitening))
        few_scores = 8  # a step's noise grows with the scores, so more of them get a lower rate
        descend(self.optimiser, loss, rate * min(few_scores / len(whitening), 1))
        self.n_updates += 1
        update_ema(self.ema, self.network, int(self.n_updates))
        return loss.item()


def _corrected(network: nn.Module, draft: Draft, whitening: Tensor) -> ScoreBatch:
    """Shift each innovation in units of its Gaussian's spread, so that narrow modes stay narrow."""
    innovations = draft.spreads * network(_kernel_input(draft.rows, whitening))
    shift = torch.linalg.solve_triangular(whitening, innovations.T, upper=False).T
    return draft.rows._replace(scores=(draft.rows.scores + shift) * draft.rows.observed)


def _kernel_input(rows: ScoreBatch, whitening: Tensor) -> Tensor:
    """The kernel's input. The innovations magnify errors in closely correlated columns."""
    return torch.cat([rows.scores, rows.scores @ whitening.T, rows.levels], dim=1)
