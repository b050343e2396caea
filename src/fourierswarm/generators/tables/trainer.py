"""The networks that make a row, and their stages of training."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.core.arrays import check_choice, check_count, check_positive, to_numpy
from fourierswarm.generators.steps import draw, noise, schedule, seeded
from fourierswarm.generators.tables.codec import ColumnCodec
from fourierswarm.generators.tables.codes import CodeModel
from fourierswarm.generators.tables.early_stopping import EarlyStopping
from fourierswarm.generators.tables.mixtures import ScoreModel
from fourierswarm.generators.tables.reweighting import Reweighting
from fourierswarm.generators.tables.rows import Batch, Rows, places
from fourierswarm.generators.tables.shift import Draft, Shift
from fourierswarm.generators.tables.witness import Witness
from fourierswarm.nn import parallel
from fourierswarm.nn.loss import MMDLoss

CORRECTIONS = ("reweight", "particles", "trees", "shift", "none")
# Each stage's share of the budget, where all three run, and its rate in units of the learning rate.
_SHARES = {"codes": 0.35, "scores": 0.55, "witness": 0.1}
_SHARES_WITH_SHIFT = {"codes": 0.35, "scores": 0.45, "correction": 0.2}
_RATES = {"codes": 4.0, "scores": 20.0, "correction": 0.3, "witness": 1.5}
# Penalties are priors, so each is divided by the number of rows.
_SPARSITY = 100.0  # the L1 penalty on the score model's gates
_SCORES_DECAY = 400.0  # the score model's weight decay
_CODES_DECAY = 10_000.0  # the code model's
_REGRESSION_ROWS = 10_000  # enough for the linear part
_DRAFT_CELLS = 2**22  # bounds the memory of the rows that the correction trains on
_DRAFTS_PER_ROW = 10  # their sampling error is then small beside the real rows'
_CHUNK_ROWS = 4096  # drafts drawn at once
_DRAWS_PER_ROW = 5  # that the density ratio is estimated from
_DRAWS = (15_000, 125_000)  # but no fewer and no more than these
_DRAWS_PER_STEP = 25  # nor more than this, so that drawing them is a small part of any budget
_FEWEST_DRAWS = 2000  # a run that is too short for these is not reweighted


@dataclass(frozen=True)
class TableRecipe:
    """Every setting of a run. A model file keeps it, so new defaults never change an old model."""

    kernel: str = "learned"
    guess: str = "learned"
    n_particles: int = 512
    width: int = 192
    batch_size: int = 256
    learning_rate: float = 1e-3
    correction: str = "shift"  # format 1 has no other
    protect: int | None = None
    rules: list[str] | None = None
    find_rules: bool = True

    def __post_init__(self) -> None:
        check_choice(self.kernel, "kernel", ("learned", "fixed"))
        check_choice(self.guess, "guess", ("learned", "linear"))
        check_choice(self.correction, "correction", CORRECTIONS)
        if self.protect is not None:
            check_count(self.protect, "protect", minimum=0)
        for name in ("n_particles", "width"):
            check_count(getattr(self, name), name)
        check_count(self.batch_size, "batch_size", minimum=2)
        check_positive(self.learning_rate, "learning_rate")


class TrainingData(NamedTuple):
    """The real `rows`, and a way to `draw` about n from the networks, as `sample` would."""

    rows: Rows
    draw: Callable[[int, np.random.Generator], Rows]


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
        # A table with no numbers, or no codes, has empty layers, and torch warns of those.
        with seeded(seed), warnings.catch_warnings(action="ignore"):
            self.codes = EarlyStopping(CodeModel(sizes, recipe.width))
            self.scores = EarlyStopping(ScoreModel(size, sum(sizes)), n_parts=size)
            self.correction = self._new_correction(size, sum(sizes))
        self.optimisers = {
            "codes": self.codes.optimiser,
            "scores": self.scores.optimiser,
            "correction": self.correction.optimiser,
        }
        self._drafts: list[Tensor] = []
        self._drawn: Rows | None = None

    @property
    def mmd2(self) -> MMDLoss | Witness:
        own = self.correction
        return own.mmd2 if isinstance(own, Shift) else own.witness

    @property
    def device(self) -> torch.device:
        return self.codes.n_updates.device

    @property
    def corrections(self) -> list[str]:
        """Those that shape the samples."""
        if isinstance(self.correction, Shift):
            return ["shift"] if self.correction.n_updates else []
        return self.correction.parts_kept

    @property
    def is_reweighted(self) -> bool:
        return isinstance(self.correction, Reweighting) and bool(self.corrections)

    @property
    def log_weight_cap(self) -> float:
        return float(self.correction.log_cap) if isinstance(self.correction, Reweighting) else 0.0

    def initialise(self, rows: Rows, rng: np.random.Generator) -> None:
        """Take in what needs no training: the codes' shares, and the scores' linear regressions."""
        self.codes.network.initialise(rows.codes)
        sample = rows.take(np.arange(rows.n_validation, len(rows))[:_REGRESSION_ROWS], rng)
        self.scores.network.initialise(self._batch(*sample))
        parallel.follow_the_leader(list(self.state_dict().values()))
        self.codes.begin()
        self.scores.begin()

    @torch.enable_grad()
    def step(
        self, data: TrainingData, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        shares = _SHARES_WITH_SHIFT if isinstance(self.correction, Shift) else _SHARES
        stages = {"codes": self._train_codes} if len(self.coded) > 1 else {}
        if self.scored and self.recipe.guess == "learned":
            stages["scores"] = self._train_scores
        if self.scored and self.recipe.correction == "shift":
            stages["correction"] = self._train_shift
        if stages and self.recipe.correction in ("reweight", "particles"):
            stages["witness"] = self._train_witness
        fraction *= sum(shares[name] for name in stages)
        for name, train in stages.items():
            if fraction < shares[name]:
                if name != "witness" and isinstance(self.correction, Reweighting):
                    self._drawn = None  # a longer budget can take a finished run back here
                    self.correction.forget()
                rate = _RATES[name] * self.recipe.learning_rate * schedule(fraction / shares[name])
                return train(data, rate, rng)
            fraction -= shares[name]
        return {}

    def finish(self, data: TrainingData) -> None:
        """What is left once the budget is spent: the trees, and the cap on the weights."""
        if self.recipe.correction in ("shift", "none"):
            return
        if isinstance(self.correction, Reweighting) and (sides := self._sides(data)):
            with_trees = self.recipe.correction != "particles"
            self.correction.finish(sides, self._kernel_input, with_trees)
        self._drawn = None

    @torch.no_grad()
    def draw_codes(
        self, n: int, allowed: Mapping[int, np.ndarray], rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray]:
        """Rows of codes among the `allowed`, and their log importance weights."""
        codes, log_weights = self.codes.best.draw(allowed, self._uniform(n, rng))
        return codes, to_numpy(log_weights).astype(float)

    @torch.no_grad()
    def draw_scores(
        self, codes: Tensor, fixed: Mapping[int, np.ndarray], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores for rows with these codes, NaN where not observed; and their log weights."""
        draft, log_weights = self._draft(codes, fixed, rng)
        scores = draft.rows.scores
        if isinstance(self.correction, Shift):
            scores = self.correction(draft, self.scores.best.whitening)
        scores = scores.masked_fill(draft.rows.observed == 0, torch.nan)
        return to_numpy(scores), to_numpy(log_weights).astype(float)

    def log_ratios(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        """How much likelier these rows are in the table than among the networks' draws."""
        assert isinstance(self.correction, Reweighting)
        return self.correction.log_ratios(rows, self._kernel_input, rng)

    def _new_correction(self, size: int, n_levels: int) -> Shift | Reweighting:
        recipe = self.recipe
        if recipe.correction != "shift":
            return Reweighting(2 * size + n_levels, size, recipe.n_particles, self.seed)
        mmd2 = MMDLoss(
            recipe.n_particles,
            radius=3.0,
            step_size=0.03,
            n_steps=int(recipe.kernel == "learned"),
            distributed=True,
            random_state=self.seed,
        )
        return Shift(size, n_levels, recipe.width, mmd2)

    def _train_codes(
        self, data: TrainingData, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        rows = data.rows

        def validation_loss(network: CodeModel) -> Tensor:
            codes, _ = rows.validation(same := np.random.default_rng(0))
            return network.nll(codes, self._uniform(len(codes), same, extra=2))

        codes, _ = rows.batch(self.recipe.batch_size, rng, first=rows.n_validation)
        uniform = parallel.shard(self._uniform(self.recipe.batch_size, rng, extra=2))
        loss = self.codes.network.nll(codes, uniform)
        self.codes.step(loss, rate, _CODES_DECAY / len(rows), validation_loss)
        return {"codes": loss.item()}

    def _train_scores(
        self, data: TrainingData, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        rows = data.rows

        def validation_loss(network: ScoreModel) -> Tensor:
            return network.nll(self._batch(*rows.validation(np.random.default_rng(0))))

        batch = self._batch(*rows.batch(self.recipe.batch_size, rng, first=rows.n_validation))
        losses = self.scores.network.nll(batch)
        penalty = _SPARSITY / len(rows) * self.scores.network.gates.abs().sum()
        self.scores.step(losses.sum() + penalty, rate, _SCORES_DECAY / len(rows), validation_loss)
        return {"guess": losses.mean().item()}

    def _train_shift(
        self, data: TrainingData, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        assert isinstance(self.correction, Shift)
        rows = data.rows
        self._drafts = self._drafts or self._many_drafts(rows)
        chosen = draw(torch.arange(len(self._drafts[0])), self.recipe.batch_size, rng)
        codes, scores, spreads = (part[chosen] for part in self._drafts)
        draft = Draft(self._batch(codes, scores), spreads)
        real = self._batch(*rows.batch(self.recipe.batch_size, rng))
        return {"mmd2": self.correction.step(draft, real, self.scores.best.whitening, rate)}

    def _train_witness(
        self, data: TrainingData, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        assert isinstance(self.correction, Reweighting)
        if not (sides := self._sides(data)):
            return {}
        size, moves = self.recipe.batch_size, self.recipe.kernel == "learned"
        return {"witness": self.correction.step(sides, self._kernel_input, size, rate, moves, rng)}

    def _sides(self, data: TrainingData) -> tuple[Rows, Rows] | None:
        """Rows drawn once from the networks, which are now fixed, and the real ones."""
        n_steps = int(self.codes.n_updates + self.scores.n_updates)
        n = min(np.clip(_DRAWS_PER_ROW * len(data.rows), *_DRAWS), _DRAWS_PER_STEP * n_steps)
        n = min(n, _DRAFT_CELLS // max(len(self.coded) + len(self.scored), 1))
        if self._drawn is None and n >= _FEWEST_DRAWS:
            self._drawn = data.draw(int(n), np.random.default_rng(self.seed))
        if self._drawn is None or len(self._drawn) < _FEWEST_DRAWS // 2:  # rules discard some
            return None
        return self._drawn, data.rows

    def _kernel_input(self, codes: Tensor, scores: Tensor) -> Tensor:
        batch = self._batch(codes, scores)
        return torch.cat([self.scores.best.residuals(batch), scores, batch.levels], dim=1)

    def _many_drafts(self, rows: Rows) -> list[Tensor]:
        """Draw once from the score model, which is now fixed: codes, scores and spreads."""
        n = min(_DRAFT_CELLS // (len(self.coded) + len(self.scored)), _DRAFTS_PER_ROW * len(rows))
        codes, rng = rows.codes[np.arange(n) % len(rows)], np.random.default_rng(self.seed)
        drafts = (self._draft(part, {}, rng)[0] for part in codes.split(_CHUNK_ROWS))
        parts = [(draft.rows.scores, draft.spreads) for draft in drafts]
        return [codes, *map(torch.cat, zip(*parts, strict=True))]

    def _draft(
        self, codes: Tensor, fixed: Mapping[int, np.ndarray], rng: np.random.Generator
    ) -> tuple[Draft, Tensor]:
        start = noise((2, len(self.scored), len(codes)), rng, codes.device)
        blank = self._batch(codes, torch.zeros_like(start[0].T))
        given = {column: start.new_tensor(scores) for column, scores in fixed.items()}
        scores, spreads, log_weights = self.scores.best.draw(blank, start, given)
        return Draft(blank._replace(scores=scores), spreads), log_weights

    def _batch(self, codes: Tensor, scores: Tensor) -> Batch:
        levels = self.codes.best.one_hot(codes)
        return Batch(levels, scores, nn.functional.pad(levels, (1, 0), value=1)[:, self.switches])

    def _uniform(self, n: int, rng: np.random.Generator, extra: int = 0) -> Tensor:
        uniform = rng.random((n, len(self.coded) + extra), np.float32)
        return torch.from_numpy(uniform).to(self.device)
