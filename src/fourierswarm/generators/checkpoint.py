"""A trainer's weights and optimisers, to and from flat named arrays."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch

from fourierswarm._files import PathLike
from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.training import Trainer


def unfinished_path(path: PathLike) -> Path:
    """Where a new run is saved until it finishes, so that the model at `path` stays as it is."""
    return Path(path).with_stem(f"{Path(path).stem}-unfinished")


def latest_path(path: PathLike) -> Path:
    """The file from which a run that was told to save at `path` goes on."""
    return unfinished_path(path) if unfinished_path(path).exists() else Path(path)


def to_arrays(trainer: Trainer) -> dict[str, np.ndarray]:
    """All that the next step depends on. NaN is refused, so it never replaces a good file."""
    tensors = {f"module/{name}": tensor for name, tensor in trainer.state_dict().items()}
    for name, optimiser in trainer.optimisers.items():
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": tensor for key, tensor in moments.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise FloatingPointError("the weights became NaN")
    return {name: to_numpy(each) for name, each in tensors.items()}


def check_fits(build: Callable[[], Trainer], arrays: Mapping[str, np.ndarray]) -> None:
    """Refuse a file whose metadata describes a larger module than its arrays could fill."""
    with torch.device("meta"):
        described = sum(tensor.numel() for tensor in build().state_dict().values())
    if described > sum(array.size for array in arrays.values()):
        raise ValueError(f"it describes {described:,} weights, and holds fewer")


def from_arrays(trainer: Trainer, arrays: Mapping[str, np.ndarray]) -> None:
    """Put back what `to_arrays` took."""

    def under(prefix: str) -> dict[str, torch.Tensor]:
        names = (name for name in arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in names}

    trainer.load_state_dict(under("module/"))
    for name, optimiser in trainer.optimisers.items():
        parameters = optimiser.param_groups[0]["params"]
        state = {}
        for index, parameter in enumerate(parameters):
            if moments := under(f"{name}/{index}/"):
                # The fused optimisers assume that a moment is laid out in memory as its parameter.
                state[index] = {
                    key: torch.empty_like(parameter).copy_(moment) if moment.ndim else moment
                    for key, moment in moments.items()
                }
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
