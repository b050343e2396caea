"""Pretrained networks in whose features pictures are scored."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fourierswarm._extras import require
from fourierswarm.io.pixels import for_display
from fourierswarm.storage import PathLike

DEFAULT_ENCODER = "facebook/dinov2-small"
_SIDE = 70  # five of DINOv2's patches: more than any input has, at a tenth of the cost of 224
_IMAGENET_MEAN = (0.485, 0.456, 0.406)  # by channel, as these networks were trained
_IMAGENET_STD = (0.229, 0.224, 0.225)


class Encoder(NamedTuple):
    """`encode` maps uint8 pictures to their features, and to class logits or None."""

    name: str
    encode: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]]


def hub_encoder(name: str, device: str = "cpu") -> Encoder:
    """The pooled output of a ``transformers`` vision model, from the hub or a folder."""
    for package in ("torch", "transformers"):
        require(package, "evaluate", "Scoring pictures in a pretrained encoder")
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"cannot load the encoder {name!r}: {reason}") from error
    if model.main_input_name != "pixel_values":
        raise ValueError(f"the encoder {name!r} is not a model of pictures")
    model.eval().to(device)
    # Other transformers insist on the size that they were trained at.
    side = (
        _SIDE if "dinov2" in model.config.model_type else getattr(model.config, "image_size", _SIDE)
    )

    @torch.no_grad()
    def encode(images: np.ndarray) -> tuple[np.ndarray, None]:
        scaled = (for_display(images) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        pixels = torch.tensor(scaled, dtype=model.dtype, device=device).permute(0, 3, 1, 2)
        pixels = torch.nn.functional.interpolate(pixels, size=(side, side), mode="bicubic")
        return model(pixel_values=pixels).pooler_output.flatten(1).double().cpu().numpy(), None

    return Encoder(f"{name} at {side} px", encode)


def inception_encoder(weights: PathLike, device: str = "cpu") -> Encoder:
    """The 2015 Inception network of ``torch-fidelity``, the only one whose distance is the FID."""
    if not Path(weights).is_file():
        raise FileNotFoundError(f"{weights}: no such file of Inception weights")
    require("torch_fidelity", "fid", "The true FID")
    import torch
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    try:
        model = FeatureExtractorInceptionV3(
            "inception-v3-compat", ["2048", "logits_unbiased"], str(weights)
        )
    except Exception as error:  # torch.load raises many kinds
        raise ValueError(f"{weights} does not hold torch-fidelity's Inception weights") from error
    model.eval().to(device)

    @torch.no_grad()
    def encode(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = torch.tensor(for_display(images), device=device).permute(0, 3, 1, 2)
        features, logits = model(pixels)
        return features.double().cpu().numpy(), logits.double().cpu().numpy()

    return Encoder("Inception (2015 weights)", encode)
