"""Pretrained weights from the Hugging Face hub, pinned to a revision and checked when opened."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fourierswarm._extras import require
from fourierswarm._notes import notify

WEIGHTS_FILE = "model.safetensors"


class HubModel(NamedTuple):
    """A model on the hub, with the SHA-256 of each file that is needed."""

    name: str
    revision: str
    megabytes: int
    checksums: Mapping[str, str]


def download(model: HubModel, cure: str) -> Path:
    """The model's folder in the hub's cache. `cure` says what to do if it cannot be had."""
    require("huggingface_hub", "torch", f"Downloading {model.name}")
    import huggingface_hub

    def cached(file: str) -> str | None:
        path = huggingface_hub.try_to_load_from_cache(model.name, file, revision=model.revision)
        return path if isinstance(path, str) else None

    if not all(map(cached, model.checksums)):
        notify(f"downloading {model.name} ({model.megabytes} MB) from huggingface.co, once")
    for file, expected in model.checksums.items():
        try:
            path = Path(
                cached(file)
                or huggingface_hub.hf_hub_download(model.name, file, revision=model.revision)
            )
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            raise OSError(
                f"the weights of {model.name} could not be downloaded "
                f"({type(error).__name__}): {cure}"
            ) from error
        if checksum(path) != expected:
            raise OSError(
                f"{file} of {model.name} does not match its known checksum: "
                f"delete {path.resolve()}, and it will be downloaded again"
            )
    return path.parent


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
