"""Pretrained networks in whose features pictures are scored."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fourierswarm._extras import require
from fourierswarm._files import PathLike
from fourierswarm._notes import listed, notify
from fourierswarm.core.arrays import on_device, to_numpy
from fourierswarm.io.pixels import for_display

DEFAULT_ENCODER = "facebook/dinov2-small"
_SIDE = 70  # five of DINOv2's patches: more than any input has, at a tenth of the cost of 224
_IMAGENET_MEAN = (0.485, 0.456, 0.406)  # by channel
_IMAGENET_STD = (0.229, 0.224, 0.225)


class Encoder(NamedTuple):
    """`encode` maps uint8 pictures to their features, and to class logits or None."""

    name: str
    encode: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]


def hub_encoder(name: str, device: str = "cpu") -> Encoder:
    """The picture features of a ``transformers`` model, from the hub or a folder."""
    for package in ("torch", "transformers"):
        require(package, "evaluate", "Scoring pictures in a pretrained encoder")
    import torch
    import transformers

    on_device(np.empty(0), device)
    transformers.logging.disable_progress_bar()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would report each weight of an unused head
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"cannot load the encoder {name!r}: {reason}") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    has_text_too = hasattr(model, "get_image_features")  # as CLIP has
    if model.main_input_name != "pixel_values" and not has_text_too:
        raise ValueError(f"the encoder {name!r} is not a model of pictures")
    untrained = sorted(loading["missing_keys"])  # a classifier's file has no pooler
    if lacking := [key for key in untrained if "pooler" not in key.split(".")]:
        raise ValueError(f"the encoder {name!r} lacks the weights {listed(lacking)}")
    model.eval().to(device)
    config = getattr(model.config, "vision_config", model.config)
    # Other transformers insist on the size that they were trained at.
    side = _SIDE if "dinov2" in config.model_type else getattr(config, "image_size", _SIDE)
    mean, std = _normalisation(name)

    @torch.no_grad()
    def encode(images: np.ndarray) -> tuple[np.ndarray, None]:
        scaled = (for_display(images) / 255 - mean) / std
        pixels = torch.tensor(scaled, dtype=model.dtype).permute(0, 3, 1, 2)
        pixels = torch.nn.functional.interpolate(pixels, size=(side, side), mode="bicubic")
        output = (model.get_image_features if has_text_too else model)(
            pixel_values=pixels.to(device)
        )
        if not torch.is_tensor(output):
            pooled = None if untrained else getattr(output, "pooler_output", None)
            output = output.last_hidden_state[:, 0] if pooled is None else pooled  # the class token
        return to_numpy(output.flatten(1)).astype(np.float64), None

    return Encoder(f"{name} at {side} px", encode)


def _normalisation(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation by channel that a model was trained with."""
    import transformers

    try:
        settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
    except OSError:
        notify(f"the encoder {name!r} does not say how it scales pixels, so ImageNet's way is used")
        settings = {}
    if not settings.get("do_normalize", True):
        return np.zeros(3), np.ones(3)
    mean, std = settings.get("image_mean", _IMAGENET_MEAN), settings.get("image_std", _IMAGENET_STD)
    return np.array(mean), np.array(std)


def inception_encoder(weights: PathLike, device: str = "cpu") -> Encoder:
    """The 2015 Inception network of ``torch-fidelity``, the only one whose distance is the FID."""
    if not Path(weights).is_file():
        raise FileNotFoundError(f"{weights}: no such file of Inception weights")
    require("torch_fidelity", "fid", "The true FID")
    import torch
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    on_device(np.empty(0), device)
    try:
        # torch-fidelity would unpickle the file, which can run code, so it gets the tensors alone.
        torch.save(torch.load(weights, "cpu", weights_only=True), tensors := io.BytesIO())
        tensors.seek(0)
        outputs = ["2048", "logits_unbiased"]
        model = FeatureExtractorInceptionV3("inception-v3-compat", outputs, tensors)
    except Exception as error:  # torch.load raises many kinds
        raise ValueError(f"{weights} does not hold torch-fidelity's Inception weights") from error
    model.eval().to(device)

    @torch.no_grad()
    def encode(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = torch.tensor(for_display(images), device=device).permute(0, 3, 1, 2)
        features, logits = model(pixels)
        return to_numpy(features).astype(np.float64), to_numpy(logits).astype(np.float64)

    return Encoder("Inception (2015 weights)", encode)
