"""What the three estimators share: learning the kernel and its readout, and saving them."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fourierswarm import _compat, storage
from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm._progress import progress_bar
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.core import cluster
from fourierswarm.core.arrays import check_count
from fourierswarm.core.objectives import objective_named
from fourierswarm.estimators import cloud, inputs, parts, rows
from fourierswarm.estimators.encoder import TableEncoder
from fourierswarm.estimators.exact import ExactReadout
from fourierswarm.estimators.extrapolation import Extrapolation
from fourierswarm.estimators.holdout import warn_of_dependence
from fourierswarm.estimators.kernel import TableKernel
from fourierswarm.estimators.outputs import ClassTotals, Outputs
from fourierswarm.estimators.rows import RowEncoder, Split
from fourierswarm.estimators.source import RawRows
from fourierswarm.estimators.training import Trained, fit_readout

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

FIT_PARAMETERS = """
        `X` may have categories, dates and gaps. It may also be a Dask frame or array, or a file's
        path, and then need not fit in memory. Each other argument has a value for every row, or is
        the name of a column of `X`.

        Give `time` (True for the rows' order) if rows depend on the ones before them: the latest
        rows are then the held-out ones, which choose the settings and calibrate. Give `groups` if
        rows come in groups, such as one patient's: whole groups are held out, and the column is
        not learned from.
"""


def documented(cls: Documented) -> Documented:
    """Fill the shared text into the docstrings of a class and its `fit`."""
    for mark, text in (("{parameters}", PARAMETERS), ("{attributes}", ATTRIBUTES)):
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace(mark, text.strip())
    fit = vars(cls)["fit"]
    fit.__doc__ = fit.__doc__ and fit.__doc__.replace("{fit_parameters}", FIT_PARAMETERS.strip())
    return cls


class ParticleEstimator(BaseEstimator):
    """Subclasses say what the targets are, and what to make of the readout."""

    _ARRAYS: ClassVar[tuple[str, ...]] = ()  # the fitted arrays that a subclass saves
    _PARTS: ClassVar[dict[str, type]] = {"_extrapolation": Extrapolation}  # and what it may have
    _extrapolation: Extrapolation = None  # type: ignore[assignment]  # None in format 1
    _exact: ExactReadout | None = None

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

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `fourierswarm.load` opens."""
        check_is_fitted(self)
        storage.write(path, self._saved())

    @property
    def knows_ranges(self) -> bool:
        """Whether `outside_range` can answer: models of format 1 kept no ranges."""
        return self._extrapolation is not None

    def outside_range(self, X: TableLike) -> np.ndarray:
        """Whether each row has a number or a date outside that column's range in training."""
        check_is_fitted(self)
        if not self.knows_ranges:
            raise ValueError(
                "this model was fitted by an earlier version, which kept no ranges: fit it again"
            )
        return self._map(X, self._is_outside)

    def _is_outside(self, x: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self._extrapolation.excess(x), axis=1) > 0

    def _encode_targets(self, sample: RawRows, classes: ClassTotals | None) -> Outputs:
        """The outputs for the readout. A classifier is given the `classes` of all the rows."""
        raise NotImplementedError

    def _finish(self, trained: Trained, rng: np.random.Generator) -> None:
        """Set the subclass's own fitted attributes."""

    def _fit(self, x: TableLike, **per_row: inputs.PerRow) -> Self:
        source, rng = inputs.source(self, x, **per_row), self._rng()
        with progress_bar("fitting", shown=self.verbose) as update:
            survey = source.survey(by_class=is_classifier(self))
            sample = source.sample(survey, rng)
            inputs.check_columns(self, sample.frame, reset=True)
            encoder, split = self._encode(sample, survey.classes, rng)
            n_particles, n_steps = self._sizes(survey.n_rows)
            found = cloud.move(
                cloud.draw(split.learning.x, n_particles, self.base, rng),
                split,
                objective_named(self.objective),
                n_steps,
                self.batch_size,
                self.early_stopping,
                rng,
                lambda done: update(0.4 * done, "moving the particles"),
            )
            update(0.4, "choosing their scale")
            found = cloud.rescale(found, split)
            update(0.5, "fitting the readout")
            trained = fit_readout(
                source,
                survey.n_rows,
                encoder,
                split,
                found,
                lambda done: update(0.5 + 0.3 * done, "fitting the readout"),
            )
            update(0.8, "calibrating")
            self._extrapolation = trained.extrapolation
            self._finish(trained, rng)
        self.feature_importances_, self.n_iter_ = trained.importances, len(found.history)
        self.kernel_ = TableKernel(found.frequencies, encoder.columns, history=found.history)
        return self

    def _encode(
        self, sample: RawRows, classes: ClassTotals | None, rng: np.random.Generator
    ) -> tuple[RowEncoder, Split]:
        """Fit the encoders to the `sample`, and split its rows that have a weight."""
        if not sample.weights.any():
            raise ValueError("every sample weight is zero: at least one must be above zero")
        targets = self._encode_targets(sample, classes)
        weights = targets.weights(sample.y, sample.weights)
        (kept,) = np.nonzero(weights > 1e-12 * weights.max())
        if len(kept) < 2:
            raise ValueError("fitting needs at least 2 rows with a weight, and there is 1 sample")
        self._sizes(len(kept))  # refuses impossible settings before the work starts
        if sample.time is None and sample.groups is None:
            warn_of_dependence(sample.y, targets)
        encoder = RowEncoder(TableEncoder.fit(sample.frame), targets, weights[kept].mean())
        return encoder, rows.split(sample.take(kept), encoder, rng)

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

    def _map(self, x: TableLike, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply a `function` of encoded rows to a table, a chunk at a time; lazily, on Dask's."""
        check_is_fitted(self)
        encoder = self.kernel_.encoder
        if not inputs.is_chunked(x):
            frame = inputs.table(self, x)
            inputs.check_columns(self, frame, reset=False)
            return _on_chunks(encoder, function, frame)
        work = partial(_on_named_columns, encoder, function)
        if cluster.is_dask(x):
            return cluster.map_rows(work, x, like=_on_chunks(encoder, function, pd.DataFrame()))
        return np.concatenate(list(encoder.open(x).map(work)))

    def _saved(self) -> storage.Saved:
        kernel, parameters = self.kernel_._saved(), self.get_params()
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        names = getattr(self, "feature_names_in_", None)
        metadata = {"parameters": parameters, "names": None if names is None else names.tolist()}
        arrays: dict[str, np.ndarray] = {}
        for name in ("feature_importances_", *self._ARRAYS, *self._PARTS):
            arrays |= parts.flattened(name, getattr(self, name, None))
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
        for name in cls._PARTS.keys() & {key.partition(".")[0] for key in arrays}:
            setattr(model, name, parts.rebuilt(name, cls._PARTS[name], arrays))
        model.kernel_ = TableKernel._restore(saved)
        model.n_features_in_ = len(model.kernel_.encoder.columns)
        model.n_iter_ = len(model.kernel_.history)
        if saved.metadata["names"] is not None:
            model.feature_names_in_ = np.array(saved.metadata["names"], object)
        return model


def _on_chunks(
    encoder: TableEncoder, function: Callable[[np.ndarray], np.ndarray], frame: pd.DataFrame
) -> np.ndarray:
    """The rows are encoded in float64, so a row's result does not depend on its chunk."""
    chunks = rows.row_chunks(len(frame), len(encoder.owners))
    found = [function(encoder.encode(frame.iloc[chunk], chunk.start)) for chunk in chunks]
    return np.concatenate(found or [function(np.zeros((1, encoder.width)))[:0]])


def _on_named_columns(
    encoder: TableEncoder, function: Callable[[np.ndarray], np.ndarray], part: TableLike
) -> np.ndarray:
    return _on_chunks(encoder, function, encoder.aligned(as_frame(part, "X"), notes=[]))
