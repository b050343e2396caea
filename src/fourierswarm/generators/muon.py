"""Muon (Jordan et al. 2024): SGD with momentum, whose update of each layer is orthogonalised.

A layer's gradient is dominated by a few directions. Giving all of them the same length lets the
rare ones be learned in a short run. torch's own Muon takes no convolutions, and needs bfloat16.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.5  # low, since the kernel that the gradient comes from keeps moving
# Odd quintics that together take singular values from 0.01 to 1 to near 1 (Newton–Schulz).
_POLYNOMIALS = (
    (4.0848, -6.8946, 2.9270),
    (3.9505, -6.3029, 2.6377),
    (3.7418, -5.5913, 2.3037),
    (2.8769, -3.1427, 1.2046),
)


class Muon(torch.optim.Optimizer):
    """For the weights of convolutions."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]  # it takes no closure
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight not in self.state:
                self.state[weight]["velocity"] = torch.zeros_like(weight)
            velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - _MOMENTUM)
            ahead = weight.grad.lerp(velocity, _MOMENTUM).movedim(1, -1)  # Nesterov's look-ahead
            update = orthogonalised(ahead.flatten(1))
            gain = max(update.shape[0] / update.shape[1], 1) ** 0.5
            weight.sub_(update.reshape(ahead.shape).movedim(-1, 1), alpha=gain * group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values near one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for linear, cubic, quintic in _POLYNOMIALS:
        gram = matrix @ matrix.T
        even = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, even, matrix, beta=linear)
    return matrix
