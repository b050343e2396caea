"""What the three estimators share: learning the kernel and its readout, and saving them."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fourierswarm import _compat, storage
from fourierswarm._limits import check_memory
from fourierswarm._progress import progress_bar
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.arrays import check_count
from fourierswarm.core.backends import fused
from fourierswarm.core.objectives import objective_named
from fourierswarm.estimators import cloud, inputs, readout
from fourierswarm.estimators.encoder import TableEncoder
from fourierswarm.estimators.importance import importances
from fourierswarm.estimators.kernel import TableKernel
from fourierswarm.estimators.outputs import Outputs
from fourierswarm.estimators.rows import Batch, Rows, row_chunks, split

_FEWEST_PARTICLES = 64  # fewer make the kernel itself noisy
_MOST_PARTICLES = 2048  # the readout's cost grows with the square of their number

Documented = TypeVar("Documented", bound=type)
RandomState = int | np.random.Generator | np.random.RandomState | None

PARAMETERS = """
    n_particles : int or "auto"
        ``"auto"`` is half the number of rows, from 64 up to 2,048. Time grows with its square.
    objective : {"ridge", "centered", "alignment", "risk"}
        What the particles follow. ``"ridge"``, the leave-one-out error, predicts best.
    base : {"gaussian", "matern", "laplacian", "multiscale", "uniform"}
        Where the particles start; a quarter start on single columns instead.
    n_steps : int or "auto"
        The most steps that they take; with 0, only the kernel's overall scale is learned.
    batch_size : int
        The most rows in a step.
    early_stopping : bool
        Stop when the rows that `fit` holds out are predicted clearly worse than before.
    verbose : bool
        Show a progress bar on standard error.
    random_state : int, Generator or RandomState, optional
"""

ATTRIBUTES = """
    kernel_ : ParticleKernel
        It takes the same raw columns as `fit`, so it serves as ``SVC(kernel=...)``.
    feature_importances_ : array of shape (n_features_in_,)
        Each column's share of how much the predictions change when one column is shuffled.
    n_iter_ : int
        The steps that the particles took.
"""


def documented(cls: Documented) -> Documented:
    """Fill the shared parameters and attributes into a class's docstring."""
    for mark, text in (("{parameters}", PARAMETERS), ("{attributes}", ATTRIBUTES)):
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace(mark, text.strip())
    return cls


class ParticleEstimator(BaseEstimator):
    """Subclasses say what the targets are, and what to make of the readout."""

    _ARRAYS: ClassVar[tuple[str, ...]] = ()  # the fitted attributes that a subclass saves

    def __init__(
        self,
        n_particles: int | str = "auto",
        *,
        objective: str = "ridge",
        base: str = "gaussian",
        n_steps: int | str = "auto",
        batch_size: int = 512,
        early_stopping: bool = True,
        verbose: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_particles, self.objective, self.base = n_particles, objective, base
        self.n_steps, self.batch_size, self.early_stopping = n_steps, batch_size, early_stopping
        self.verbose, self.random_state = verbose, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def __setstate__(self, fields: dict[str, object]) -> None:
        super().__setstate__(_compat.with_current_names("ParticleEstimator", fields))

    def save(self, path: storage.PathLike) -> None:
        """Write the model to a file that `fourierswarm.load` opens."""
        check_is_fitted(self)
        storage.write(path, self._saved())

    def _learn(
        self, frame: pd.DataFrame, targets: Outputs, weights: np.ndarray
    ) -> tuple[readout.Ridge, Batch]:
        """Set the shared attributes; give the readout, and the rows that validated it."""
        (kept,) = np.nonzero(weights > 1e-12 * weights.max())
        if len(kept) < 2:
            raise ValueError("fitting needs at least 2 rows with a weight, and there is 1 sample")
        n_particles, n_steps = self._sizes(len(kept))
        objective, rng = objective_named(self.objective), self._rng()
        encoder = TableEncoder.fit(frame)
        rows = Rows(frame, kept, encoder, targets, weights / weights[kept].mean())
        parts = split(rows, rng)
        with progress_bar("fitting", shown=self.verbose) as update:
            found = cloud.move(
                cloud.draw(parts.learning.x, n_particles, self.base, rng),
                parts,
                objective,
                n_steps,
                self.batch_size,
                self.early_stopping,
                rng,
                lambda done: update(0.3 * done, "moving the particles"),
            )
            update(0.3, "choosing their scale")
            found = cloud.rescale(found, parts)
            chunks = rows.chunks(lambda done: update(0.55 + 0.4 * done, "fitting the readout"))
            features = partial(fused.features, frequencies=found.frequencies)
            ridge = readout.fit(features, chunks, parts.validation, found.penalty)
        self.feature_importances_ = importances(
            parts.sample.x, encoder.owners, frame.shape[1], found.frequencies, ridge.weights
        )
        self.kernel_ = TableKernel(found.frequencies, encoder, history=found.history)
        self.n_iter_ = len(found.history)
        return ridge, parts.validation

    def _sizes(self, n_rows: int) -> tuple[int, int]:
        n_particles, n_steps = self.n_particles, self.n_steps
        if n_particles == "auto":
            n_particles = int(np.clip(n_rows // 2, _FEWEST_PARTICLES, _MOST_PARTICLES))
        if n_steps == "auto":
            n_steps = int(np.clip(max(2.5 * n_rows**0.5, n_rows / 16), 30, 400))
        check_count(n_particles, "n_particles")
        check_count(n_steps, "n_steps", minimum=0)
        check_count(self.batch_size, "batch_size", minimum=4)
        check_memory(64 * int(n_particles) ** 2, f"{n_particles:,} particles", "lower n_particles")
        check_memory(32 * min(self.batch_size, n_rows) ** 2, "a batch", "lower batch_size")
        return int(n_particles), int(n_steps)

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return self.random_state
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

    def _features(self, x: TableLike) -> Iterator[np.ndarray]:
        """The features of raw rows, a chunk at a time. Float64 keeps a row's own, in any chunk."""
        check_is_fitted(self)
        frame, encoder = inputs.table(self, x, reset=False), self.kernel_.encoder
        for rows in row_chunks(len(frame), len(encoder.owners)):
            encoded = encoder.encode(frame.iloc[rows], rows.start)
            yield fused.features(encoded, self.kernel_.frequencies)

    def _saved(self) -> storage.Saved:
        kernel, parameters = self.kernel_._saved(), self.get_params()
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        names = getattr(self, "feature_names_in_", None)
        metadata = {"parameters": parameters, "names": None if names is None else names.tolist()}
        arrays = {name: getattr(self, name) for name in ("feature_importances_", *self._ARRAYS)}
        kind = next(cls for cls in type(self).__mro__ if ParticleEstimator in cls.__bases__)
        return storage.Saved(
            kind.__name__, {**kernel.arrays, **arrays}, {**kernel.metadata, **metadata}
        )

    @classmethod
    def _restore(cls, saved: storage.Saved) -> Self:
        model = cls(**saved.metadata["parameters"])
        arrays = _compat.with_current_names("ParticleEstimator", saved.arrays)
        for name in ("feature_importances_", *cls._ARRAYS):
            setattr(model, name, arrays[name])
        model.kernel_ = TableKernel._restore(saved)
        model.n_features_in_ = len(model.kernel_.encoder.columns)
        model.n_iter_ = len(model.kernel_.history)
        if saved.metadata["names"] is not None:
            model.feature_names_in_ = np.array(saved.metadata["names"], object)
        return model
