"""What the three estimators share: learning the kernel and its readout, and saving them."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Self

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
from fourierswarm.estimators import cloud, parts
from fourierswarm.estimators.encoding.classes import ClassTotals
from fourierswarm.estimators.encoding.encoder import TableEncoder
from fourierswarm.estimators.encoding.outputs import Outputs
from fourierswarm.estimators.errors.extrapolation import Extrapolation
from fourierswarm.estimators.parts import Layout, Shape
from fourierswarm.estimators.readouts.rough_kernel import ExactReadout
from fourierswarm.estimators.rows import inputs
from fourierswarm.estimators.rows.holdout import warn_of_dependence
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.estimators.rows.split import RowEncoder, Split, row_chunks, split_rows
from fourierswarm.estimators.table_kernel import TableKernel
from fourierswarm.estimators.training import Trained, fit_readout

_FEWEST_PARTICLES = 64  # fewer make the kernel itself noisy
_MOST_PARTICLES = 2048  # the readout's cost grows with the square of their number
_MOST_ZEROS = 0.1  # a weight is zero only for a particle on a column that never varies

RandomState = int | np.random.Generator | np.random.RandomState | None


class ParticleEstimator(BaseEstimator):
    """Subclasses say what the targets are, and what to make of the readout."""

    _extrapolation: Extrapolation | None = None  # models of format 1 have none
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
        if self._extrapolation is None:
            raise ValueError(
                "this model was fitted by an earlier version, which kept no ranges: fit it again"
            )
        return self._map(X, self._extrapolation.is_outside)

    def _encode_targets(self, sample: RawRows, classes: ClassTotals | None) -> Outputs:
        """The outputs for the readout. A classifier is given the `classes` of all the rows."""
        raise NotImplementedError

    def _finish(self, trained: Trained, rng: np.random.Generator) -> None:
        """Set the subclass's own fitted attributes."""

    def _outputs(self, x: np.ndarray) -> np.ndarray:
        """What the model gives for encoded rows, as numbers."""
        raise NotImplementedError

    @classmethod
    def _layout(cls, present: Collection[str]) -> Layout:
        """The fitted attributes in the file of a model that has the `present` ones."""
        optional = {"_extrapolation": Extrapolation, "_exact": ExactReadout}
        layout: Layout = {name: kind for name, kind in optional.items() if name in present}
        return {"feature_importances_": Shape("columns"), **layout}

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
        for name, part in self._parts().items():
            setattr(self, name, parts.in_c_order(part))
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
        return encoder, split_rows(sample.take(kept), encoder, rng)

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

    def _parts(self) -> dict[str, np.ndarray | tuple]:
        """The fitted attributes that a file holds, besides the kernel."""
        present = [name for name, part in vars(self).items() if part is not None]
        return {name: getattr(self, name) for name in self._layout(present)}

    def _saved(self) -> storage.Saved:
        kernel, parameters = self.kernel_._saved(), self.get_params()
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        names = getattr(self, "feature_names_in_", None)
        metadata = {"parameters": parameters, "names": None if names is None else names.tolist()}
        arrays = dict(kernel.arrays)
        for name, part in self._parts().items():
            arrays |= parts.flattened(name, part)
        kind = next(cls for cls in type(self).__mro__ if ParticleEstimator in cls.__bases__)
        return storage.Saved(kind.__name__, arrays, {**kernel.metadata, **metadata})

    @classmethod
    def _restore(cls, saved: storage.Saved) -> Self:
        model = cls(**saved.metadata["parameters"])
        model.kernel_ = kernel = TableKernel._restore(saved)
        model.n_features_in_, model.n_iter_ = len(kernel.encoder.columns), len(kernel.history)
        if saved.metadata["names"] is not None:
            model.feature_names_in_ = np.array(saved.metadata["names"], object)
        lengths = {
            "columns": model.n_features_in_,
            "width": kernel.encoder.width,
            "features": 2 * len(kernel.frequencies),
        }
        arrays = _compat.with_current_names("ParticleEstimator", saved.arrays)
        for name, kind in cls._layout({key.partition(".")[0] for key in arrays}).items():
            setattr(model, name, parts.rebuilt(name, kind, arrays, lengths))
        model._check_values()
        return model

    def _check_values(self) -> None:
        """Raise ``ValueError`` if the arrays that were just loaded cannot be a fitted model's."""
        shares = self.feature_importances_
        if shares.min() < 0 or (shares.any() and not np.isclose(shares.sum(), 1)):
            raise ValueError("the importances are not shares")
        # Format 1 has no checksum, and a bad copy ends in zeros. No fit leaves that many.
        weights = getattr(self, "_weights", np.ones(1))
        if self._extrapolation is None and shares.any() and np.mean(weights == 0) > _MOST_ZEROS:
            raise ValueError("its weights are blank")
        try:
            with np.errstate(all="ignore"):
                outputs = self._outputs(np.zeros((1, self.kernel_.encoder.width)))
        except IndexError as error:
            raise ValueError("it refers to a column that it does not have") from error
        if not np.isfinite(outputs).all():
            raise ValueError("it predicts NaN or infinity")


def _on_chunks(
    encoder: TableEncoder, function: Callable[[np.ndarray], np.ndarray], frame: pd.DataFrame
) -> np.ndarray:
    """The rows are encoded in float64, so a row's result does not depend on its chunk."""
    chunks = row_chunks(len(frame), len(encoder.owners))
    found = [function(encoder.encode(frame.iloc[chunk], chunk.start)) for chunk in chunks]
    return np.concatenate(found or [function(np.zeros((1, encoder.width)))[:0]])


def _on_named_columns(
    encoder: TableEncoder, function: Callable[[np.ndarray], np.ndarray], part: TableLike
) -> np.ndarray:
    return _on_chunks(encoder, function, encoder.aligned(as_frame(part, "X")))
