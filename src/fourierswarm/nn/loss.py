"""The MMD under a kernel that keeps learning."""

import math
from collections import deque
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fourierswarm.core import bases, engine, flow, objectives
from fourierswarm.core import selection as selecting
from fourierswarm.core.arrays import (
    Array,
    check_choice,
    check_count,
    check_positive,
    like,
    to_numpy,
)
from fourierswarm.core.backends import backend_for
from fourierswarm.core.ball import Ball
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.core.renewal import Renewal, check_chance
from fourierswarm.core.targets import ClassLabels, Targets, class_targets
from fourierswarm.nn import parallel
from fourierswarm.nn.features import embed, engine_view, some_positions, two_sides


class MMDLoss(torch.nn.Module):
    """The unbiased squared MMD between generated and real rows, under a learned kernel.

    The first call draws the particles, to suit the real rows. In training mode, each call then
    moves them towards the frequencies at which the two batches differ most, and replaces those
    that see no difference. So the kernel finds the scale at which a generator is still wrong.
    They move after the loss is computed, so they are never fitted to the batch that they judge.

    The particles are buffers: they follow ``state_dict`` and ``.to()``, and no optimiser sees them.

    Parameters
    ----------
    n_particles : int
    objective : {"alignment", "centered", "risk"}
    alpha : float
        The risk's α.
    base : str
        A base measure of `fourierswarm.random_kernel`.
    bandwidth : float, optional
        By default, the median distance between the real rows of the first call.
    radius : float or None
        How far the particles may go from their start, as a root mean square.
    renewal : float
        Each particle's chance, after each step, of being replaced by a fresh draw from `base`.
    selection : float
        The share of the particles that is replaced in the same way after each step, but chosen as
        those that see the least difference. It has no effect with ``method="pair"``.
    step_size : float
        About how far a particle moves in a step. With ``method="pair"``, the paper's η.
    method : {"minibatch", "pair"}
    n_steps : int
        Particle steps for each call; 0 keeps the kernel fixed.
    local : bool
        Take feature maps of shape (n, channels, ...), where each position is a sample. Pairs of
        positions within one map are left out, so their dependence does not bias the estimate.
    distributed : bool
        Take the batches of all the `torch.distributed` ranks as one: every rank must then make
        every call. Averaging the ranks' gradients, as DDP does, gives that of the whole batch.
    random_state : int, optional
        By default it is drawn from torch's generator, so ``torch.manual_seed`` governs it.

    Notes
    -----
    Unless `bandwidth` is given, `radius` and `step_size` are measured with the real rows scaled
    to a spread of one (their columns' root mean variance), so they suit data in any unit.

    Examples
    --------
    >>> import torch
    >>> from fourierswarm.nn import MMDLoss
    >>> _ = torch.manual_seed(0)
    >>> loss, shift = MMDLoss(64), torch.zeros(2, requires_grad=True)
    >>> optimiser = torch.optim.Adam([shift], 0.1)
    >>> for _ in range(100):
    ...     optimiser.zero_grad()
    ...     loss(torch.randn(128, 2) + shift, torch.randn(128, 2) + 2).backward()
    ...     optimiser.step()
    >>> shift.round().tolist()
    [2.0, 2.0]
    """

    frequencies: Tensor
    start: Tensor
    velocity: Tensor
    power: Tensor
    scale: Tensor
    bandwidths: Tensor  # the base measure's bandwidth, and its finest share of that
    evidence: Tensor  # a moving average of each particle's own MMD²
    clock: Tensor  # the seed, and the number of steps taken

    def __init__(
        self,
        n_particles: int = 256,
        *,
        objective: str = "alignment",
        alpha: float = 1.0,
        base: str = "sparse",
        bandwidth: float | None = None,
        radius: float | None = 2.0,
        renewal: float = 0.0,
        selection: float = 0.01,
        step_size: float = 0.02,
        method: str = "minibatch",
        n_steps: int = 1,
        local: bool = False,
        distributed: bool = False,
        random_state: int | None = None,
    ) -> None:
        super().__init__()
        check_count(n_particles, "n_particles")
        check_count(n_steps, "n_steps", minimum=0)
        check_choice(base, "base", bases.BASES)
        check_positive(step_size, "step_size")
        check_chance(renewal)
        check_chance(selection, "selection")
        if radius is not None:
            check_positive(radius, "radius", or_zero=True)
        self.objective = objectives.objective_named(objective, alpha, method)
        self.base, self.bandwidth, self.radius = base, bandwidth, radius
        self.step_size, self.method, self.n_steps = step_size, method, n_steps
        self.renewal, self.local, self.distributed = renewal, local, distributed
        self.selection = selection if method == "minibatch" else 0.0
        for name in ("frequencies", "start", "velocity"):
            self.register_buffer(name, torch.empty(n_particles, 0))
        self.register_buffer("power", torch.zeros(n_particles, 1))
        self.register_buffer("scale", torch.ones(()))
        # A state_dict holds these only where they are read.
        self.register_buffer("bandwidths", torch.ones(2), persistent=renewal + self.selection > 0)
        self.register_buffer("evidence", torch.zeros(n_particles), persistent=self.selection > 0)
        seed = int(torch.randint(2**62, ())) if random_state is None else random_state
        self.register_buffer("clock", torch.tensor([seed, 0]))

    @property
    def kernel(self) -> ParticleKernel:
        """The kernel as it stands, in the units of the input."""
        if self.frequencies.numel() == 0:
            raise ValueError("there is no kernel yet: the first call draws the particles")
        return ParticleKernel(to_numpy(self.frequencies / self.scale).astype(np.float64))

    def forward(self, generated: Tensor, real: Tensor) -> Tensor:
        """The loss, for two batches of shape (n, ...) with the same trailing size."""
        with torch.autocast(generated.device.type, enabled=False):
            generated, real = self._standardise(generated, real)
            frequencies = self.frequencies.to(generated, copy=True)  # the buffer is about to move
            reuse = self._can_reuse_features(generated, real)
            sides = [embed(side, frequencies, keep=reuse) for side in (generated, real)]
            embedded, features = zip(*sides, strict=True)
            made, true = map(self._summary, embedded, (len(generated), len(real)))
            loss = objectives.mmd2(*made[:2], *true[:2], own=(made[2], true[2]))
            if self.training:
                self._move(generated, real, torch.cat(features) if reuse else None)
        return loss

    def adapt(self, generated: Tensor, real: Tensor) -> None:
        """Move the particles, in any mode, without computing the loss."""
        with torch.autocast(generated.device.type, enabled=False):
            self._move(*self._standardise(generated, real))

    def _can_reuse_features(self, generated: Tensor, real: Tensor) -> bool:
        """Whether the particles' first step will see exactly the rows that the loss does."""
        steps_on_rows = self.training and self.n_steps > 0 and self.method == "minibatch"
        is_sharded = self.distributed and parallel.n_ranks() > 1
        return steps_on_rows and not is_sharded and generated.shape[1:] == real.shape[1:]

    def _summary(self, embedded: Tensor, count: int) -> tuple[Tensor, int, Tensor | float]:
        """A side's mean embedding, its number of examples, and their mean K_ii."""
        if not self.local:
            return *self._pooled(embedded, count), 1.0
        own, _ = self._pooled(embedded.square().sum(dim=1).mean()[None], count)
        return *self._pooled(embedded.mean(dim=0), count), own[0]

    def _pooled(self, mean: Tensor, count: int) -> tuple[Tensor, int]:
        return parallel.pooled_mean(mean, count) if self.distributed else (mean, count)

    def _gathered(self, rows: Tensor) -> Tensor:
        return parallel.gathered(rows) if self.distributed else rows

    def _synchronise(self) -> None:
        parallel.follow_the_leader(list(self.buffers()) if self.distributed else [])

    def _standardise(self, generated: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        generated, real = two_sides(generated, real, self.local)
        if self.frequencies.numel() == 0:
            self._draw(self._gathered(real).flatten(end_dim=-2))
        if real.shape[-1] != self.frequencies.shape[1]:
            raise ValueError(
                f"mismatched widths: the rows have {real.shape[-1]} numbers each, "
                f"and the particles were drawn for {self.frequencies.shape[1]}"
            )
        centre, scale = (
            self._pooled(real.detach().flatten(end_dim=-2).mean(dim=0), len(real))[0],
            self.scale.to(real, copy=True),
        )
        return (generated - centre) / scale, (real - centre) / scale

    @torch.inference_mode(False)  # a first call during validation must leave movable buffers
    def _draw(self, real: Tensor) -> None:
        rows = to_numpy(real).astype(np.float64)
        if not np.isfinite(rows).all():
            raise ValueError("real contains NaN or infinity, so the particles cannot be drawn")
        scale = 1.0 if self.bandwidth else math.sqrt(rows.var(axis=0).mean()) or 1.0
        rng = np.random.default_rng(int(self.clock[0]))
        measure = bases.fit(self.base, rows / scale, rng, self.bandwidth)
        self.start = like(measure.start(len(self.frequencies), rows.shape[1], rng), self.start)
        self.bandwidths = like([measure.bandwidth, measure.finest], self.bandwidths)
        self.frequencies, self.velocity = self.start.clone(), torch.zeros_like(self.start)
        self.scale.fill_(scale)
        self._synchronise()

    @torch.no_grad()
    def _move(self, generated: Tensor, real: Tensor, features: Tensor | None = None) -> None:
        if self.n_steps == 0:
            return
        # A seed's trailing zeros do not count, so without the 1 step 0 would repeat `_draw`.
        rng = np.random.default_rng([*self.clock.tolist(), 1])
        sides = [self._gathered(generated), self._gathered(real)]
        if self.local:
            fewest = min(side.shape[1] for side in sides)
            sides = [some_positions(side, fewest, rng) for side in sides]
        rows = torch.cat(sides)
        if not rows.sum().isfinite():  # the loss shows the NaN; keep it out
            return
        buffers = (self.frequencies, self.velocity, self.power)
        # Pairs are many tiny steps, one after another, which suit a CPU wherever the model is.
        rows = rows.cpu() if self.method == "pair" else rows
        view = partial(engine_view, local=self.local and self.method != "pair")
        x, start = view(rows), view(self.start.to(rows))
        frequencies, velocity, power = (view(buffer.to(rows)) for buffer in buffers)
        ball = None if self.radius is None else Ball(start, self.radius)
        state = flow.FlowState(frequencies, velocity, power, int(self.clock[1]), ball)
        measure = bases.BaseMeasure(self.base, *self.bandwidths.tolist())

        def draw(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            return measure.draw(places, x.shape[-1], rng)

        renewal = Renewal(self.renewal, draw, rng)
        counts = [len(side) for side in sides]
        if self.method == "pair":
            pairs = [self._pairs(x, counts, rng)]
            records = engine.run(flow.pair_steps, state, pairs, self.objective, renewal)
        else:
            batch = flow.Minibatch(x, _targets(*counts), self.step_size)
            flat = x.reshape(-1, x.shape[-1])
            z = backend_for(x).features(flat, frequencies) if features is None else view(features)
            batches = [batch._replace(features=z)] + [batch] * (self.n_steps - 1)
            records = engine.run(flow.step, state, batches, self.objective, renewal)
        ((state, _),) = deque(records, maxlen=1)
        if self.selection:
            by_example = z.reshape(len(x), -1, z.shape[1]).mean(1) if self.local else z
            latest = selecting.evidence_of(by_example, counts[0])
            state, evidence = selecting.select(
                state, to_numpy(self.evidence), latest, self.selection, draw, rng
            )
            self.evidence.copy_(torch.as_tensor(evidence))
        for buffer, array in zip(buffers, state[:3], strict=True):
            buffer.copy_(torch.as_tensor(array))
        if state.ball is not None and (self.renewal or self.selection):
            self.start.copy_(torch.as_tensor(state.ball.centre))
        self.clock[1] += self.n_steps
        self._synchronise()

    def _pairs(self, x: Array, counts: list[int], rng: np.random.Generator) -> flow.Pairs:
        numbers, agreements = ClassLabels(np.repeat([0, 1], counts)).pairs(self.n_steps, rng)
        first, second = (
            x[numbers, rng.integers(x.shape[1], size=numbers.shape)] if self.local else x[numbers]
        )
        return flow.Pairs(first - second, agreements, self.step_size)

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kw: Any
    ) -> None:
        # The particles' width is unknown before the first call, so it comes from the saved state.
        frequencies = state_dict.get(prefix + "frequencies")
        if frequencies is not None and self.renewal + self.selection > 0:
            # A loss that never replaced particles has saved neither of these.
            median_distance = math.sqrt(2 * frequencies.shape[1])  # between standardised rows
            bandwidths = self.bandwidths.new_tensor([self.bandwidth or median_distance, 1 / 4])
            state_dict.setdefault(prefix + "bandwidths", bandwidths)
            if self.selection:
                state_dict.setdefault(prefix + "evidence", torch.zeros(len(frequencies)))
        for name in ("frequencies", "start", "velocity", "power", "evidence"):
            if prefix + name in state_dict:
                setattr(self, name, getattr(self, name).new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *args, **kw)


@lru_cache(maxsize=16)
def _targets(n_generated: int, n_real: int) -> Targets:
    return class_targets([n_generated, n_real])
