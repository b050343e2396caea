"""Algorithm 1 for tables: particles hunt for what the guessed numbers still get wrong."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fourierswarm.generators.steps import descend, follow
from fourierswarm.generators.tables.perceptron import perceptron
from fourierswarm.generators.tables.rows import Batch
from fourierswarm.nn.loss import MMDLoss

_FEW_SCORES = 8  # a step's noise grows with the scores, so more of them get a lower rate


class Draft(NamedTuple):
    """Guessed rows, with the spread of the Gaussian behind each score."""

    rows: Batch
    spreads: Tensor


class Correction(nn.Module):
    """A network that shifts the guessed scores so as to lower the MMD between whole rows."""

    n_updates: Tensor

    def __init__(self, size: int, n_levels: int, width: int, mmd2: MMDLoss) -> None:
        super().__init__()
        self.network, self.mmd2 = perceptron(2 * size + n_levels, width, size, depth=3), mmd2
        self.mean = copy.deepcopy(self.network).requires_grad_(False)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.5, 0.99), fused=True)
        self.register_buffer("n_updates", torch.tensor(0))

    def forward(self, draft: Draft, whitening: Tensor) -> Tensor:
        """The corrected scores, by the mean of the recent weights."""
        return _corrected(self.mean, draft, whitening).scores

    def learn(self, draft: Draft, real: Batch, whitening: Tensor, rate: float) -> float:
        """Move the network and then the particles; give the squared MMD before that."""
        made = _corrected(self.network, draft, whitening)
        loss = self.mmd2(_view(made, whitening), _view(real, whitening))
        descend(self.optimiser, loss, rate * min(_FEW_SCORES / len(whitening), 1))
        self.n_updates += 1
        follow(self.mean, self.network, int(self.n_updates))
        return loss.item()


def _corrected(network: nn.Module, draft: Draft, whitening: Tensor) -> Batch:
    """Shifting the news, in units of its own Gaussian, leaves what is thin thin."""
    news = draft.spreads * network(_view(draft.rows, whitening))
    shift = torch.linalg.solve_triangular(whitening, news.T, upper=False).T
    return draft.rows._replace(scores=(draft.rows.scores + shift) * draft.rows.counts)


def _view(rows: Batch, whitening: Tensor) -> Tensor:
    """What the particles see. The news shows them how closely columns are tied."""
    return torch.cat([rows.scores, rows.scores @ whitening.T, rows.levels], dim=1)
