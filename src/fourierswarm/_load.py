"""Opens any saved model."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from fourierswarm import storage
from fourierswarm._files import PathLike

# Each kind's module, and its module in `legacy`. They load on first use, as some need torch.
_KINDS = {
    "Balance": ("weighting.result", None),
    "ImageGenerator": ("generators.images.generator", "generators"),
    "Monitor": ("monitoring.monitor", "monitors"),
    "ParticleClassifier": ("estimators.classification", "estimators"),
    "ParticleFeatures": ("estimators.transformer", "estimators"),
    "ParticleKernel": ("core.kernel", "estimators"),
    "ParticleRegressor": ("estimators.regression", "estimators"),
    "TableGenerator": ("generators.tables.generator", "generators"),
    "TableKernel": ("estimators.table_kernel", "estimators"),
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
    return unpickle(path, None)


def unpickle(source: PathLike | bytes, subclass: Any) -> Any:
    """The model in a file or its bytes, as a user's `subclass` if given. Pickles name this."""
    saved = read(source)
    home = import_module(f"fourierswarm.{_KINDS[saved.kind][0]}")
    with _as_damage(storage.name_of(source), saved.kind):
        return (subclass or getattr(home, saved.kind))._restore(saved)


def from_old_pickle(kind: str, state: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """An estimator's attributes and its model, from the `state` that an earlier release pickled."""
    return import_module("fourierswarm.legacy.pickles").upgraded(kind, state)


def read(source: PathLike | bytes) -> storage.Saved:
    """A file's contents in the current format, whichever release wrote it."""
    saved, path = storage.read(source), storage.name_of(source)
    checksums = import_module("fourierswarm.legacy.checksums")
    if not saved.has_checksum and not checksums.predates_checksums(saved):
        raise ValueError(f"{path} is damaged: it has lost its checksum")
    if str(saved.kind) not in _KINDS:
        raise ValueError(
            f"{path} holds an unknown kind of model, {saved.kind!r}: upgrade fourierswarm"
        )
    if _KINDS[saved.kind][1] is None:  # no earlier format had it
        return saved
    # A migrated model can hold a record that only `legacy` defines, also once it is saved again.
    legacy = import_module(f"fourierswarm.legacy.{_KINDS[saved.kind][1]}")
    with _as_damage(path, saved.kind):
        return legacy.migrate(saved) if saved.format < storage.FORMAT_VERSION else saved


@contextmanager
def _as_damage(path: PathLike, kind: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: it is not a whole {kind} ({error})") from error
