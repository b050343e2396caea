"""The distribution of a prediction's error, which varies with the row.

1. A `ScaleModel` learns the size of the errors from the learning rows' leave-one-out residuals.
2. Those residuals, over their predicted scale, give the shape, in a few bins of the prediction.
3. The held-out rows, which took no part in either, calibrate every quantile: this is distributional
   conformal prediction (Chernozhukov, Wüthrich and Zhu 2021).

Everything here is in standardised outputs.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from fourierswarm.estimators.errors.error_scale import LEAST_SCALE, Evidence, ScaleModel
from fourierswarm.estimators.rows.split import Split
from fourierswarm.records import Shape, record
from fourierswarm.stats.bins import bins

_NORMAL_SCORES = np.linspace(-2.5, 2.5, 21)  # at which a shape is kept


@record("error model")
class ErrorModel(NamedTuple):
    """The distribution of the errors.

    Attributes
    ----------
    rms
        The held-out errors' root mean square, in scales.
    centres, shapes
        Each bin's median prediction, and the quantiles of its errors, in scales.
    conformity, positions
        The held-out errors as normal scores under their shapes, sorted; and the normal scores
        that a calibrated model would give them.
    n_units
        How many independent rows the training rows count as, if that is known.
    """

    scale: ScaleModel
    rms: Annotated[np.ndarray, Shape("outputs", positive=True)]
    centres: Annotated[np.ndarray, Shape("outputs bins")]
    shapes: Annotated[np.ndarray, Shape(f"outputs bins {len(_NORMAL_SCORES)}")]
    conformity: Annotated[np.ndarray, Shape("outputs held")]
    positions: Annotated[np.ndarray, Shape("outputs held")]
    n_units: int | None

    @classmethod
    def fit(cls, evidence: Evidence, split: Split, columns: np.ndarray) -> Self:
        """From the first tuning rows' left-out scores. Where few are held out, all calibrate."""
        scores, rows = evidence.scores, split.tuning.take(slice(len(evidence.x)))
        n_held = split.n_held if split.holds_enough else 0
        held, learning = slice(n_held or len(scores)), slice(n_held, len(scores))
        residuals, weights, people = rows.y - scores, rows.weights, split.people.take(learning)
        # A left-out mean lacks its own row, and so would tell the scale model that row's error.
        scores = scores + residuals * (rows.fit_weights / split.tuning.fit_weights.sum())[:, None]
        evidence = evidence._replace(scores=scores)
        if not n_held:  # these rows also chose a few settings, which flatters their residuals
            residuals *= 1 + 6 / len(residuals)
        scale, learning_scales = ScaleModel.fit(
            evidence.take(learning), residuals[learning], weights[learning], people, columns
        )
        n_independent = _n_independent(residuals[held], split)
        if not split.is_independent:
            scale = scale.tempered(evidence.take(held), residuals[held], n_independent)
        errors = residuals[learning] / learning_scales
        held_errors = residuals[held] / scale.predict(evidence.take(held))
        rms = np.sqrt(np.average(held_errors**2, axis=0, weights=weights[held]))

        by_output = []
        for output in range(scores.shape[1]):
            centres, shapes = _bins(scores[learning, output], errors[:, output], weights[learning])
            held_shapes = _bin_shares(scores[held, output], centres) @ shapes
            conformity = _normal_scores(held_errors[:, output], held_shapes)
            if n_independent < 200 or split.design.times is not None:
                # Few units cannot show each tail, nor one period which way the next will err.
                order = np.abs(conformity).argsort()
                sizes, ranks = np.abs(conformity)[order], np.cumsum(weights[held][order])
                positions = ndtri(0.5 + ranks / ranks[-1] * n_independent / (n_independent + 1) / 2)
                conformity, positions = (np.r_[-each[::-1], each] for each in (sizes, positions))
            else:
                order = conformity.argsort()
                conformity = conformity[order]
                positions = ndtri(_plotting_positions(weights[held][order]))
            by_output.append((centres, shapes, conformity, positions))
        centres, shapes, conformity, positions = map(np.array, zip(*by_output, strict=True))
        n_units = round(n_independent / len(held_errors) * len(split.sample.y))
        rms = np.maximum(rms, LEAST_SCALE)
        return cls(scale, rms, centres, shapes, conformity, positions, n_units)

    def quantiles(self, scores: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The errors' quantiles, in scales, for rows with these `scores`: shape (levels, n, k)."""
        found = []
        for output, shapes in enumerate(self.shapes):
            calibrated = self._calibrated(output, ndtri(levels))
            by_bin = np.array([_extended(calibrated, _NORMAL_SCORES, shape) for shape in shapes])
            found.append((_bin_shares(scores[:, output], self.centres[output]) @ by_bin).T)
        return np.stack(found, axis=-1)

    def _calibrated(self, output: int, nominal: np.ndarray) -> np.ndarray:
        """The normal scores at which to read a shape, so that it covers as the `nominal` ones."""
        positions, conformity = self.positions[output], self.conformity[output]
        inside = nominal.clip(positions[0], positions[-1])
        slope = max(conformity.std(), 1.0)  # past the most extreme held-out rows
        found = np.interp(inside, positions, conformity) + slope * (nominal - inside)
        # Calibration only widens: the learning rows' errors are too small, if anything, so
        # held-out ones that are smaller still are so by chance.
        side = np.sign(nominal)
        return side * np.maximum(side * found, np.abs(nominal))


def _n_independent(errors: np.ndarray, split: Split) -> float:
    """The held-out rows' number over the design effect of their `errors`."""
    design = split.design.take(np.arange(len(errors)))
    if design.groups is not None:
        blocks = design.groups
    elif design.times is not None:
        blocks = bins(design.times, 6)  # long stretches, so as to hold a long memory
    else:
        return len(errors)
    sums = np.array([np.bincount(blocks, output) for output in errors.T])
    design_effect = max(np.sum(sums**2) / (np.sum(errors**2) or 1), 1)
    return max(len(errors) / design_effect, len(np.unique(blocks)))


def _bins(
    scores: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's median score, and its shape: its errors' quantiles at `_NORMAL_SCORES`."""
    # 600 rows place a 90% interval's coverage to about 1%, and the shape changes slowly.
    by_bin = np.array_split(scores.argsort(), np.clip(len(scores) // 600, 1, 5))
    normal = _NORMAL_SCORES * np.sqrt(np.pi / 2)  # its mean absolute value is one scale
    shapes = []
    for rows in by_bin:
        rows = rows[errors[rows].argsort()]
        seen = np.interp(ndtr(_NORMAL_SCORES), _plotting_positions(weights[rows]), errors[rows])
        shapes.append(np.average([seen, normal], axis=0, weights=[len(rows), 30]))  # as a prior
    return np.array([np.median(scores[rows]) for rows in by_bin]), np.array(shapes)


def _normal_scores(errors: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Each error's place in its own row's shape."""
    pairs = zip(errors, shapes, strict=True)
    return np.array([_extended(error, shape, _NORMAL_SCORES) for error, shape in pairs])


def _plotting_positions(weights: np.ndarray) -> np.ndarray:
    """The chance that a new value falls below each sorted one: i / (n + 1), for equal weights."""
    totals = np.cumsum(weights, dtype=np.float64)
    return (totals + (weights.mean() - weights) / 2) / (totals[-1] + weights.mean())


def _bin_shares(scores: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Linear interpolation between the bins, as a matrix of shape (n, bins)."""
    return np.transpose([np.interp(scores, centres, unit) for unit in np.eye(len(centres))])


def _extended(at: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear interpolation, continued past the ends with the slope from end to end."""
    slope = np.ptp(values) / np.ptp(knots)
    return np.interp(at, knots, values) + slope * (at - at.clip(knots[0], knots[-1]))
