"""The classifier."""

from collections.abc import Collection
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from fourierswarm import storage
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.backends import fused
from fourierswarm.estimators.base import ParticleEstimator, RandomState
from fourierswarm.estimators.docstrings import documented
from fourierswarm.estimators.encoding.classes import ClassTotals, OneHot
from fourierswarm.estimators.encoding.outputs import best_share
from fourierswarm.estimators.parts import Layout, Shape
from fourierswarm.estimators.readouts import calibration, exact
from fourierswarm.estimators.rows import inputs
from fourierswarm.estimators.rows.inputs import PerRow
from fourierswarm.estimators.rows.source import RawRows
from fourierswarm.estimators.training import Trained


@documented
class ParticleClassifier(ClassifierMixin, ParticleEstimator):
    """A kernel classifier that learns its kernel, with calibrated probabilities.

    Parameters
    ----------
    {parameters}
    class_weight : dict or "balanced", optional
        The probabilities are then those of the classes as weighted.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    {attributes}

    Examples
    --------
    >>> import fourierswarm as fs
    >>> from sklearn.datasets import load_iris
    >>> x, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = fs.ParticleClassifier(random_state=0).fit(x[::2], y[::2])
    >>> model.score(x[1::2], y[1::2]) > 0.9
    True
    """

    _blend: np.ndarray | None = None  # for two classes: `_exact` then gives logits, and not scores

    def __init__(
        self,
        n_particles: int | str = "auto",
        *,
        objective: str = "ridge",
        base: str = "gaussian",
        n_steps: int | str = "auto",
        batch_size: int = 512,
        early_stopping: bool = True,
        class_weight: inputs.ClassWeight = None,
        verbose: bool = False,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(n_particles, objective=objective, base=base, n_steps=n_steps)
        self.batch_size, self.early_stopping = batch_size, early_stopping
        self.verbose, self.random_state = verbose, random_state
        self.class_weight = class_weight

    def fit(
        self,
        X: TableLike,
        y: PerRow,
        sample_weight: PerRow = None,
        *,
        time: PerRow = None,
        groups: PerRow = None,
    ) -> Self:
        """Learn from a table and its classes.

        {fit_parameters}
        """
        return self._fit(X, y=y, sample_weight=sample_weight, time=time, groups=groups)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each class's probability, in the order of `classes_`: shape (n, classes)."""
        return self._map(X, self._outputs)

    def predict(self, X: TableLike) -> np.ndarray:
        """The most probable class of each row. A Dask `X` gives a lazy Dask array."""
        return self._map(X, self._most_probable)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, for any `y` that `fit` takes."""
        return super().score(X, inputs.target(y, len(np.asarray(y))), sample_weight)

    def _encode_targets(self, sample: RawRows, classes: ClassTotals | None) -> OneHot:
        assert classes is not None
        targets = OneHot.of(classes, sample.y, inputs.class_weights(self.class_weight, classes))
        self.classes_, self._priors = targets.names, targets.priors
        return targets

    def _finish(self, trained: Trained, rng: np.random.Generator) -> None:
        held, scores, ridge = trained.split.validation, trained.tuned.scores, trained.ridge
        share, is_binary = np.zeros(1), len(self.classes_) == 2
        self._exact = self._blend = None
        if not is_binary and (found := exact.fit_ridge(trained, len(held.y))):
            first, second, y = (each.reshape(-1, 1) for each in (scores, found.scores, held.y))
            share = best_share(first, second, y, np.repeat(held.weights, len(self.classes_)))
            scores = scores + share * (found.scores - scores)
            self._exact = found.readout.scaled(share)
        self._weights, self._intercept = (1 - share) * ridge.weights, (1 - share) * ridge.intercept
        self._mix = calibration.fit_mix(scores, held, self._priors)
        if is_binary and (found := exact.fit_logistic(trained, self._priors[1])):
            logs = calibration.log_probabilities(scores, self._priors, self._mix)
            self._exact = found.readout
            self._blend = calibration.fit_blend(logs, found.scores, held, self._priors)

    def _outputs(self, x: np.ndarray) -> np.ndarray:
        x = x if self._extrapolation is None else self._extrapolation.clip(x)
        scores = fused.features(x, self.kernel_.frequencies) @ self._weights + self._intercept
        exact_part = np.zeros(1) if self._exact is None else self._exact.predict(x)
        if self._blend is None:
            logs = calibration.log_probabilities(scores + exact_part, self._priors, self._mix)
            return np.exp(logs)
        logs = calibration.log_probabilities(scores, self._priors, self._mix)
        return np.exp(calibration.blended(logs, exact_part, self._blend))

    def _most_probable(self, x: np.ndarray) -> np.ndarray:
        return self.classes_[self._outputs(x).argmax(axis=1)]

    @classmethod
    def _layout(cls, present: Collection[str]) -> Layout:
        layout = super()._layout(present) | {
            "_weights": Shape("features classes"),
            "_intercept": Shape("classes"),
            "_priors": Shape("classes"),
            "_mix": Shape("3"),
        }
        return layout | {"_blend": Shape("2")} if "_blend" in present else layout

    def _check_values(self) -> None:
        super()._check_values()
        if self._priors.min() < 0 or not np.isclose(self._priors.sum(), 1):
            raise ValueError("the classes' priors are not shares")
        is_logistic = self._exact is not None and len(self._exact.intercept) == 1
        if is_logistic != (self._blend is not None):
            raise ValueError("it has only a part of its logistic readout")
        if self._mix[:2].min() < 0:
            raise ValueError("its calibration reverses the classes")

    def _saved(self) -> storage.Saved:
        saved, names = super()._saved(), self.classes_
        if isinstance(self.class_weight, dict):  # JSON's keys are text, and classes need not be
            saved.metadata["parameters"]["class_weight"] = list(self.class_weight.items())
        listed = (names.astype(str) if names.dtype.kind in "MS" else names).tolist()
        classes = {"classes": listed, "classes_dtype": names.dtype.str}
        return replace(saved, metadata={**saved.metadata, **classes})

    @classmethod
    def _restore(cls, saved: storage.Saved) -> Self:
        model = super()._restore(saved)
        model.classes_ = np.array(saved.metadata["classes"], saved.metadata["classes_dtype"])
        if model.classes_.shape != model._priors.shape:
            raise ValueError(f"it names {model.classes_.size} of {len(model._priors)} classes")
        if isinstance(model.class_weight, list):
            model.class_weight = dict(model.class_weight)
        return model
