"""A fitted regressor: its means, their errors, and the targets' quantiles."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from fourierswarm.core.backends import fused
from fourierswarm.estimators.encoding.outputs import Standardised, best_share
from fourierswarm.estimators.errors.error_scale import Evidence
from fourierswarm.estimators.errors.point_masses import PointMasses
from fourierswarm.estimators.errors.uncertainty import ErrorModel
from fourierswarm.estimators.model import Model
from fourierswarm.estimators.readouts import rough
from fourierswarm.estimators.readouts.rough_kernel import RoughReadout
from fourierswarm.estimators.training import Trained
from fourierswarm.records import Shape, record


class _Forecast(NamedTuple):
    """Standardised outputs, each of shape (n, k)."""

    inside: np.ndarray  # the prediction at the nearest point of the training range
    shift: np.ndarray  # what trends add beyond it
    scale: np.ndarray | None  # of the error


@record("regression model")
@dataclass(frozen=True, eq=False)
class RegressionModel(Model):
    """A Fourier readout plus a rough one, and a model of their errors.

    Attributes
    ----------
    centre, posterior_draws
        They give a row's leverage: see `Ridge.posterior_draws`.
    drift_weights
        For each number, how much the error grows with the distance from its training range.
    """

    targets: Standardised
    weights: Annotated[np.ndarray, Shape("features outputs")]
    intercept: Annotated[np.ndarray, Shape("outputs")]
    rough: RoughReadout | None
    centre: Annotated[np.ndarray, Shape("features")]
    posterior_draws: Annotated[np.ndarray, Shape("features draws")]
    errors: ErrorModel
    masses: PointMasses | None
    drift_weights: Annotated[np.ndarray, Shape("numbers")]

    @classmethod
    def fit(cls, trained: Trained, targets: Standardised, rng: np.random.Generator) -> Self:
        split, ridge, base = trained.split, trained.ridge, trained.model
        rows, held = split.tuning.take(slice(4096)), split.validation  # enough for the error model
        z = fused.features(rows.x, trained.cloud.frequencies)
        scores, leverages = trained.tuned.left_out(z, rows)

        share, readout, first = np.zeros(1), None, slice(len(held.y))
        if found := rough.fit_ridge(trained, len(rows.y)):
            share = best_share(scores[first], found.scores[first], held.y, held.weights)
            scores = scores + share * (found.scores - scores)
            readout = found.readout.scaled(share)

        targets = targets.calibrated(scores[first], held.y, held.weights)
        evidence = Evidence.of(rows.x, z, targets.blended(scores), leverages)
        # A column can set the noise and have no effect on the mean.
        errors = ErrorModel.fit(evidence, split, trained.column_shares(floor=0.1))
        encoder = base.kernel.encoder
        extrapolation = base.extrapolation.with_trend(split.sample.x, split.sample.y, encoder)
        return cls(
            **vars(replace(base, extrapolation=extrapolation)),
            targets=targets,
            weights=(1 - share) * ridge.weights,
            intercept=(1 - share) * ridge.intercept,
            rough=readout,
            centre=ridge.centre,
            posterior_draws=ridge.posterior_draws(128, rng),  # right to about 6%
            errors=errors,
            masses=PointMasses.fit(evidence.scores, rows, targets),
            drift_weights=extrapolation.drift_weights(encoder, base.importances),
        )

    def moments(self, x: np.ndarray, with_std: bool) -> np.ndarray:
        """The means, and optionally the standard deviations, along the second axis."""
        targets, own, filled = self.targets, slice(self.targets.n_targets), np.nan_to_num(x)
        inside, shift, scale = self._forecast(filled, with_std)
        means = targets.decode(inside + shift)[:, own]
        found = [targets.bounded(means, shift[:, own], is_outside=np.zeros(len(x), bool))]
        if scale is not None:
            added = self.blank_variance(x) + self.extrapolation.level_variance(filled)
            stds = np.sqrt((scale * self.errors.rms) ** 2 + added)
            found.append((stds * targets.scale)[:, own])
        return np.stack(found, axis=1).reshape(len(x), -1, *targets.shape)

    def quantiles(self, levels: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Of each row's targets, along the last axis."""
        targets, own, filled = self.targets, self.targets.quantile_outputs, np.nan_to_num(x)
        inside, shift, scale = self._forecast(filled, with_scale=True)
        errors = scale * self.errors.quantiles(inside, np.r_[0.5, levels])
        median, normal = errors[0], ndtri(levels)[:, None, None]
        spread = np.sqrt((errors[1:] - median) ** 2 + normal**2 * self.blank_variance(x))
        # All the rows of one date share its level, so its error does not average out among them.
        spread += np.abs(normal) * np.sqrt(self.extrapolation.level_variance(filled))
        values = targets.decode(inside + shift + median + np.sign(normal) * spread)[..., own]
        values = targets.bounded(values, shift[:, own], self.is_outside(x))
        if self.masses is not None:
            values = self.masses.applied(values, levels, inside + shift, targets.bounds)
        return np.moveaxis(values, 0, -1).reshape(len(x), *targets.shape, len(levels))

    def check_coverage(self, coverage: float) -> None:
        """Refuse an interval whose ends lie beyond what the training rows could show."""
        n_units = self.errors.n_units
        if n_units is not None and coverage > (most := (n_units - 1) / (n_units + 1)) + 1e-9:
            raise ValueError(
                f"a coverage of {coverage:g} needs {round(2 / (1 - coverage)) - 1:,} independent "
                f"rows or groups, and the model's rows count as {n_units:,}: ask for at most "
                f"{int(1000 * most) / 1000:g}, or fit to more"
            )

    def _forecast(self, x: np.ndarray, with_scale: bool) -> _Forecast:
        inside = self.extrapolation.clip(x)
        z = self.features(inside)
        scores = z @ self.weights + self.intercept
        if self.rough is not None:
            scores += self.rough.predict(inside)
        blended = self.targets.blended(scores)
        shift = self.targets.blended(scores + self.extrapolation.shift(x)) - blended
        if not with_scale:
            return _Forecast(blended, shift, None)
        evidence = Evidence.of(inside, z, blended, leverages(z, self.centre, self.posterior_draws))
        distance = np.sqrt(self.extrapolation.excess(x) ** 2 @ self.drift_weights)[:, None]
        # In one range, the target may leave its trend by half of its standard deviation.
        drift = 0.5 * distance / self.errors.rms
        scale = self.errors.scale.predict(evidence) * (1 + distance)
        return _Forecast(blended, shift, np.hypot(scale, drift))


def leverages(z: np.ndarray, centre: np.ndarray, posterior_draws: np.ndarray) -> np.ndarray:
    """Each prediction's variance over the noise's, for rows with the features `z`."""
    draws = posterior_draws.astype(z.dtype)
    deviations = z @ draws - centre @ draws
    return np.einsum("ij,ij->i", deviations, deviations)
