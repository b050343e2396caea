"""Data-parallel training on `torch.distributed`. Alone, each function leaves its input as it is.

Every rank draws the same batch and works on its own shard of it, so the ranks together take the
step that one process would.
"""

import atexit
import os
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch import distributed as dist

from fourierswarm.core.arrays import on_device

Value = TypeVar("Value")
Rows = TypeVar("Rows", Tensor, np.ndarray)


def n_ranks() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def is_leader() -> bool:
    """Whether this process is the one that writes and reports."""
    return n_ranks() == 1 or dist.get_rank() == 0


def join(device: str) -> None:
    """Under ``torchrun``, join the other processes for good, unless the caller has already."""
    device = str(device)
    if "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > n_ranks():
        rank = int(os.environ["LOCAL_RANK"])
        on_gpus = device.startswith("cuda")
        if on_gpus and device not in ("cuda", f"cuda:{rank}"):
            raise ValueError(f"each process needs a GPU of its own: give cuda, and not {device}")
        on_device(np.empty(0), f"cuda:{rank}" if on_gpus else device)
        if on_gpus:
            torch.cuda.set_device(rank)
        dist.init_process_group("nccl" if on_gpus else "gloo")
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())


def shard(rows: Rows) -> Rows:
    """This rank's part of a batch that every rank has drawn."""
    return rows if n_ranks() == 1 else rows[dist.get_rank() :: n_ranks()]


def as_the_leader(value: Value) -> Value:
    """The first rank's `value`."""
    box = [value]
    if n_ranks() > 1:
        dist.broadcast_object_list(box, 0)
    return box[0]


def follow_the_leader(tensors: Sequence[Tensor]) -> None:
    """Overwrite `tensors` with the first rank's, which rounding on other machines could miss."""
    for tensor in tensors if n_ranks() > 1 else ():
        if tensor.numel():
            dist.broadcast(message := _sendable(tensor), 0)
            tensor.copy_(message)


def everyones(value: Value) -> list[Value]:
    """Each rank's `value`, in order."""
    values = [value] * n_ranks()
    if n_ranks() > 1:
        dist.all_gather_object(values, value)
    return values


def gathered(rows: Tensor) -> Tensor:
    """All the ranks' rows. The gradient of this rank's own is scaled as in `pooled_mean`."""
    if n_ranks() == 1:
        return rows
    parts = [part.to(rows.device) for part in everyones(rows.detach().cpu().clone())]
    parts[dist.get_rank()] = rows.detach() + (rows - rows.detach()) * n_ranks()
    return torch.cat(parts)


def pooled_mean(mean: Tensor, count: int) -> tuple[Tensor, int]:
    """The mean over all the ranks' rows, from each one's own, and the number of those rows.

    Its gradient is scaled so that averaging over the ranks, as DDP does, gives the true one.
    """
    if n_ranks() == 1:
        return mean, count
    sums = torch.cat([count * mean.detach(), mean.new_tensor([count])])
    dist.all_reduce(message := _sendable(sums))
    sums = message.to(mean.device)
    total = round(sums[-1].item())
    return sums[:-1] / total + (mean - mean.detach()) * (n_ranks() * count / total), total


def average_gradients(parameters: Sequence[Tensor]) -> None:
    """Give every rank the mean of their gradients, in one message."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    if n_ranks() > 1 and gradients:
        flat = torch.cat([gradient.reshape(-1) for gradient in gradients]) / n_ranks()
        dist.all_reduce(flat := _sendable(flat))
        means = flat.split([gradient.numel() for gradient in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view(gradient.shape))


def _sendable(tensor: Tensor) -> Tensor:
    """NCCL takes only CUDA tensors."""
    return (tensor.cuda() if dist.get_backend() == "nccl" else tensor).contiguous()
