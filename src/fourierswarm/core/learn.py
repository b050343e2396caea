"""The front door of the engine: from rows and labels to a kernel."""

from collections.abc import Callable, Iterator

import numpy as np
from array_api_compat import is_torch_array
from numpy.typing import ArrayLike

from fourierswarm.core import bases, engine, flow
from fourierswarm.core.arrays import (
    Array,
    Seed,
    as_rows,
    check_count,
    check_positive,
    like,
    on_device,
    to_numpy,
)
from fourierswarm.core.ball import Ball
from fourierswarm.core.flow import Minibatch, Pairs
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.core.objectives import objective_named
from fourierswarm.core.renewal import Draw, Renewal, check_chance
from fourierswarm.core.scaling import Scaling, column_scaling
from fourierswarm.core.targets import Labels, read_labels
from fourierswarm.core.threads import serial_blas

_SAMPLE_ROWS = 4096  # the rows that set the columns' scales
_PAIRS_PER_RECORD = 1000  # one pair's objective is mostly noise, so the history holds such means


def learn_kernel(
    x: ArrayLike,
    labels: ArrayLike,
    n_particles: int = 256,
    *,
    objective: str | None = None,
    alpha: float = 1.0,
    base: ArrayLike = "multiscale",
    bandwidth: float | None = None,
    smoothness: float = 1.5,
    radius: float | None = None,
    renewal: float = 0.0,
    method: str = "minibatch",
    n_steps: int | None = None,
    step_size: float | None = None,
    batch_size: int = 256,
    standardize: bool = True,
    label_kind: str = "auto",
    device: str | None = None,
    callback: Callable[[int, ParticleKernel], None] | None = None,
    random_state: Seed = None,
) -> ParticleKernel:
    """Move a cloud of frequencies until its kernel agrees with the labels.

    Parameters
    ----------
    x : array or tensor of shape (n, d)
    labels : array of shape (n,), or (n, m) for several real targets
        Classes count the same, whatever their sizes.
    n_particles : int
    objective : {"centered", "alignment", "risk", "ridge"}, optional
        By default the centred alignment, or the risk with ``method="pair"``.
    alpha : float
        The risk's α. The larger it is, the less the particles repel each other.
        For ``"ridge"``, the penalty.
    base : {"multiscale", "gaussian", "laplacian", "matern", "uniform", "sparse"} or array (N, d)
        Where the particles start: a base measure, or the frequencies themselves.
    bandwidth, smoothness : float
        See `random_kernel`.
    radius : float, optional
        Keeps ``√(mean_k ‖ξ_k − ξ0_k‖²)`` at most this, in the units of the result's frequencies.
    renewal : float
        Each particle's chance, after each step, of being replaced by a fresh draw from `base`,
        which is then its start ξ0. It keeps the cloud from gathering in one place.
    method : {"minibatch", "pair"}
        ``"pair"`` is the paper's SGD, with one pair of rows a step.
    n_steps : int, optional
        By default 200 minibatches, or 100 pairs for each particle.
    step_size : float, optional
        For minibatches, how far a particle moves in the first steps (0.15); it decays to zero.
        For pairs, the paper's η (1).
    batch_size : int
    standardize : bool
        Move the particles among standardised columns, so that units do not matter.
    label_kind : {"auto", "classes", "real"}
        ``"auto"`` takes numbers as real targets if they have fractions, or more than
        ``max(32, √n)`` distinct values. Two values are always two classes.
    device : str, optional
        A torch device, such as ``"cuda"``, on which to move the particles. A tensor's own is
        the default.
    callback : callable, optional
        Called with the number of steps done and the kernel so far, whenever the history grows.
    random_state : int or Generator, optional

    Returns
    -------
    ParticleKernel
        Its frequencies are in the units of `x`. Its `history` has the objective on each
        minibatch, or its mean over each 1,000 pairs.

    Examples
    --------
    Two classes differ in the spread of one column out of five. Learning raises their MMD.

    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> x, labels = np.random.default_rng(0).normal(size=(600, 5)), np.arange(600) < 300
    >>> x[labels, 0] *= 3
    >>> learned = fs.learn_kernel(x, labels, 32, n_steps=50, random_state=0)
    >>> drawn = fs.random_kernel(x, 32, random_state=0)
    >>> bool(learned.mmd2(x[:300], x[300:]) > 3 * drawn.mmd2(x[:300], x[300:]))
    True
    """
    x = as_rows(x, "x", min_rows=2)
    drawn = read_labels(labels, len(x), label_kind)
    check_count(batch_size, "batch_size", minimum=4)
    if n_steps is not None:
        check_count(n_steps, "n_steps", minimum=0)
    if step_size is not None:
        check_positive(step_size, "step_size")
    if radius is not None:
        check_positive(radius, "radius", or_zero=True)
    check_chance(renewal)
    goal = objective_named(objective or ("risk" if method == "pair" else "centered"), alpha, method)

    rng = np.random.default_rng(random_state)
    space = _Standardised(on_device(x, device), standardize, rng)
    frequencies, draw = space.start(base, n_particles, rng, bandwidth, smoothness)
    ball = None if radius is None else Ball(frequencies, radius, space.scale)
    start, renewer = flow.init(frequencies, ball), Renewal(renewal, draw, rng)
    if method == "pair":
        n_steps = 100 * len(frequencies) if n_steps is None else n_steps
        pairs = space.pairs(drawn, n_steps, step_size or 1.0, rng)
        records = engine.run(flow.pair_steps, start, pairs, goal, renewer)
    else:
        n_steps = 200 if n_steps is None else n_steps
        batches = space.minibatches(drawn, n_steps, step_size or 0.15, batch_size, rng)
        records = engine.run(flow.step, start, batches, goal, renewer)
    steps_per_record = _PAIRS_PER_RECORD if method == "pair" else 1
    history: list[float] = []

    def kernel(frequencies: Array) -> ParticleKernel:
        found = frequencies / space.scale
        return ParticleKernel(found if is_torch_array(x) else to_numpy(found), history=history)

    with serial_blas():
        for state, value in records:
            frequencies = state.frequencies
            history.append(value)
            if callback is not None:
                callback(min(len(history) * steps_per_record, n_steps), kernel(frequencies))
    return kernel(frequencies)


def random_kernel(
    x: ArrayLike,
    n_particles: int = 256,
    *,
    base: str = "multiscale",
    bandwidth: float | None = None,
    smoothness: float = 1.5,
    random_state: Seed = None,
) -> ParticleKernel:
    """Draw a kernel from a base measure, with no learning: the start of `learn_kernel`.

    Parameters
    ----------
    x : array or tensor of shape (n, d)
    n_particles : int
    base : {"multiscale", "gaussian", "laplacian", "matern", "uniform", "sparse"}
        ``"multiscale"`` mixes Gaussian kernels, from the bandwidth down to the distance between
        close rows.
    bandwidth : float, optional
        In the units of `x`. By default, the median distance between standardised rows.
    smoothness : float
        The Matérn kernel's ν.
    random_state : int or Generator, optional

    Examples
    --------
    With many particles, the kernel is close to the Gaussian's ``exp(−1/2) = 0.61``.

    >>> import fourierswarm as fs
    >>> x = [[0.0], [1.0]]
    >>> kernel = fs.random_kernel(x, 10_000, base="gaussian", bandwidth=1, random_state=0)
    >>> print(kernel(x)[0, 1].round(1))
    0.6
    """
    rng = np.random.default_rng(random_state)
    space = _Standardised(as_rows(x, "x"), standardize=True, rng=rng)
    frequencies, _ = space.start(base, n_particles, rng, bandwidth, smoothness)
    return ParticleKernel(frequencies / space.scale)


class _Standardised:
    """The centred and scaled columns among which the particles move."""

    def __init__(self, x: Array, standardize: bool, rng: np.random.Generator) -> None:
        self.x = x.detach() if is_torch_array(x) else x
        self.model = self.x if is_torch_array(x) else np.empty(0)
        self.sample = to_numpy(x[bases.sample_rows(len(x), _SAMPLE_ROWS, rng)]).astype(np.float64)
        centre, scale = column_scaling(x, self.sample)
        self.scaling = Scaling(centre, scale if standardize else np.ones_like(scale))
        self.centre, self.scale = (like(array, self.model) for array in self.scaling)
        max_deviations = 30  # a gradient grows with its row, so a larger outlier would stall Adam
        self.reach = like(max_deviations * scale / self.scaling.scale, self.model)

    def rows(self, numbers: np.ndarray) -> Array:
        return (self.x[numbers] - self.centre) / self.scale

    def start(
        self,
        base: ArrayLike,
        n_particles: int,
        rng: np.random.Generator,
        bandwidth: float | None,
        smoothness: float,
    ) -> tuple[Array, Draw]:
        """The first particles, and how to draw more from the same measure."""
        centre, scale = self.scaling
        if not isinstance(base, str):
            start = to_numpy(as_rows(base, "base", width=len(scale))) * scale
            return like(start, self.model), lambda places, rng: rng.choice(start, len(places))
        if bandwidth is None:
            rows, unit = (self.sample - centre) / scale, np.ones_like(scale)
        else:  # a bandwidth is in the input's units
            rows, unit = self.sample, scale
        measure = bases.fit(base, rows, rng, bandwidth, smoothness)
        start = measure.start(n_particles, len(unit), rng) * unit
        return like(start, self.model), lambda at, rng: measure.draw(at, len(unit), rng) * unit

    def minibatches(
        self, labels: Labels, n_steps: int, step_size: float, size: int, rng: np.random.Generator
    ) -> Iterator[Minibatch]:
        for done in range(n_steps):
            numbers, targets = labels.batch(size, rng)
            rows = self.rows(numbers).clip(-self.reach, self.reach)
            if isinstance(rows, np.ndarray):  # once centred, they lose nothing that a step uses
                rows = rows.astype(np.float32)
            yield Minibatch(rows, targets, step_size * flow.cosine_decay(done / n_steps))

    def pairs(
        self, labels: Labels, n_steps: int, step_size: float, rng: np.random.Generator
    ) -> Iterator[Pairs]:
        for done in range(0, n_steps, _PAIRS_PER_RECORD):
            (first, second), agreements = labels.pairs(min(_PAIRS_PER_RECORD, n_steps - done), rng)
            yield Pairs(self.rows(first) - self.rows(second), agreements, step_size)
