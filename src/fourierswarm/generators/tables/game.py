"""Algorithm 1 for tables: particles hunt for what the generated numbers still get wrong."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.core.arrays import check_choice, check_count, check_positive, to_numpy
from fourierswarm.data.codec import Codec
from fourierswarm.generators.checkpoint import Optimisers
from fourierswarm.generators.steps import descend, draw, follow, noise, schedule
from fourierswarm.generators.tables.networks import Codes, Numbers
from fourierswarm.generators.tables.start import Mixture
from fourierswarm.nn import parallel
from fourierswarm.nn.loss import MMDLoss

_CODES_SHARE, _CODES_RATE = 0.45, 6.0  # of the budget, and in units of the learning rate
_HELD_SHARE, _MAX_HELD, _CHECK_EVERY = 0.1, 2000, 20


@dataclass(frozen=True)
class TableRecipe:
    """Every setting of a run. A model file keeps it, so new defaults never change an old model."""

    n_modes: int
    kernel: str = "learned"
    n_particles: int = 512
    width: int = 192
    batch_size: int = 512
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        check_choice(self.kernel, "kernel", ("learned", "fixed"))
        for name in ("n_modes", "n_particles", "width"):
            check_count(getattr(self, name), name)
        check_count(self.batch_size, "batch_size", minimum=2)
        check_positive(self.learning_rate, "learning_rate")


class Table(NamedTuple):
    """Shuffled rows: their codes, then their site and mode; and the scores of their numbers."""

    codes: Tensor
    scores: Tensor


def places(codecs: Sequence[Codec]) -> tuple[list[int], list[int]]:
    """The columns that have a choice of codes, and those that have scores."""
    coded = [place for place, codec in enumerate(codecs) if codec.n_codes > 1]
    return coded, [place for place, codec in enumerate(codecs) if codec.knots]


class TableGame(nn.Module):
    """All the players, and one step of their game."""

    n_updates: Tensor  # of the codes' network, and of the numbers'
    least_surprise: Tensor
    whitening: Tensor
    mean_codes: Codes  # of the recent weights
    best_codes: Codes
    mean_numbers: Numbers

    def __init__(
        self, codecs: Sequence[Codec], recipe: TableRecipe, n_sites: int, seed: int
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.coded, self.scored = places(codecs)
        sizes = [codecs[place].n_codes for place in self.coded]
        # A score counts only where its column has its last code: the one for "no level".
        ends = dict(zip(self.coded, np.cumsum(sizes).tolist(), strict=True))
        self.switches = [ends.get(place, 0) for place in self.scored]
        # A table with no numbers, or no codes, has empty layers, and torch warns of those.
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
            torch.default_generator.manual_seed(seed)
            self.codes = Codes([*sizes, n_sites, recipe.n_modes], recipe.width)
            self.numbers = Numbers(len(self.scored), self.codes.sizes, recipe.width)
        self.mean_codes, self.best_codes = _frozen(self.codes), _frozen(self.codes)
        self.mean_numbers = _frozen(self.numbers)
        self.mmd2 = MMDLoss(
            recipe.n_particles,
            radius=3.0,
            step_size=0.03,
            n_steps=int(recipe.kernel == "learned"),
            distributed=True,
            random_state=seed,
        )
        self.optimisers: Optimisers = {
            "codes": torch.optim.AdamW(self.codes.parameters(), weight_decay=0.1, fused=True),
            "numbers": torch.optim.Adam(self.numbers.parameters(), betas=(0.5, 0.99), fused=True),
        }
        self.register_buffer("n_updates", torch.zeros(2, dtype=torch.long))
        self.register_buffer("least_surprise", torch.tensor(1e30))
        self.register_buffer("whitening", torch.eye(len(self.scored)))

    def prepare(self, codes: np.ndarray, scores: np.ndarray, start: Sequence[Mixture]) -> Table:
        """Take in the first guess, which no later step changes, and give the rows to train on."""
        device = self.whitening.device
        table = Table(
            torch.tensor(np.column_stack([codes, *(each.of_row for each in start)]), device=device),
            torch.tensor(scores, dtype=torch.float32, device=device),
        )
        sizes, axes = np.linalg.eigh(scores.T @ scores / len(scores))
        self.whitening.copy_(torch.tensor(axes / np.sqrt(np.maximum(sizes, 0) + 0.01)))
        for numbers in (self.numbers, self.mean_numbers):
            numbers.sites.start_from(start[0])
            numbers.modes.start_from(start[1])
        for network in (self.codes, self.mean_codes, self.best_codes):
            network.start_from(table.codes)
        return table

    @torch.enable_grad()
    def step(self, table: Table, fraction: float, rng: np.random.Generator) -> dict[str, float]:
        """Play one round, a `fraction` of the way through the budget, and return the losses."""
        share = 1.0 if not self.scored else _CODES_SHARE
        if fraction < share:
            return {"surprise": self._teach_codes(table.codes, fraction / share, rng)}
        return {"mmd2": self._teach_numbers(table, (fraction - share) / (1 - share), rng)}

    def _teach_codes(self, codes: Tensor, fraction: float, rng: np.random.Generator) -> float:
        n_held = min(int(_HELD_SHARE * len(codes)), _MAX_HELD)
        size = self.recipe.batch_size
        known = parallel.shard(self._known((size, codes.shape[1]), rng))
        loss = self.codes.surprise(draw(codes[n_held:], size, rng), known)
        rate = _CODES_RATE * self.recipe.learning_rate * schedule(fraction)
        descend(self.optimisers["codes"], loss, rate)
        self.n_updates[0] += 1
        follow(self.mean_codes, self.codes, int(self.n_updates[0]))
        if n_held and self.n_updates[0] % _CHECK_EVERY == 0:
            self._keep_the_best(codes[:n_held].repeat(_MAX_HELD // n_held, 1))
        return loss.item()

    @torch.no_grad()
    def _keep_the_best(self, held: Tensor) -> None:
        """Past its best on held-out rows, the network would only learn the others by heart."""
        surprise = self.mean_codes.surprise(held, self._known(held.shape, np.random.default_rng(0)))
        if surprise < self.least_surprise:
            self.least_surprise.copy_(surprise)
            self.best_codes.load_state_dict(self.mean_codes.state_dict())

    def _known(self, shape: Sequence[int], rng: np.random.Generator) -> Tensor:
        """For each row, the columns that come before a random one in a random order."""
        keys = rng.random(tuple(shape))
        known = keys < keys[np.arange(len(keys)), rng.integers(shape[1], size=len(keys)), None]
        return torch.from_numpy(known).to(self.whitening.device)

    def _teach_numbers(self, table: Table, fraction: float, rng: np.random.Generator) -> float:
        size, rows = self.recipe.batch_size, torch.arange(len(table.codes))
        real, borrowed = draw(rows, size, rng), table.codes[draw(rows, size, rng)]
        start = parallel.shard(noise((size, len(self.scored)), rng, self.whitening.device))
        made = self.numbers(borrowed, self.codes.one_hot(borrowed), start)
        loss = self.mmd2(
            self._view(borrowed, made), self._view(table.codes[real], table.scores[real])
        )
        descend(self.optimisers["numbers"], loss, self.recipe.learning_rate * schedule(fraction))
        self.n_updates[1] += 1
        follow(self.mean_numbers, self.numbers, int(self.n_updates[1]))
        return loss.item()

    def counts(self, codes: Tensor) -> Tensor:
        """Whether each score counts, in rows with these codes."""
        return nn.functional.pad(self.codes.one_hot(codes), (1, 0), value=1)[:, self.switches]

    def _view(self, codes: Tensor, scores: Tensor) -> Tensor:
        """What the particles see. Whitening shows them how closely columns are tied."""
        scores = scores * self.counts(codes)
        visible = self.codes.one_hot(codes)[:, : self.numbers.n_visible]
        return torch.cat([scores, scores @ self.whitening, visible], dim=1)

    @torch.no_grad()
    def draw_codes(self, n: int, given: dict[int, int], rng: np.random.Generator) -> Tensor:
        uniform = torch.from_numpy(rng.random((n, len(self.codes.sizes)), np.float32))
        return self.best_codes.draw(given, uniform.to(self.whitening.device))

    @torch.no_grad()
    def draw_scores(self, codes: Tensor, rng: np.random.Generator) -> np.ndarray:
        """Scores for rows with these codes: NaN where they do not count."""
        start = noise((len(codes), len(self.whitening)), rng, codes.device)
        scores = self.mean_numbers(codes, self.codes.one_hot(codes), start)
        return to_numpy(scores.masked_fill(self.counts(codes) == 0, torch.nan))


def _frozen(network: nn.Module) -> Any:
    return copy.deepcopy(network).requires_grad_(False)
