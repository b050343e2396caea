"""A network in training, and the state of it that is worth keeping."""

import copy
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from fourierswarm.generators.steps import descend, follow

Network = TypeVar("Network", bound=nn.Module)

_CHECK_EVERY = 20


class Pupil(nn.Module, Generic[Network]):
    """Keeps the mean of the recent weights, as it was when it did `best` on held-out rows.

    Past that, a network would only learn the other rows by heart. One that is made of `n_parts`,
    along the first axis of every weight, is judged part by part.
    """

    n_updates: Tensor
    least_surprise: Tensor

    def __init__(self, network: Network, n_parts: int | None = None) -> None:
        super().__init__()
        self.network = network
        self.mean: Network = copy.deepcopy(network).requires_grad_(False)
        self.best: Network = copy.deepcopy(self.mean)
        self.optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), fused=True)
        self.register_buffer("n_updates", torch.tensor(0))
        self.register_buffer(
            "least_surprise", torch.full([] if n_parts is None else [n_parts], 1e30)
        )

    def begin(self) -> None:
        """Start the copies from the network as it now stands."""
        for other in (self.mean, self.best):
            other.load_state_dict(self.network.state_dict())

    def learn(
        self, loss: Tensor, rate: float, decay: float, judge: Callable[[Network], Tensor]
    ) -> None:
        """Take one step. Now and then, `judge` gives a network's surprise at the held-out rows."""
        self.optimiser.param_groups[0]["weight_decay"] = min(decay, 1.0)
        descend(self.optimiser, loss, rate)
        self.n_updates += 1
        follow(self.mean, self.network, int(self.n_updates))
        if self.n_updates % _CHECK_EVERY == 1:
            self._keep_the_best(judge)

    @torch.no_grad()
    def _keep_the_best(self, judge: Callable[[Network], Tensor]) -> None:
        surprise = judge(self.mean)
        better = surprise < self.least_surprise
        self.least_surprise[better] = surprise[better]
        for best, mean in zip(self.best.parameters(), self.mean.parameters(), strict=True):
            best[better] = mean[better]
