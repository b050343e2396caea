"""A network in training, with the EMA of its weights and early stopping."""

import copy
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from fourierswarm.generators.steps import descend, update_ema

Network = TypeVar("Network", bound=nn.Module)


class EarlyStopping(nn.Module, Generic[Network]):
    """Trains a network. `best` is the EMA of its weights at the lowest validation loss so far.

    A network that is made of `n_parts`, along the first axis of every weight, is stopped part by
    part.
    """

    n_updates: Tensor
    best_loss: Tensor

    def __init__(self, network: Network, n_parts: int | None = None) -> None:
        super().__init__()
        self.network = network
        self.ema: Network = copy.deepcopy(network).requires_grad_(False)
        self.best: Network = copy.deepcopy(self.ema)
        self.optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), fused=True)
        self.register_buffer("n_updates", torch.tensor(0))
        self.register_buffer("best_loss", torch.full([] if n_parts is None else [n_parts], 1e30))

    def begin(self) -> None:
        """Start the copies from the network as it now stands."""
        for other in (self.ema, self.best):
            other.load_state_dict(self.network.state_dict())

    def step(
        self, loss: Tensor, rate: float, decay: float, validation_loss: Callable[[Network], Tensor]
    ) -> None:
        """Descend `loss` once, with this learning `rate` and weight `decay`."""
        self.optimiser.param_groups[0]["weight_decay"] = min(decay, 1.0)
        descend(self.optimiser, loss, rate)
        self.n_updates += 1
        update_ema(self.ema, self.network, int(self.n_updates))
        validate_every = 20  # steps; a validation costs about as much as two of them
        if self.n_updates % validate_every == 1:
            with torch.no_grad():
                self._keep_best(validation_loss(self.ema))

    def _keep_best(self, loss: Tensor) -> None:
        better = loss < self.best_loss
        self.best_loss[better] = loss[better]
        for best, ema in zip(self.best.parameters(), self.ema.parameters(), strict=True):
            best[better] = ema[better]
