"""Opens any saved model."""

from typing import Any

import fourierswarm
from fourierswarm import storage

_KINDS = ("ImageGenerator", "ParticleKernel")


def load(path: storage.PathLike) -> Any:
    """Open a file written by a model's ``save``. It runs no code from the file.

    Raises
    ------
    ValueError
        If the file is damaged, foreign, or from a newer version.
    """
    saved = storage.read(path)
    if saved.kind not in _KINDS:
        raise ValueError(
            f"{path} holds an unknown kind of model, {saved.kind!r}: upgrade fourierswarm"
        )
    try:
        return getattr(fourierswarm, saved.kind)._restore(saved)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: it is not a whole {saved.kind} ({error})") from error
