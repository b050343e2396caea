"""The three networks that make a row, and their stages of training."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.core.arrays import check_choice, check_count, check_positive, to_numpy
from fourierswarm.generators.steps import draw, noise, schedule, seeded
from fourierswarm.generators.tables.codec import ColumnCodec
from fourierswarm.generators.tables.codes import CodeModel
from fourierswarm.generators.tables.correction import Correction, Draft
from fourierswarm.generators.tables.early_stopping import EarlyStopping
from fourierswarm.generators.tables.mixtures import ScoreModel
from fourierswarm.generators.tables.rows import Batch, Rows, places
from fourierswarm.nn import parallel
from fourierswarm.nn.loss import MMDLoss

_SHARES = {"codes": 0.35, "scores": 0.45, "correction": 0.2}  # of the budget, where all three run
_RATES = {"codes": 4.0, "scores": 20.0, "correction": 0.3}  # in units of the learning rate
# Penalties are priors, so each is divided by the number of rows.
_SPARSITY = 100.0  # the L1 penalty on the score model's gates
_SCORES_DECAY = 400.0  # the score model's weight decay
_CODES_DECAY = 10_000.0  # the code model's
_REGRESSION_ROWS = 10_000  # enough for the linear part
_DRAFT_CELLS = 2**22  # bounds the memory of the rows that the correction trains on
_DRAFTS_PER_ROW = 10  # their sampling error is then small beside the real rows'
_CHUNK_ROWS = 4096  # drafts drawn at once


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


class TableTrainer(nn.Module):
    """Draws a row's codes, then its scores, and corrects those. The three train in turn."""

    SAVED_NAMES: ClassVar[Mapping[str, str]] = {
        "scores": "guess",
        "ema": "mean",
        "best_loss": "least_surprise",
        "forbidden": "clashes",
    }

    def __init__(self, codecs: Sequence[ColumnCodec], recipe: TableRecipe, seed: int) -> None:
        super().__init__()
        self.recipe, self.seed = recipe, seed
        self.coded, self.scored = places(codecs)
        sizes, size = [codecs[place].n_codes for place in self.coded], len(self.scored)
        # A score is observed only where its column has its last code: the one for "no level".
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
            self.codes = EarlyStopping(CodeModel(sizes, recipe.width))
            self.scores = EarlyStopping(ScoreModel(size, sum(sizes)), n_parts=size)
            self.correction = Correction(size, sum(sizes), recipe.width, mmd2)
        self.optimisers = {name: getattr(self, name).optimiser for name in _SHARES}
        self._drafts: list[Tensor] = []

    @property
    def mmd2(self) -> MMDLoss:
        return self.correction.mmd2

    def initialise(self, rows: Rows, rng: np.random.Generator) -> None:
        """Take in what needs no training: the codes' shares, and the scores' linear regressions."""
        self.codes.network.initialise(rows.codes)
        sample = rows.take(np.arange(rows.n_validation, len(rows))[:_REGRESSION_ROWS], rng)
        self.scores.network.initialise(self._batch(*sample))
        parallel.follow_the_leader(list(self.state_dict().values()))
        self.codes.begin()
        self.scores.begin()

    @torch.enable_grad()
    def step(self, rows: Rows, fraction: float, rng: np.random.Generator) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        stages = {"codes": self._train_codes} if len(self.coded) > 1 else {}
        if self.scored and self.recipe.guess == "learned":
            stages["scores"] = self._train_scores
        if self.scored:
            stages["correction"] = self._train_correction
        fraction *= sum(_SHARES[name] for name in stages)
        for name, train in stages.items():
            if fraction < _SHARES[name]:
                rate = _RATES[name] * self.recipe.learning_rate * schedule(fraction / _SHARES[name])
                return train(rows, rate, rng)
            fraction -= _SHARES[name]
        return {}

    @torch.no_grad()
    def draw_codes(self, n: int, given: dict[int, int], rng: np.random.Generator) -> Tensor:
        return self.codes.best.draw(given, self._uniform(n, rng))

    @torch.no_grad()
    def draw_scores(self, codes: Tensor, rng: np.random.Generator) -> np.ndarray:
        """Scores for rows with these codes: NaN where they are not observed."""
        draft = self._draft(codes, rng)
        scores = self.correction(draft, self.scores.best.whitening)
        return to_numpy(scores.masked_fill(draft.rows.observed == 0, torch.nan))

    def _train_codes(self, rows: Rows, rate: float, rng: np.random.Generator) -> dict[str, float]:
        def validation_loss(network: CodeModel) -> Tensor:
            codes, _ = rows.validation(same := np.random.default_rng(0))
            return network.nll(codes, self._uniform(len(codes), same, extra=2))

        codes, _ = rows.batch(self.recipe.batch_size, rng, first=rows.n_validation)
        uniform = parallel.shard(self._uniform(self.recipe.batch_size, rng, extra=2))
        loss = self.codes.network.nll(codes, uniform)
        self.codes.step(loss, rate, _CODES_DECAY / len(rows), validation_loss)
        return {"codes": loss.item()}

    def _train_scores(self, rows: Rows, rate: float, rng: np.random.Generator) -> dict[str, float]:
        def validation_loss(network: ScoreModel) -> Tensor:
            return network.nll(self._batch(*rows.validation(np.random.default_rng(0))))

        batch = self._batch(*rows.batch(self.recipe.batch_size, rng, first=rows.n_validation))
        losses = self.scores.network.nll(batch)
        penalty = _SPARSITY / len(rows) * self.scores.network.gates.abs().sum()
        self.scores.step(losses.sum() + penalty, rate, _SCORES_DECAY / len(rows), validation_loss)
        return {"guess": losses.mean().item()}

    def _train_correction(
        self, rows: Rows, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        self._drafts = self._drafts or self._many_drafts(rows)
        chosen = draw(torch.arange(len(self._drafts[0])), self.recipe.batch_size, rng)
        codes, scores, spreads = (part[chosen] for part in self._drafts)
        draft = Draft(self._batch(codes, scores), spreads)
        real = self._batch(*rows.batch(self.recipe.batch_size, rng))
        return {"mmd2": self.correction.step(draft, real, self.scores.best.whitening, rate)}

    def _many_drafts(self, rows: Rows) -> list[Tensor]:
        """Draw once from the score model, which is now fixed: codes, scores and spreads."""
        n = min(_DRAFT_CELLS // (len(self.coded) + len(self.scored)), _DRAFTS_PER_ROW * len(rows))
        codes, rng = rows.codes[np.arange(n) % len(rows)], np.random.default_rng(self.seed)
        drafts = (self._draft(part, rng) for part in codes.split(_CHUNK_ROWS))
        parts = [(draft.rows.scores, draft.spreads) for draft in drafts]
        return [codes, *map(torch.cat, zip(*parts, strict=True))]

    def _draft(self, codes: Tensor, rng: np.random.Generator) -> Draft:
        start = noise((2, len(self.scored), len(codes)), rng, codes.device)
        blank = self._batch(codes, torch.zeros_like(start[0].T))
        scores, spreads = self.scores.best.draw(blank, start)
        return Draft(blank._replace(scores=scores), spreads)

    def _batch(self, codes: Tensor, scores: Tensor) -> Batch:
        levels = self.codes.best.one_hot(codes)
        return Batch(levels, scores, nn.functional.pad(levels, (1, 0), value=1)[:, self.switches])

    def _uniform(self, n: int, rng: np.random.Generator, extra: int = 0) -> Tensor:
        uniform = rng.random((n, len(self.coded) + extra), np.float32)
        return torch.from_numpy(uniform).to(self.codes.n_updates.device)
