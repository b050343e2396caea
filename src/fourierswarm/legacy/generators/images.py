"""Generators of pictures from formats 1 and 2, in the layout of format 3.

The networks and the kernel that ``kernel_`` shows are kept. The other kernels start afresh, which
loses little: their particles live for 20 steps.
"""

from collections.abc import Mapping

import numpy as np
from torch import nn

from fourierswarm.core.arrays import to_numpy
from fourierswarm.generators.images.drawings import kernels_for
from fourierswarm.generators.images.generator import PictureDescription
from fourierswarm.generators.images.recipe import ImageRecipe
from fourierswarm.io.pictures.pixels import Layout
from fourierswarm.legacy.generators.names import renamed
from fourierswarm.legacy.generators.refiner import RefinerDescription
from fourierswarm.storage import Saved

# The arrays that are kept, by the start of their names then and now.
_UNCHANGED = {name: name for name in ("module/generator.", "module/average.", "module/n_updates")}
_OF_PHOTOGRAPHS = _UNCHANGED | {
    "module/mixture.": "module/mixture.",
    "module/pixel_components.": "module/coder.pixels.",
    "module/content_components.": "module/coder.contents.",
    "module/kernels.4.mmd2.": "module/loss.terms.4.mmd2.",
    "module/n_entries": "module/n_coded",
}
_OF_DRAWINGS = _UNCHANGED | {
    "module/space.": "module/",
    "module/mmd2.": "module/terms.0.mmd2.",
    "encoder/": "encoder/",
}


def migrated(saved: Saved) -> tuple[ImageRecipe, PictureDescription, dict[str, np.ndarray]]:
    """The recipe, the description and the weights."""
    old, arrays = saved.metadata, dict(saved.arrays)
    recipe, layout = ImageRecipe(**old["recipe"]), Layout(**old["layout"])
    if recipe.encoder == "pretrained":
        arrays = _state(recipe.image_loss(old["seed"]), "module/loss.")
        arrays |= _kept(saved.arrays, _OF_PHOTOGRAPHS)
        arrays["module/offsets"] = np.zeros_like(arrays["module/mixture.means"])
    elif recipe.encoder == "frozen":
        kernels = kernels_for(layout.shape, recipe, old["seed"])
        arrays = _state(kernels, "module/terms.")  # type: ignore[arg-type]
        arrays.pop("module/terms.0.mmd2.bandwidths", None)  # loading infers it
        arrays |= _kept(saved.arrays, _OF_DRAWINGS) | {"module/is_whitened": np.array(False)}
    describe = RefinerDescription if recipe.encoder == "pretrained" else PictureDescription
    description = describe(layout, old.get("labels", []), old.get("labels_sha256"))
    return recipe, description, renamed(arrays, average="ema", space="critic")


def _state(module: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    return {prefix + name: to_numpy(tensor) for name, tensor in module.state_dict().items()}


def _kept(arrays: Mapping[str, np.ndarray], starts: Mapping[str, str]) -> dict[str, np.ndarray]:
    return {
        starts[old] + name.removeprefix(old): array
        for name, array in arrays.items()
        for old in filter(name.startswith, starts)
    }
