"""The network that makes a row's codes: its categories, gaps and point masses."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.tables.networks.mlp import mlp
from fourierswarm.rules.evidence import MAX_LEVELS, excluded_pairs


class CodeModel(nn.Module):
    """An order-agnostic autoregressive model: it predicts each code from any of the others.

    A code has no gradient for the MMD to follow, so this network learns by likelihood.
    """

    starts: Tensor
    log_shares: Tensor
    forbidden: Tensor  # the pairs of codes that never go together

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__()
        self.sizes = list(sizes)
        starts = torch.tensor(np.cumsum([0, *sizes])[:-1].tolist(), dtype=torch.long)
        self.register_buffer("starts", starts, persistent=False)
        self.register_buffer("log_shares", torch.zeros(sum(sizes)))
        paired = sum(sizes) if sum(sizes) <= MAX_LEVELS else 0
        self.register_buffer("forbidden", torch.zeros(paired, paired, dtype=torch.bool))
        self.network = mlp(sum(sizes), width, sum(sizes), depth=2)

    def initialise(self, codes: Tensor) -> None:
        """Begin with columns that are independent, but for the forbidden pairs."""
        counts = torch.bincount((codes + self.starts).ravel(), minlength=len(self.log_shares))
        self.log_shares.copy_((counts / len(codes)).clamp(min=1e-30).log())
        if len(self.forbidden):
            self.forbidden.copy_(torch.tensor(excluded_pairs(to_numpy(codes), self.sizes)))

    def one_hot(self, codes: Tensor, known: Tensor | None = None) -> Tensor:
        values = torch.ones_like(codes) if known is None else known
        blank = self.log_shares.new_zeros(len(codes), len(self.log_shares))
        return blank.scatter_(1, codes + self.starts, values.to(blank))

    def logits(self, codes: Tensor, known: Tensor) -> Sequence[Tensor]:
        inputs = self.one_hot(codes, known)
        input_gain = 4.0  # few one-hot inputs are set, so they are scaled up
        logits = self.network(input_gain * inputs) + self.log_shares
        # Taken off a level that the known codes forbid: odds of 1 in 3 million.
        forbidden_logit = 15.0
        if len(self.forbidden):
            logits = logits - forbidden_logit * (inputs @ self.forbidden.to(inputs))
        return logits.split(self.sizes, dim=1)

    def nll(self, codes: Tensor, uniform: Tensor) -> Tensor:
        """The mean negative log-likelihood of a code, given those before a random one.

        Half of the rows have their columns in the usual order, and the others in a random one.
        `uniform` noise, with two more columns than `codes`, settles all that.
        """
        keys, (usual, place) = uniform[:, 2:], uniform[:, :2, None].unbind(dim=1)
        order = torch.arange(len(self.sizes), device=keys.device)
        known = torch.where(usual < 0.5, order, keys.argsort()) < (place * len(order)).long()
        pairs = zip(self.logits(codes, known), codes.T, strict=True)
        losses = [nn.functional.cross_entropy(*pair, reduction="none") for pair in pairs]
        return ((torch.stack(losses, dim=1) * ~known).sum(dim=1) / (~known).sum(dim=1)).mean()

    def draw(self, allowed: Mapping[int, np.ndarray], uniform: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of codes, from `uniform` noise of shape (n, columns), and their log weights.

        Columns with a mask of `allowed` codes come first. A choice among several is weighted by
        its probability, given the earlier ones.
        """
        codes = torch.zeros_like(uniform, dtype=torch.long)
        known = torch.zeros_like(uniform, dtype=torch.bool)
        log_weights = uniform.new_zeros(len(uniform))
        fixed = {column: int(mask.argmax()) for column, mask in allowed.items() if mask.sum() == 1}
        for column, code in fixed.items():
            codes[:, column], known[:, column] = code, True
        free = set(range(len(self.sizes))) - set(fixed)
        for column in sorted(free, key=lambda column: (column not in allowed, column)):
            shares = self.logits(codes, known)[column].softmax(dim=1)
            if column in allowed:
                shares = (shares + 1e-30) * shares.new_tensor(allowed[column])
                log_weights += shares.sum(dim=1).log()
            bounds = shares.cumsum(dim=1)
            passed = bounds[:, :-1] < uniform[:, column, None] * bounds[:, -1:]
            codes[:, column] = passed.sum(dim=1)
            known[:, column] = True
        return codes, log_weights
