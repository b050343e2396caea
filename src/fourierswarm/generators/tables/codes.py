"""The network that makes a row's codes: its categories, gaps and point masses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.generators.tables.mlp import mlp

MIN_EVIDENCE = 25.0  # −log of the chance that a pattern is an accident, for it to become a rule
_FORBIDDEN_LOGIT = 15.0  # taken off a level that the known codes forbid: odds of 1 in 3 million
_MAX_PAIRED = 1500  # levels in all; the matrix of their pairs is saved with the model
_ROWS_PER_LEVEL = 10  # with fewer rows for each partner seen, unseen partners are still likely
_INPUT_GAIN = 4.0  # few one-hot inputs are set, so they are scaled up


class CodeModel(nn.Module):
    """An order-agnostic autoregressive model: it predicts each code from any of the others.

    A code has no gradient for the MMD to update_ema, so this network learns by likelihood.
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
        paired = sum(sizes) if sum(sizes) <= _MAX_PAIRED else 0
        self.register_buffer("forbidden", torch.zeros(paired, paired, dtype=torch.bool))
        self.network = mlp(sum(sizes), width, sum(sizes), depth=2)

    def initialise(self, codes: Tensor) -> None:
        """Begin with columns that are independent, but for the forbidden pairs."""
        counts = torch.bincount((codes + self.starts).ravel(), minlength=len(self.log_shares))
        self.log_shares.copy_((counts / len(codes)).clamp(min=1e-30).log())
        if len(self.forbidden):
            together = sum(part.T @ part for part in map(self.one_hot, codes.split(4096)))
            self.forbidden.copy_(self._forbidden(torch.as_tensor(together) > 0, counts.float()))

    def _forbidden(self, seen: Tensor, counts: Tensor) -> Tensor:
        """A code forbids the levels never seen with it, if that is far beyond chance."""
        columns = torch.block_diag(*(counts.new_ones(size, size) for size in self.sizes))
        n_seen, reach = seen.float() @ columns, (seen * self.log_shares.exp()) @ columns
        evidence = -(counts[:, None] - n_seen) * reach.clamp(min=1e-9).log()
        rules = (evidence > MIN_EVIDENCE) & (counts[:, None] >= _ROWS_PER_LEVEL * n_seen)
        return ~seen & (rules | rules.T)

    def one_hot(self, codes: Tensor, known: Tensor | None = None) -> Tensor:
        values = torch.ones_like(codes) if known is None else known
        blank = self.log_shares.new_zeros(len(codes), len(self.log_shares))
        return blank.scatter_(1, codes + self.starts, values.to(blank))

    def logits(self, codes: Tensor, known: Tensor) -> Sequence[Tensor]:
        inputs = self.one_hot(codes, known)
        logits = self.network(_INPUT_GAIN * inputs) + self.log_shares
        if len(self.forbidden):
            logits = logits - _FORBIDDEN_LOGIT * (inputs @ self.forbidden.to(inputs))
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
