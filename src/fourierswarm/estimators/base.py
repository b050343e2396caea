"""What the three estimators share: learning the kernel and its readout, and saving them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fourierswarm import _load, records, storage
from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm._progress import progress_bar
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.core import cluster
from fourierswarm.core.arrays import check_count, chunk_slices
from fourierswarm.core.objectives import objective_named
from fourierswarm.estimators import cloud
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.encoding.outputs import Outputs
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.rows import inputs
from fourierswarm.estimators.rows.split import RowEncoder, Split, row_chunks, split_rows
from fourierswarm.estimators.rows.training_set import TrainingSet
from fourierswarm.estimators.training import Trained, fit_readout

RandomState = int | np.random.Generator | np.random.RandomState | None


class ParticleEstimator(BaseEstimator):
    """Subclasses say what the targets are, and what to make of the readout."""

    _model: Model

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

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model's file, and so names none of the classes inside it."""
        content = storage.to_bytes(self._contents(parameters={}))
        subclass = None if type(self) is self._kind() else type(self)
        attributes: Any = self.__getstate__()
        state = {k: v for k, v in attributes.items() if k not in ("_model", "kernel_")}
        return _load.unpickle, (content, subclass), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "kernel_" in state:
            state, model = _load.from_old_pickle(self._kind().__name__, state)
            self._adopt(model)
        super().__setstate__(state)

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `fourierswarm.load` opens."""
        check_is_fitted(self)
        defaults = self._kind()().get_params()
        parameters = {name: getattr(self, name, value) for name, value in defaults.items()}
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        storage.write(path, self._contents(parameters))

    @property
    def knows_ranges(self) -> bool:
        """Whether `outside_range` can answer: models of version 0.1.0 kept no ranges."""
        return self.__sklearn_is_fitted__() and isinstance(self._model.extrapolation, Extrapolation)

    def outside_range(self, X: TableLike) -> np.ndarray:
        """Whether each row has a number or a date outside that column's range in training."""
        check_is_fitted(self)
        return self._map(X, self._model.is_outside)

    def _encode_targets(self, rows: TrainingSet) -> Outputs:
        """The outputs for the readout."""
        raise NotImplementedError

    def _finish(self, trained: Trained, targets: Any, rng: np.random.Generator) -> Model:
        """The whole model, from the features' and the outputs that `_encode_targets` gave."""
        return trained.model

    def _adopt(self, model: Any) -> None:
        """Set the fitted attributes."""
        self._model, self.kernel_, self.dependence_ = model, model.kernel, model.dependence
        self.feature_importances_, self.n_iter_ = model.importances, len(model.kernel.history)
        self.n_features_in_ = len(model.importances)
        if (names := model.kernel.encoder.names) is not None:
            self.feature_names_in_ = np.array(names, object)

    def _fit(self, x: TableLike, **per_row: Any) -> Self:
        rng = self._rng()
        with progress_bar("fitting", shown=self.verbose) as update:
            if not isinstance(rows := x, TrainingSet):
                table, per_row = inputs.opened(self, x, per_row)
                rows = TrainingSet.of(table, rng, **per_row, by_class=is_classifier(self))
            inputs.check_columns(self, rows.sample.frame, reset=True)
            encoder, split = self._encode(rows, rng)
            n_particles, n_steps = self._sizes(rows.n_distinct)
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
                rows,
                encoder,
                split,
                found,
                lambda done: update(0.5 + 0.3 * done, "fitting the readout"),
            )
            update(0.8, "calibrating")
            self._adopt(self._finish(trained, encoder.targets, rng))
        return self

    def _encode(self, rows: TrainingSet, rng: np.random.Generator) -> tuple[RowEncoder, Split]:
        """Fit the encoders to the sample, and split its rows that have a weight."""
        if not rows.sample.weights.any():
            raise ValueError("every sample weight is zero: at least one must be above zero")
        targets = self._encode_targets(rows)
        weights = targets.weights(rows.sample.y, rows.sample.weights)
        kept = rows.distinct(weights > 1e-12 * weights.max())
        if len(kept.sample.y) < 2:
            raise ValueError("fitting needs at least 2 rows with a weight, and there is 1 sample")
        self._sizes(len(kept.sample.y))  # refuses impossible settings before the work starts
        columns = TableEncoder.fit(rows.sample.frame, rows.design, rows.people)
        columns = replace(columns, others=rows.others, na=list(rows.na))
        encoder = RowEncoder(columns, targets, weights.sum() / len(kept.sample.y))
        return encoder, split_rows(kept, encoder, rng)

    def _sizes(self, n_rows: int) -> tuple[int, int]:
        n_particles, n_steps = self.n_particles, self.n_steps
        if n_particles == "auto":
            # Fewer make the kernel itself noisy, and the readout's cost grows with their square.
            n_particles = int(np.clip(n_rows // 2, 64, 2048))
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
        encoder = self.kernel_.encoder
        if not inputs.is_chunked(x):
            frame = inputs.table(self, x)
            inputs.check_columns(self, frame, reset=False)
            return _on_chunks(encoder, function, frame)
        work = partial(_on_named_columns, encoder, function)
        if cluster.is_dask(x):
            return cluster.map_rows(work, x, like=_on_chunks(encoder, function, pd.DataFrame()))
        return np.concatenate(list(encoder.open(x).map(work)))

    @classmethod
    def _kind(cls) -> type["ParticleEstimator"]:
        """Which of the three estimators it is, or derives from."""
        return next(each for each in cls.__mro__ if ParticleEstimator in each.__bases__)

    def _contents(self, parameters: dict[str, Any]) -> storage.Saved:
        value = {"parameters": parameters, "model": getattr(self, "_model", None)}
        return records.to_saved(self._kind().__name__, value)

    @classmethod
    def _restore(cls, saved: storage.Saved) -> Self:
        value, estimator = records.from_saved(saved), cls.__new__(cls)
        for name, parameter in value["parameters"].items():
            setattr(estimator, name, parameter)
        if value["model"] is not None:
            estimator._adopt(value["model"])
        return estimator


def _on_chunks(
    encoder: TableEncoder, function: Callable[[np.ndarray], np.ndarray], frame: pd.DataFrame
) -> np.ndarray:
    """The rows are encoded in float64, so a row's result does not depend on its chunk."""
    # Encoding has a high cost for each call, so it takes longer runs than the features could.
    runs = chunk_slices(len(frame), 2**21 // max(len(encoder.owners), 32) + 1)
    encoded = (encoder.encode(frame.iloc[run], run.start, np.nan) for run in runs)
    found = [function(x[rows]) for x in encoded for rows in row_chunks(*x.shape)]
    return np.concatenate(found or [function(np.zeros((1, encoder.width)))[:0]])


def _on_named_columns(
    encoder: TableEncoder, function: Callable[[np.ndarray], np.ndarray], part: TableLike
) -> np.ndarray:
    return _on_chunks(encoder, function, encoder.aligned(as_frame(part, "X")))
