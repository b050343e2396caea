"""The ratio of a target's density to a source's, from a sample of each.

The log ratio is linear in the columns and in the features of some particles, and
`entropy_balancing` gives its coefficients. Some particles stay as drawn. Others are added in
rounds, each moved up the MMD that the weights so far leave. Held-out rows choose the ridge, and
which moved particles to keep.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import ndtri

from fourierswarm.core import engine, flow
from fourierswarm.core.arrays import chunk_slices
from fourierswarm.core.backends import fused
from fourierswarm.core.entropy_balancing import Sides, losses_of, solve, times
from fourierswarm.core.objectives import Objective, objective_named
from fourierswarm.core.scaling import two_valued
from fourierswarm.core.targets import Targets
from fourierswarm.core.threads import ordered_map, serial_blas
from fourierswarm.records import Shape, record


@record("density ratio")
@dataclass(frozen=True)
class DensityRatio:
    """Call it with rows of shape (n, d) for their log ratios. `fit_density_ratio` makes one.

    Attributes
    ----------
    frequencies : array of shape (N, d)
    coefficients : array of shape (1 + d + 2N,)
        Those of `features`.
    cap : float
        A ratio above it says only that the source has too few such rows.
    gain : float
        What the ratio took off the loss of held-out rows, in nats: about the Kullback-Leibler
        divergence that it accounts for. It is 0 if they showed no difference.
    """

    frequencies: Annotated[np.ndarray, Shape("particles columns")]
    coefficients: Annotated[np.ndarray, Shape("features")]
    cap: float
    gain: float = 0.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        def log_ratios(rows: slice) -> np.ndarray:
            # Unlike BLAS, a plain sum treats every row alike, so that equal rows get equal values.
            return np.einsum("ij,j->i", self.features(x[rows]), coefficients)

        coefficients = self.coefficients.astype(np.float32)
        return np.concatenate([np.empty(0), *ordered_map(log_ratios, chunk_slices(len(x), 2048))])

    def weights(self, x: np.ndarray) -> np.ndarray:
        """The capped ratios. Over the source their mean is the share of the target they match."""
        return np.exp(np.minimum(self(x), math.log(self.cap)))

    def matched(self, x: np.ndarray) -> np.ndarray:
        """For rows of the target, the part of each that the capped weights stand for."""
        return np.exp(np.minimum(math.log(self.cap) - self(x), 0))

    @property
    def amplitudes(self) -> np.ndarray:
        """How far each particle's wave moves the log ratio."""
        return np.hypot(*self.coefficients[1 + self.frequencies.shape[1] :].reshape(-1, 2).T)

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """The log ratio's root mean squared slope in each column, times the column's spread."""
        x, width = x[:: len(x) // 2000 + 1], x.shape[1]
        waves = self.features(x)[:, 1 + width :]
        cosines, sines = self.coefficients[1 + width :].reshape(-1, 2).T
        by_angle = waves[:, ::2] * sines - waves[:, 1::2] * cosines
        slopes = self.coefficients[1 : 1 + width] + by_angle @ self.frequencies
        return np.sqrt(np.mean(slopes**2, axis=0) * x.var(axis=0) + 1e-12)

    def features(self, x: np.ndarray) -> np.ndarray:
        """A constant, the columns, and each particle's cosine and sine, side by side."""
        width, count = x.shape[1], len(self.frequencies)
        out = np.empty((len(x), 1 + width + 2 * count), np.float32)
        out[:, 0], out[:, 1 : 1 + width] = 1, x
        for rows in chunk_slices(len(x) if count else 0, 8192):
            waves = fused.features(out[rows, 1 : 1 + width], self.frequencies)
            waves *= math.sqrt(count)
            out[rows, 1 + width :: 2], out[rows, 2 + width :: 2] = np.hsplit(waves, 2)
        return out


def fit_density_ratio(
    source: np.ndarray,
    target: np.ndarray,
    rng: np.random.Generator,
    *,
    source_weights: np.ndarray | None = None,
    target_weights: np.ndarray | None = None,
    n_fixed: int = 128,
    n_rounds: int = 4,
    cap: float | None = None,
    undersmooth: bool = False,
    n_linear: int = 0,
    held_out: np.ndarray | None = None,
) -> DensityRatio:
    """Estimate the density of `target` over that of `source`.

    The work grows with the rows, and with the square of the columns and particles. For little of
    it, give ``n_fixed=16, n_rounds=0``.

    Parameters
    ----------
    source, target : arrays of shapes (n, d) and (m, d)
        Finite, and either standardised or indicators.
    source_weights, target_weights : arrays of shapes (n,) and (m,), optional
        Base weights, none negative. The ratio is then between the weighted samples.
    n_fixed : int
        The most particles that stay as drawn.
    n_rounds : int
        The most rounds that add moved particles.
    cap : float, optional
        By default the square root of the source's effective size, as in truncated importance
        sampling. With 1 the two sides are treated alike, much as by logistic regression, and with
        infinity all of the target is matched, at any price in the weights' spread.
    undersmooth : bool
        Weaken the ridge beyond what held-out rows choose. The best ratio for a new row is shrunk
        too far for a weighted mean over these very rows.
    n_linear : int
        So many of the last columns enter only as they are, and no particle looks at them.
    held_out : boolean array of shape (n + m,), optional
        The rows that make the choices, by default a random 30%. The last fit uses every row.
    """
    in_target = np.arange(len(source) + len(target)) >= len(source)
    sides = (source, source_weights), (target, target_weights)
    base = np.concatenate([np.ones(len(x)) if own is None else own for x, own in sides])
    rows = Sides.of(np.concatenate([source, target], dtype=np.float32), in_target, base)
    cap = cap or rows.default_cap
    held_out = rng.random(len(base)) < 0.3 if held_out is None else held_out

    with serial_blas():
        model = _Model.draw(rows, n_fixed, n_linear, cap, rng)
        training, validation = rows.some(~held_out, 10_000, rng), rows.some(held_out, 10_000, rng)
        if min(training.size, validation.size) > 2 and rows.x.shape[1]:
            model = _validated(model, training, validation, n_rounds, rng)
        if undersmooth:
            return _undersmoothed(model, rows, n_fixed, rng).ratio
        return model.fitted(model.ratio.features(rows.x), rows, model.variance).ratio


class _Model(NamedTuple):
    """A ratio with its ridge: a coefficient's prior variance is ``variance·scales + floors``."""

    ratio: DensityRatio
    scales: np.ndarray
    floors: np.ndarray
    n_seen: int  # the columns that particles look at
    variance: float = 1e-6

    @classmethod
    def draw(
        cls, rows: Sides, n_fixed: int, n_linear: int, cap: float, rng: np.random.Generator
    ) -> "_Model":
        """Equal weights, with the columns and the fixed particles as features."""
        width = rows.x.shape[1]
        # The constant is all but free, and so is a column whose mean differs beyond chance.
        differs = np.abs(rows.z_scores(rows.x)) > -ndtri(0.002 / max(width, 1))
        flat = DensityRatio(np.empty((0, width)), np.zeros(1 + width), cap)
        model = cls(flat, np.ones(1 + width), 1e3 * np.append(True, differs), width - n_linear)

        # Up to half of the particles lie on single axes, as a Fourier series in each number.
        x = rows.x[:, : model.n_seen]
        numbers = np.flatnonzero(~two_valued(x))
        per_axis = min(n_fixed // 2 // max(len(numbers), 1), 8)
        for frequency in 0.8 * np.arange(1, per_axis + 1):
            model = model.adding(frequency * np.eye(model.n_seen)[numbers], 0.03 / frequency**2)
        count = min(n_fixed - per_axis * len(numbers), 16 * (model.n_seen - 1))
        return model.with_fixed(_draw(x, count, rng), 1.0) if count > 0 else model

    def adding(
        self, frequencies: np.ndarray, scales: np.ndarray | float, floor: float = 0.0
    ) -> "_Model":
        zeros, unseen = np.zeros(len(frequencies)), self.ratio.frequencies.shape[1] - self.n_seen
        frequencies = np.pad(frequencies, [(0, 0), (0, unseen)])
        ratio = replace(
            self.ratio,
            frequencies=np.vstack([self.ratio.frequencies, frequencies]),
            coefficients=np.append(self.ratio.coefficients, zeros.repeat(2)),
        )
        scales = np.append(self.scales, (zeros + scales).repeat(2))
        floors = np.append(self.floors, (zeros + floor).repeat(2))
        return self._replace(ratio=ratio, scales=scales, floors=floors)

    def with_fixed(self, frequencies: np.ndarray, total_scale: float) -> "_Model":
        """The ridge is stronger on higher frequencies, as in a Matérn kernel."""
        scales = (1 + np.sum(frequencies**2, axis=1)) ** -2
        return self.adding(frequencies, total_scale * scales / scales.sum())

    def fitted(self, z: np.ndarray, rows: Sides, variance: float) -> "_Model":
        """Refitted to the features `z` of the `rows`, under another ridge."""
        ridge = 1 / (rows.size * (variance * self.scales + self.floors))
        coefficients = solve(z, rows, self.ratio.cap, ridge, self.ratio.coefficients)
        ratio = replace(self.ratio, coefficients=coefficients)
        return self._replace(ratio=ratio, variance=variance)


def _draw(
    x: np.ndarray, count: int, rng: np.random.Generator, odds: np.ndarray | None = None
) -> np.ndarray:
    """Frequencies in two, three or all of the columns; or in four, drawn by their `odds`."""
    variances = x[:: len(x) // 2000 + 1].var(axis=0) + 1e-6
    sizes, odds = ([2, len(variances), 2, 3], variances) if odds is None else ([4], odds)
    ranks = (rng.exponential(size=(count, len(odds))) / odds).argsort().argsort()
    is_used = ranks < np.resize(sizes, count)[:, None]
    # Angles get a spread of about 2; in many columns 1, since few such waves would meet a signal.
    spreads = np.where(is_used.sum(axis=1) > 4, 1, 2) / np.sqrt(is_used @ variances.clip(0.25))
    return spreads[:, None] * is_used * rng.standard_normal(is_used.shape)


def _validated(
    start: _Model, training: Sides, validation: Sides, n_rounds: int, rng: np.random.Generator
) -> _Model:
    """The ridge and the moved particles that do best on the `validation` rows."""
    best = _best_ridge(start, training, validation)
    for _ in range(n_rounds):
        ratio = best.ratio
        left = [rows.balanced(ratio(rows.x), ratio.cap) for rows in (training, validation)]
        left = [rows._replace(x=rows.x[:, : best.n_seen].copy()) for rows in left]
        moved = _confirmed(left[0], left[1], rng)
        if len(moved) == 0:
            break
        trial = _best_ridge(best.adding(moved, 0.0, floor=1.0), training, validation)
        best = max(best, trial, key=lambda model: model.ratio.gain)
    # Among many ridges one gains by chance, so the ratio must also tell the sides apart.
    is_real = best.ratio.gain > 0 and validation.z_scores(best.ratio(validation.x)) > 3
    return best if is_real else start


def _best_ridge(model: _Model, training: Sides, validation: Sides) -> _Model:
    """Search in steps of 4 from the model's own ridge, in the direction that gains."""
    z, held_out = model.ratio.features(training.x), model.ratio.features(validation.x)
    cap = model.ratio.cap
    equal = losses_of(np.zeros(len(held_out)), validation, cap).total

    def scored(start: _Model, variance: float) -> _Model:
        new = start.fitted(z, training, variance)
        gain = equal - losses_of(times(held_out, new.ratio.coefficients), validation, cap).total
        return new._replace(ratio=replace(new.ratio, gain=gain))

    best = first = scored(model, max(model.variance, 0.02))
    for factor in 4, 1 / 4:
        while 1e-4 < best.variance * factor < 1e3:
            trial = scored(best, best.variance * factor)
            if trial.ratio.gain <= best.ratio.gain:
                break
            best = trial
        if best is not first:
            break
    return best


def _confirmed(training: Sides, validation: Sides, rng: np.random.Generator) -> np.ndarray:
    """Up to 12 particles, moved on the `training` rows, whose difference the others also show."""
    frequencies = _moved(0.75 * _draw(training.x, 64, rng), training, rng)
    differences = training.signed.astype(np.float32) @ fused.features(training.x, frequencies)
    waves = fused.features(validation.x, frequencies) * differences
    scores = validation.z_scores(np.add(*np.hsplit(waves, 2)))
    best = np.argsort(-scores)[:12]
    return frequencies[best[scores[best] > 3]]


def _moved(start: np.ndarray, rows: Sides, rng: np.random.Generator) -> np.ndarray:
    """The particles, moved up the MMD between the weighted sides."""
    signed, n_steps = rows.signed, 40

    def batches() -> Iterator[flow.Minibatch]:
        for k in range(n_steps):
            own = rng.choice(len(signed), min(4096, len(signed)), replace=False)
            factors = (signed[own] - signed[own].mean())[:, None]
            targets = Targets(factors, np.full((1, 1), 0.25), np.abs(factors), 1.0)
            yield flow.Minibatch(rows.x[own], targets, 0.2 * flow.cosine_decay(k / n_steps))

    def sparse_step(
        state: flow.FlowState, batch: flow.Minibatch, objective: Objective
    ) -> tuple[flow.FlowState, float]:
        # Soft thresholding takes a particle out of the columns in which it only follows noise.
        state, value = flow.step(state, batch, objective)
        shrunk = state.frequencies.clip(-batch.step_size / 4, batch.step_size / 4)
        return state._replace(frequencies=state.frequencies - shrunk), value

    states = engine.run(sparse_step, flow.init(start), batches(), objective_named("alignment"))
    return list(states)[-1][0].frequencies


def _undersmoothed(model: _Model, rows: Sides, n_fixed: int, rng: np.random.Generator) -> _Model:
    """Balance more closely, for as long as the weights keep enough of their effective size."""
    if model.ratio.gain > 0 and n_fixed and model.n_seen > 1:
        # Bias comes only through the columns that the ratio depends on.
        odds = model.ratio.slopes(rows.x)[: model.n_seen]
        model = model.with_fixed(_draw(rows.x[:, : model.n_seen], n_fixed, rng, odds), 3.0)
    z = model.ratio.features(rows.x)

    def efficiency(model: _Model) -> float:
        balanced = rows.balanced(times(z, model.ratio.coefficients), model.ratio.cap)
        return balanced.source_size / rows.source_size

    model = model.fitted(z, rows, model.variance)
    # Sides that differ more have more bias to lose. Going further would fit these rows' noise, and
    # so give new rows poor weights. The numbers are by trial on the benchmarks.
    first = efficiency(model)
    least = min(0.93, first * np.clip(1.25 * first, 0.4, 0.9))
    is_column = np.arange(len(model.scales)) <= rows.x.shape[1]
    model = model._replace(scales=np.where(is_column, 1e3, model.scales))  # the means come first
    while model.variance < 30:
        trial = model.fitted(z, rows, 3 * model.variance)
        if efficiency(trial) < least:
            break
        model = trial
    return model
