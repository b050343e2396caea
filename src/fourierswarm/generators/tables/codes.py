"""The network that makes a row's codes: its categories, gaps and point masses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.generators.tables.perceptron import perceptron

LEAST_SURPRISE = 25.0  # −log of the chance that a pattern is an accident, for it to become a rule
_CLASH, _MAX_PAIRED, _ROWS_PER_LEVEL = 15.0, 1500, 10


class Codes(nn.Module):
    """Guesses each code of a row from any of the others, so it can draw them in any order.

    A code has no gradient for the MMD to follow, so this network learns by likelihood.
    """

    starts: Tensor
    log_shares: Tensor
    clashes: Tensor  # the pairs of codes that never go together

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__()
        self.sizes = list(sizes)
        starts = torch.tensor(np.cumsum([0, *sizes])[:-1].tolist(), dtype=torch.long)
        self.register_buffer("starts", starts, persistent=False)
        self.register_buffer("log_shares", torch.zeros(sum(sizes)))
        paired = sum(sizes) if sum(sizes) <= _MAX_PAIRED else 0
        self.register_buffer("clashes", torch.zeros(paired, paired, dtype=torch.bool))
        self.network = perceptron(sum(sizes), width, sum(sizes), depth=2)

    def start_from(self, codes: Tensor) -> None:
        """Begin with columns that are independent, but for their clashes."""
        counts = torch.bincount((codes + self.starts).ravel(), minlength=len(self.log_shares))
        self.log_shares.copy_((counts / len(codes)).clamp(min=1e-30).log())
        if len(self.clashes):
            together = sum(part.T @ part for part in map(self.one_hot, codes.split(4096)))
            self.clashes.copy_(self._clashes(torch.as_tensor(together) > 0, counts.float()))

    def _clashes(self, seen: Tensor, counts: Tensor) -> Tensor:
        """A code rules levels out if its rows keep to others far beyond chance, and fill those."""
        columns = torch.block_diag(*(counts.new_ones(size, size) for size in self.sizes))
        n_seen, reach = seen.float() @ columns, (seen * self.log_shares.exp()) @ columns
        surprise = -(counts[:, None] - n_seen) * reach.clamp(min=1e-9).log()
        rules = (surprise > LEAST_SURPRISE) & (counts[:, None] >= _ROWS_PER_LEVEL * n_seen)
        return ~seen & (rules | rules.T)

    def one_hot(self, codes: Tensor, known: Tensor | None = None) -> Tensor:
        values = torch.ones_like(codes) if known is None else known
        blank = self.log_shares.new_zeros(len(codes), len(self.log_shares))
        return blank.scatter_(1, codes + self.starts, values.to(blank))

    def logits(self, codes: Tensor, known: Tensor) -> Sequence[Tensor]:
        inputs = self.one_hot(codes, known)
        logits = self.network(4 * inputs) + self.log_shares  # so few are set that they must be loud
        if len(self.clashes):
            logits = logits - _CLASH * (inputs @ self.clashes.to(inputs))
        return logits.split(self.sizes, dim=1)

    def surprise(self, codes: Tensor, uniform: Tensor) -> Tensor:
        """The mean negative log likelihood of a code, given those before a random one.

        Half of the rows have their columns in the usual order, and the others in a random one.
        `uniform` noise, with two more columns than `codes`, settles all that.
        """
        keys, (usual, place) = uniform[:, 2:], uniform[:, :2, None].unbind(dim=1)
        order = torch.arange(len(self.sizes), device=keys.device)
        known = torch.where(usual < 0.5, order, keys.argsort()) < (place * len(order)).long()
        pairs = zip(self.logits(codes, known), codes.T, strict=True)
        losses = [nn.functional.cross_entropy(*pair, reduction="none") for pair in pairs]
        return ((torch.stack(losses, dim=1) * ~known).sum(dim=1) / (~known).sum(dim=1)).mean()

    def draw(self, given: dict[int, int], uniform: Tensor) -> Tensor:
        """Rows of codes, from `uniform` noise of shape (n, columns)."""
        codes = torch.zeros_like(uniform, dtype=torch.long)
        known = torch.zeros_like(uniform, dtype=torch.bool)
        for column, code in given.items():
            codes[:, column], known[:, column] = code, True
        for column in sorted(set(range(len(self.sizes))) - set(given)):
            bounds = self.logits(codes, known)[column].softmax(dim=1).cumsum(dim=1)
            passed = bounds[:, :-1] < uniform[:, column, None] * bounds[:, -1:]
            codes[:, column] = passed.sum(dim=1)
            known[:, column] = True
        return codes
