"""The classifier."""

from typing import Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fourierswarm.columns.frames import TableLike
from fourierswarm.estimators.base import ParticleEstimator, RandomState
from fourierswarm.estimators.classification_model import ClassificationModel
from fourierswarm.estimators.docstrings import documented
from fourierswarm.estimators.encoding.classes import OneHot
from fourierswarm.estimators.rows import inputs
from fourierswarm.estimators.rows.inputs import PerRow
from fourierswarm.estimators.rows.training_set import TrainingSet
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

    _model: ClassificationModel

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
        check_is_fitted(self)
        return self._map(X, self._model.probabilities)

    def predict(self, X: TableLike) -> np.ndarray:
        """The most probable class of each row. A Dask `X` gives a lazy Dask array."""
        check_is_fitted(self)
        return self._map(X, self._model.most_probable)

    def score(self, X: TableLike, y: PerRow, sample_weight: PerRow = None) -> float:
        """The accuracy, for any arguments that `fit` takes."""
        return super().score(*inputs.with_targets(self, X, y, sample_weight))

    def _encode_targets(self, rows: TrainingSet) -> OneHot:
        classes = rows.survey.classes or rows.source.survey(by_class=True).classes
        assert classes is not None  # there are rows
        return OneHot.of(classes, rows.sample.y, inputs.class_weights(self.class_weight, classes))

    def _finish(
        self, trained: Trained, targets: OneHot, rng: np.random.Generator
    ) -> ClassificationModel:
        return ClassificationModel.fit(trained, targets)

    def _adopt(self, model: ClassificationModel) -> None:
        super()._adopt(model)
        self.classes_ = model.classes
