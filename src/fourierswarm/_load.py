"""Opens any saved model."""

from importlib import import_module
from typing import Any

from fourierswarm import storage
from fourierswarm._files import PathLike

_KINDS = {
    "ImageGenerator": "generators.images.generator",
    "Monitor": "monitoring.monitor",
    "ParticleClassifier": "estimators.classification",
    "ParticleFeatures": "estimators.transformer",
    "ParticleKernel": "core.kernel",
    "ParticleRegressor": "estimators.regression",
    "TableGenerator": "generators.tables.generator",
    "TableKernel": "estimators.table_kernel",
}


def load(path: PathLike) -> Any:
    """Open a file written by a model's ``save``. It runs no code from the file.

    Raises
    ------
    ValueError
        If the file is damaged, foreign, or from a newer version.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> fs.ParticleKernel([[1.0, 2.0]]).save("kernel.safetensors")
    >>> fs.load("kernel.safetensors").frequencies
    array([[1., 2.]])
    """
    saved = storage.read(path)
    if str(saved.kind) not in _KINDS:
        raise ValueError(
            f"{path} holds an unknown kind of model, {saved.kind!r}: upgrade fourierswarm"
        )
    home = import_module(f"fourierswarm.{_KINDS[saved.kind]}")
    try:
        return getattr(home, saved.kind)._restore(saved)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: it is not a whole {saved.kind} ({error})") from error
