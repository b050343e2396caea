"""A fitted classifier: its probabilities."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from fourierswarm.estimators.encoding.classes import OneHot
from fourierswarm.estimators.encoding.outputs import best_share
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.readouts import calibration, rough
from fourierswarm.estimators.readouts.rough_kernel import RoughReadout
from fourierswarm.estimators.training import Trained
from fourierswarm.records import Shape, record


@record("classification model")
@dataclass(frozen=True, eq=False)
class ClassificationModel(Model):
    """A Fourier readout and a rough one, and their `calibration`.

    With a `blend`, which is for two classes, the rough readout gives logits and not scores.
    `blank_errors` is in units of the scores' whole spread.
    """

    classes: Annotated[np.ndarray, Shape("classes")]
    priors: Annotated[np.ndarray, Shape("classes")]
    weights: Annotated[np.ndarray, Shape("features classes")]
    intercept: Annotated[np.ndarray, Shape("classes")]
    rough: RoughReadout | None
    mix: Annotated[np.ndarray, Shape("3")]
    blend: np.ndarray | None

    @classmethod
    def fit(cls, trained: Trained, targets: OneHot) -> Self:
        held, scores, ridge = trained.split.validation, trained.tuned.scores, trained.ridge
        share, readout, blend, priors = np.zeros(1), None, None, targets.priors
        spread = np.sqrt(scores.var(axis=0).sum()) or 1.0
        blank_errors = np.linalg.norm(trained.model.blank_errors, axis=1, keepdims=True) / spread
        if len(priors) > 2 and (found := rough.fit_ridge(trained, len(held.y), by_class=True)):
            first, second, y = (each.reshape(-1, 1) for each in (scores, found.scores, held.y))
            share = best_share(first, second, y, np.repeat(held.weights, len(priors)))
            scores = scores + share * (found.scores - scores)
            readout = found.readout.scaled(share)
        mix = calibration.fit_mix(scores, held, priors)
        if len(priors) == 2 and (found := rough.fit_logistic(trained, priors[1])):
            logs = calibration.log_probabilities(scores, priors, mix)
            readout, blend = found.readout, calibration.fit_blend(logs, found.scores, held, priors)
        return cls(
            **vars(replace(trained.model, blank_errors=blank_errors)),
            classes=targets.names,
            priors=priors,
            weights=(1 - share) * ridge.weights,
            intercept=(1 - share) * ridge.intercept,
            rough=readout,
            mix=mix,
            blend=blend,
        )

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """They move towards the priors by the share of the signal that a row's blanks held."""
        lost = np.minimum(self.blank_variance(x), 1)
        return (1 - lost) * np.exp(self._logs(np.nan_to_num(x))) + lost * self.priors

    def most_probable(self, x: np.ndarray) -> np.ndarray:
        return self.classes[self.probabilities(x).argmax(axis=1)]

    def _logs(self, x: np.ndarray) -> np.ndarray:
        x = self.extrapolation.clip(x)
        scores = self.features(x) @ self.weights + self.intercept
        rough_part = np.zeros(1) if self.rough is None else self.rough.predict(x)
        if self.blend is None:
            return calibration.log_probabilities(scores + rough_part, self.priors, self.mix)
        logs = calibration.log_probabilities(scores, self.priors, self.mix)
        return calibration.blended(logs, rough_part, self.blend)
