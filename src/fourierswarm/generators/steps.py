"""The pieces of a training step that the generators share."""

from collections.abc import Iterator, Mapping, Sequence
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


@contextmanager
def in_float32() -> Iterator[None]:
    """Set aside the caller's default dtype and autocast: the generators are built for float32."""
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        torch.set_default_dtype(usual)


def descend(
    optimiser: torch.optim.Optimizer, loss: Tensor, rate: float, max_norm: float | None = None
) -> None:
    """Take one step at `rate`, computing gradients for this optimiser's weights alone."""
    descend_together({optimiser: rate}, loss, max_norm)


def descend_together(
    rates: Mapping[torch.optim.Optimizer, float], loss: Tensor, max_norm: float | None = None
) -> None:
    """`descend`, for several optimisers that each have a rate and a part of the weights."""
    weights = []
    for optimiser, rate in rates.items():
        (group,) = optimiser.param_groups
        group["lr"] = rate
        weights += group["params"]
        optimiser.zero_grad()
    loss.backward(inputs=weights)
    parallel.average_gradients(weights)
    if max_norm is not None:
        nn.utils.clip_grad_norm_(weights, max_norm)
    for optimiser in rates:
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
