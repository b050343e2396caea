"""The pieces of a training step that the generators share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.nn import parallel


def schedule(fraction: float) -> float:
    """A short warm-up, a plateau, and a linear decay over the second half."""
    return min(0.05 + 30 * fraction, 1.0, 2 * (1 - fraction))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Build networks from `seed`, and leave torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def descend(
    optimiser: torch.optim.Optimizer, loss: Tensor, rate: float, max_norm: float | None = None
) -> None:
    """Take one step at `rate`, computing gradients for this optimiser's weights alone."""
    (group,) = optimiser.param_groups
    group["lr"] = rate
    optimiser.zero_grad()
    loss.backward(inputs=group["params"])
    parallel.average_gradients(group["params"])
    if max_norm is not None:
        nn.utils.clip_grad_norm_(group["params"], max_norm)
    optimiser.step()


def draw(rows: Tensor, size: int, rng: np.random.Generator) -> Tensor:
    """This process's shard of a batch of `rows`, drawn with replacement."""
    return rows[parallel.shard(rng.integers(len(rows), size=size))]


def noise(shape: Sequence[int], rng: np.random.Generator, device: torch.device) -> Tensor:
    """Standard normal numbers. NumPy draws them, so that every device gets the same."""
    return torch.from_numpy(rng.standard_normal(tuple(shape), dtype=np.float32)).to(device)


@torch.no_grad()
def update_ema(average: nn.Module, network: nn.Module, n_updates: int) -> None:
    """Update an exponential moving average whose span is about a twentieth of the updates."""
    pairs = zip(average.state_dict().values(), network.state_dict().values(), strict=True)
    for averaged, current in pairs:
        if averaged.is_floating_point():
            averaged.lerp_(current, min(20 / n_updates, 1.0))
