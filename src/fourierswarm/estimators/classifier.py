"""The classifier."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from fourierswarm import storage
from fourierswarm.columns.frames import TableLike
from fourierswarm.estimators import calibration, inputs
from fourierswarm.estimators.base import ParticleEstimator, RandomState, documented
from fourierswarm.estimators.outputs import OneHot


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

    _ARRAYS = ("_weights", "_intercept", "_priors", "_mix")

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

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from a table, which may have categories and missing cells, and its classes."""
        frame = inputs.table(self, X, reset=True)
        names, codes = inputs.classes(inputs.target(self, y, len(frame)))
        weights = inputs.weights(sample_weight, len(frame))
        weights = weights * inputs.class_weights(self.class_weight, names, codes, weights)[codes]
        targets = OneHot.of(names, codes, weights)
        ridge, validation = self._learn(frame, targets, weights)
        self.classes_, self._priors = names, targets.priors
        self._weights, self._intercept = ridge.weights, ridge.intercept
        self._mix = calibration.fit(ridge.scores, validation.y, validation.weights, self._priors)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each class's probability, in the order of `classes_`: shape (n, classes)."""
        scores = (z @ self._weights + self._intercept for z in self._features(X))
        return np.concatenate(
            [calibration.probabilities(chunk, self._priors, self._mix) for chunk in scores]
        )

    def predict(self, X: TableLike) -> np.ndarray:
        """The most probable class of each row."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy, for any `y` that `fit` takes."""
        return super().score(X, inputs.target(self, y, len(np.asarray(y))), sample_weight)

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
        if isinstance(model.class_weight, list):
            model.class_weight = dict(model.class_weight)
        return model
