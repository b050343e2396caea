"""Pretrained networks in whose features pictures are scored."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fourierswarm._downloads import WEIGHTS_FILE, HubModel, download
from fourierswarm._extras import require
from fourierswarm._files import PathLike
from fourierswarm._notes import listed, notify
from fourierswarm.core.arrays import on_device, to_numpy
from fourierswarm.io.pictures.pixels import for_display

DINOV2 = HubModel(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    88,
    {
        "config.json": "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        "preprocessor_config.json": (
            "14e780d86fa1861f8751f868d7f45425b5feb55c38ca26f152ca5097ab30f828"
        ),
        WEIGHTS_FILE: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    },
)
INCEPTION = HubModel(
    "timm/inception_v3.tv_in1k",
    "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    96,
    {WEIGHTS_FILE: "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb"},
)
DEFAULT_ENCODER = DINOV2.name

PictureFeatures = tuple[np.ndarray, np.ndarray | None]  # features, and class logits or None


class PictureEncoder(NamedTuple):
    """A network by name. `encode` takes uint8 pictures."""

    name: str
    encode: Callable[[np.ndarray], PictureFeatures]


def joined(batches: Iterable[PictureFeatures]) -> PictureFeatures:
    """What an encoder gave for several batches, as one."""
    features, logits = zip(*batches, strict=True)
    return np.concatenate(features), None if logits[0] is None else np.concatenate(logits)


def hub_encoder(name: str, device: str = "cpu") -> PictureEncoder:
    """The picture features of a ``transformers`` model, from the hub or a folder."""
    for package in ("torch", "transformers"):
        require(package, "evaluate", "Scoring pictures in a pretrained encoder")
    import torch
    import transformers

    on_device(np.empty(0), device)
    source = name
    if name == DEFAULT_ENCODER:
        source = str(download(DINOV2, "name a folder that holds that model as the encoder"))
    transformers.logging.disable_progress_bar()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would report each weight of an unused head
    try:
        model, loading = transformers.AutoModel.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True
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
    # Five of DINOv2's patches: more than any input has, at a tenth of the cost of 224.
    default_side = 70
    # Other transformers insist on the size that they were trained at.
    side = (
        default_side
        if "dinov2" in config.model_type
        else getattr(config, "image_size", default_side)
    )
    if getattr(config, "mask_ratio", 0):  # a masked auto-encoder hides patches even in eval mode
        config.mask_ratio = 0.0
    mean, std = _normalisation(source)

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

    return PictureEncoder(f"{name} at {side} px", encode)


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
    imagenet_mean = (0.485, 0.456, 0.406)  # by channel
    imagenet_std = (0.229, 0.224, 0.225)
    mean, std = settings.get("image_mean", imagenet_mean), settings.get("image_std", imagenet_std)
    return np.array(mean), np.array(std)


def inception_encoder(device: str = "cpu") -> PictureEncoder:
    """Inception-v3 in torchvision's weights, a close relative of the one in published FIDs."""
    require("torch", "torch", "The FID")
    import safetensors.torch
    import torch

    from fourierswarm.evaluation.inception import Inception

    on_device(np.empty(0), device)
    folder = download(INCEPTION, "connect to huggingface.co once, or copy its cache to HF_HOME")
    model = Inception(safetensors.torch.load_file(folder / WEIGHTS_FILE)).to(device)

    @torch.no_grad()
    def encode(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        planes = torch.tensor(for_display(images), device=device).permute(0, 3, 1, 2)
        pixels = planes.float() / 127.5 - 1
        inception_batch = 4  # at 299 pixels, larger batches fall out of a CPU's cache
        features, logits = zip(*map(model, pixels.split(inception_batch)), strict=True)
        return to_numpy(torch.cat(features)).astype(float), to_numpy(torch.cat(logits)).astype(
            float
        )

    return PictureEncoder(f"torchvision's Inception-v3 ({INCEPTION.name})", encode)


def inception_2015_encoder(weights: PathLike, device: str = "cpu") -> PictureEncoder:
    """The 2015 Inception network of ``torch-fidelity``, in which FIDs are published."""
    if not Path(weights).is_file():
        raise FileNotFoundError(f"{weights}: no such file of Inception weights")
    require("torch_fidelity", "fid", "The FID in the 2015 weights")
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

    return PictureEncoder("Inception (2015 weights)", encode)
