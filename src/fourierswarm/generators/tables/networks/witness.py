"""A witness function in the particles' features, which estimates the log density ratio.

It is ``f(x) = Σ a_k cos(ω_k·x) + b_k sin(ω_k·x)``, fitted by logistic regression between real and
drawn rows under a ridge penalty. At the optimum its weights are the difference between the mean
embeddings of the whole table and of the reweighted draws, so the loss's gradient in a particle ω_k
is that of their MMD². A single batch is too small to show that difference, and the weights
accumulate it.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fourierswarm.core import flow
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.generators.steps import descend
from fourierswarm.nn import parallel

_STEP_SIZE = 0.05  # about how far a particle moves in a step
_RIDGE = 1000.0  # on the weights; it is a prior, so it is divided by the number of rows
_FREQUENCIES = (0.5, 3.3)  # a particle starts with a log-uniform scale between these
_MAX_PARTNERS = 2  # inputs that a particle starts with, beside one residual
_MAX_LOG_RATIO = 2.0  # larger weights would leave rejection sampling too few rows
_VALIDATE_EVERY = 20  # steps


class Witness(nn.Module):
    """Takes rows of `width` numbers, of which the first `n_residuals` are residuals."""

    velocity: Tensor
    power: Tensor
    n_updates: Tensor
    best_frequencies: Tensor
    best_weights: Tensor  # all zero until the validation rows show a gain
    best_gain: Tensor

    def __init__(self, width: int, n_residuals: int, n_particles: int, seed: int) -> None:
        super().__init__()
        self.frequencies = nn.Parameter(torch.zeros(n_particles, width))
        if width and not self.frequencies.is_meta:  # a file's sizes are first tried on that device
            start = _sparse_start(width, n_residuals, n_particles, np.random.default_rng(seed))
            self.frequencies.data = torch.from_numpy(start)
        self.weights = nn.Parameter(torch.zeros(2 * n_particles))
        self.optimiser = torch.optim.Adam([self.weights], fused=True)
        self.register_buffer("velocity", torch.zeros(n_particles, width))
        self.register_buffer("power", torch.zeros(n_particles, 1))
        self.register_buffer("n_updates", torch.tensor(0))
        self.register_buffer("best_frequencies", self.frequencies.detach().clone())
        self.register_buffer("best_weights", torch.zeros(2 * n_particles))
        self.register_buffer("best_gain", torch.tensor(0.0))

    @property
    def kernel(self) -> ParticleKernel:
        return ParticleKernel(self.frequencies.detach().cpu().numpy())

    @torch.no_grad()
    def forward(self, x: Tensor) -> Tensor:
        """The log ratio that did best on the validation rows."""
        return _witness(x, self.best_frequencies, self.best_weights).clamp(max=_MAX_LOG_RATIO)

    def step(self, drawn: Tensor, real: Tensor, rate: float, n_rows: int, moves: bool) -> float:
        """Fit the weights, and move the particles if they `move`; give the logistic loss."""
        of_drawn, of_real = (_witness(x, self.frequencies, self.weights) for x in (drawn, real))
        loss = functional.softplus(of_drawn).mean() + functional.softplus(-of_real).mean()
        if moves:
            loss.backward(inputs=[self.frequencies], retain_graph=True)
            parallel.average_gradients([self.frequencies])
        descend(self.optimiser, loss + _RIDGE / n_rows * self.weights.square().sum(), rate)
        self.n_updates += 1
        if moves:
            self._move()
        return loss.item() / 2

    @property
    def is_due(self) -> bool:
        """Whether it is time to `validate`."""
        return bool(self.n_updates % _VALIDATE_EVERY == 0)

    @torch.no_grad()
    def validate(self, drawn: Tensor, real: Tensor) -> None:
        """Keep the witness as it stands, if held-out rows find it the best so far."""
        of_drawn, of_real = (
            _witness(x, self.frequencies, self.weights).clamp(max=_MAX_LOG_RATIO).cpu().numpy()
            for x in (drawn, real)
        )
        gain = parallel.as_the_leader(float(held_out_gain(of_drawn, of_real)))
        if gain > self.best_gain:
            self.best_gain.fill_(gain)
            self.best_frequencies.copy_(self.frequencies)
            self.best_weights.copy_(self.weights)

    def forget(self) -> None:
        """The rows that it was validated against are no longer those that the networks draw."""
        self.best_gain.zero_()
        self.best_weights.zero_()

    @torch.no_grad()
    def _move(self) -> None:
        state = flow.FlowState(self.frequencies, self.velocity, self.power, int(self.n_updates) - 1)
        moved = flow.move(state, self.frequencies.grad, -_STEP_SIZE)
        for own, new in zip(state[:3], moved[:3], strict=True):
            own.copy_(new)
        self.frequencies.grad = None


def held_out_gain(
    drawn: np.ndarray, real: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """How much these log ratios raise a held-out row's log-likelihood, less one standard error.

    Rows lie along the last axis. The `drawn` ones, with any `weights`, normalise the ratio.
    """
    normaliser = np.log(np.average(np.exp(drawn), axis=-1, weights=weights))
    return real.mean(axis=-1) - normaliser - real.std(axis=-1) / real.shape[-1] ** 0.5


def _witness(x: Tensor, frequencies: Tensor, weights: Tensor) -> Tensor:
    phases, (cosines, sines) = x @ frequencies.T, weights.chunk(2)
    return phases.cos() @ cosines + phases.sin() @ sines


def _sparse_start(width: int, n_residuals: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """What the networks miss involves a residual and few other inputs; dense particles blur it."""
    start = np.zeros((n, width), np.float32)
    for particle in start:
        partners = rng.integers(width, size=rng.integers(_MAX_PARTNERS + 1))
        inputs = [rng.integers(n_residuals or width), *partners]
        particle[inputs] = rng.normal(size=len(inputs)) * np.exp(rng.uniform(*np.log(_FREQUENCIES)))
    return start
