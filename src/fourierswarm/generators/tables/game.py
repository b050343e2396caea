"""The three networks that make a row, and their turns at training."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.core.arrays import check_choice, check_count, check_positive, to_numpy
from fourierswarm.data.codec import Codec
from fourierswarm.generators.checkpoint import Optimisers
from fourierswarm.generators.steps import draw, noise, schedule, seeded
from fourierswarm.generators.tables.codes import Codes
from fourierswarm.generators.tables.correction import Correction, Draft
from fourierswarm.generators.tables.guess import Guess
from fourierswarm.generators.tables.pupil import Pupil
from fourierswarm.generators.tables.rows import Batch, Rows, places
from fourierswarm.nn import parallel
from fourierswarm.nn.loss import MMDLoss

_SHARES = {"codes": 0.35, "guess": 0.45, "correction": 0.2}  # of the budget, where all three run
_RATES = {"codes": 4.0, "guess": 20.0, "correction": 0.3}  # in units of the learning rate
_SPARSITY, _GUESS_DECAY, _CODES_DECAY = 100.0, 400.0, 10_000.0  # each over the number of rows
_SAMPLE_ROWS, _DRAFT_CELLS, _DRAFTS_PER_ROW, _CHUNK_ROWS = 10_000, 2**22, 10, 4096


@dataclass(frozen=True)
class TableRecipe:
    """Every setting of a run. A model file keeps it, so new defaults never change an old model."""

    kernel: str = "learned"
    guess: str = "learned"
    n_particles: int = 512
    width: int = 192
    batch_size: int = 256
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        check_choice(self.kernel, "kernel", ("learned", "fixed"))
        check_choice(self.guess, "guess", ("learned", "linear"))
        for name in ("n_particles", "width"):
            check_count(getattr(self, name), name)
        check_count(self.batch_size, "batch_size", minimum=2)
        check_positive(self.learning_rate, "learning_rate")


class TableGame(nn.Module):
    """Makes a row's codes, guesses its numbers, and corrects them. The three learn in turn."""

    def __init__(self, codecs: Sequence[Codec], recipe: TableRecipe, seed: int) -> None:
        super().__init__()
        self.recipe, self.seed = recipe, seed
        self.coded, self.scored = places(codecs)
        sizes, size = [codecs[place].n_codes for place in self.coded], len(self.scored)
        # A score counts only where its column has its last code: the one for "no level".
        ends = dict(zip(self.coded, np.cumsum(sizes).tolist(), strict=True))
        self.switches = [ends.get(place, 0) for place in self.scored]
        mmd2 = MMDLoss(
            recipe.n_particles,
            radius=3.0,
            step_size=0.03,
            n_steps=int(recipe.kernel == "learned"),
            distributed=True,
            random_state=seed,
        )
        # A table with no numbers, or no codes, has empty layers, and torch warns of those.
        with seeded(seed), warnings.catch_warnings(action="ignore"):
            self.codes = Pupil(Codes(sizes, recipe.width))
            self.guess = Pupil(Guess(size, sum(sizes)), n_parts=size)
            self.correction = Correction(size, sum(sizes), recipe.width, mmd2)
        self.optimisers: Optimisers = {name: getattr(self, name).optimiser for name in _SHARES}
        self._drafts: list[Tensor] = []

    @property
    def mmd2(self) -> MMDLoss:
        return self.correction.mmd2

    def start_from(self, rows: Rows, rng: np.random.Generator) -> None:
        """Take in what needs no training: the codes' shares, and the numbers' linear ties."""
        self.codes.network.start_from(rows.codes)
        sample = rows.take(np.arange(rows.n_held, len(rows))[:_SAMPLE_ROWS], rng)
        self.guess.network.start_from(self._batch(*sample))
        parallel.follow_the_leader(list(self.state_dict().values()))
        self.codes.begin()
        self.guess.begin()

    @torch.enable_grad()
    def step(self, rows: Rows, fraction: float, rng: np.random.Generator) -> dict[str, float]:
        """Play one round, a `fraction` of the way through the budget, and return the losses."""
        turns = {"codes": self._teach_codes} if len(self.coded) > 1 else {}
        if self.scored and self.recipe.guess == "learned":
            turns["guess"] = self._teach_guess
        if self.scored:
            turns["correction"] = self._teach_correction
        fraction *= sum(_SHARES[name] for name in turns)
        for name, teach in turns.items():
            if fraction < _SHARES[name]:
                rate = _RATES[name] * self.recipe.learning_rate * schedule(fraction / _SHARES[name])
                return teach(rows, rate, rng)
            fraction -= _SHARES[name]
        return {}

    @torch.no_grad()
    def draw_codes(self, n: int, given: dict[int, int], rng: np.random.Generator) -> Tensor:
        return self.codes.best.draw(given, self._uniform(n, rng))

    @torch.no_grad()
    def draw_scores(self, codes: Tensor, rng: np.random.Generator) -> np.ndarray:
        """Scores for rows with these codes: NaN where they do not count."""
        draft = self._draft(codes, rng)
        scores = self.correction(draft, self.guess.best.whitening)
        return to_numpy(scores.masked_fill(draft.rows.counts == 0, torch.nan))

    def _teach_codes(self, rows: Rows, rate: float, rng: np.random.Generator) -> dict[str, float]:
        def judge(network: Codes) -> Tensor:
            codes, _ = rows.held(same := np.random.default_rng(0))
            return network.surprise(codes, self._uniform(len(codes), same, extra=2))

        codes, _ = rows.batch(self.recipe.batch_size, rng, first=rows.n_held)
        uniform = parallel.shard(self._uniform(self.recipe.batch_size, rng, extra=2))
        loss = self.codes.network.surprise(codes, uniform)
        self.codes.learn(loss, rate, _CODES_DECAY / len(rows), judge)
        return {"codes": loss.item()}

    def _teach_guess(self, rows: Rows, rate: float, rng: np.random.Generator) -> dict[str, float]:
        def judge(network: Guess) -> Tensor:
            return network.surprise(self._batch(*rows.held(np.random.default_rng(0))))

        batch = self._batch(*rows.batch(self.recipe.batch_size, rng, first=rows.n_held))
        losses = self.guess.network.surprise(batch)
        penalty = _SPARSITY / len(rows) * self.guess.network.gates.abs().sum()
        self.guess.learn(losses.sum() + penalty, rate, _GUESS_DECAY / len(rows), judge)
        return {"guess": losses.mean().item()}

    def _teach_correction(
        self, rows: Rows, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        self._drafts = self._drafts or self._many_drafts(rows)
        chosen = draw(torch.arange(len(self._drafts[0])), self.recipe.batch_size, rng)
        codes, scores, spreads = (part[chosen] for part in self._drafts)
        draft = Draft(self._batch(codes, scores), spreads)
        real = self._batch(*rows.batch(self.recipe.batch_size, rng))
        return {"mmd2": self.correction.learn(draft, real, self.guess.best.whitening, rate)}

    def _many_drafts(self, rows: Rows) -> list[Tensor]:
        """The guess is settled, and slow, so it is drawn once: codes, scores and spreads."""
        n = min(_DRAFT_CELLS // (len(self.coded) + len(self.scored)), _DRAFTS_PER_ROW * len(rows))
        codes, rng = rows.codes[np.arange(n) % len(rows)], np.random.default_rng(self.seed)
        drafts = (self._draft(part, rng) for part in codes.split(_CHUNK_ROWS))
        parts = [(draft.rows.scores, draft.spreads) for draft in drafts]
        return [codes, *map(torch.cat, zip(*parts, strict=True))]

    def _draft(self, codes: Tensor, rng: np.random.Generator) -> Draft:
        start = noise((2, len(self.scored), len(codes)), rng, codes.device)
        blank = self._batch(codes, torch.zeros_like(start[0].T))
        scores, spreads = self.guess.best.draw(blank, start)
        return Draft(blank._replace(scores=scores), spreads)

    def _batch(self, codes: Tensor, scores: Tensor) -> Batch:
        levels = self.codes.best.one_hot(codes)
        return Batch(levels, scores, nn.functional.pad(levels, (1, 0), value=1)[:, self.switches])

    def _uniform(self, n: int, rng: np.random.Generator, extra: int = 0) -> Tensor:
        uniform = rng.random((n, len(self.coded) + extra), np.float32)
        return torch.from_numpy(uniform).to(self.codes.n_updates.device)
