"""Finds the pretrained network's weights: in a folder, in the hub's cache, or by one download."""

from pathlib import Path

import safetensors.torch

from fourierswarm._extras import require
from fourierswarm._files import PathLike
from fourierswarm._notes import notify
from fourierswarm.generators.images.resnet import ResNet18
from fourierswarm.nn import parallel

MODEL = "timm/resnet18.a1_in1k"
_FILE = "model.safetensors"


class WeightsUnavailableError(OSError):
    """The weights are not on this machine, and could not be downloaded."""


def load_network(folder: PathLike | None) -> ResNet18:
    """The network, from `folder` (or the file itself) if one is named, and else by name."""
    path = weights_by_name() if folder is None else Path(folder)
    path = path / _FILE if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file; it should hold the weights of {MODEL}")
    try:
        weights = safetensors.torch.load_file(path)
        if "layer1.2.conv1.weight" in weights or "layer1.0.conv3.weight" in weights:
            raise KeyError("it is a deeper ResNet")
        return ResNet18(weights)
    except (KeyError, RuntimeError, safetensors.SafetensorError) as error:
        raise ValueError(
            f"{path} does not hold the weights of a ResNet-18: use the {_FILE} of {MODEL}"
        ) from error


def weights_by_name() -> Path:
    """The file in the hub's cache. If any process lacks it, all raise, so that they act alike."""
    path, failure = Path(), None
    try:
        path = _cached_or_downloaded()
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        failure = type(error).__name__
    if reasons := [reason for reason in parallel.everyones(failure) if reason]:
        raise WeightsUnavailableError(
            f"the weights of {MODEL} could not be downloaded ({reasons[0]}); name a folder that "
            f"holds its {_FILE} with --encoder-weights, or encoder_weights= in Python"
        )
    return path


def _cached_or_downloaded() -> Path:
    require("huggingface_hub", "torch", "Downloading the pretrained network")
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(MODEL, _FILE)
    if isinstance(cached, str):
        return Path(cached)
    notify(f"downloading {MODEL} (47 MB) from huggingface.co, once, to train on its features")
    return Path(huggingface_hub.hf_hub_download(MODEL, _FILE))
