"""The stages in which a `RowModel` is trained."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fourierswarm.generators.steps import draw, schedule
from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.networks.codes import CodeModel
from fourierswarm.generators.tables.networks.mixtures import ScoreModel
from fourierswarm.generators.tables.networks.model import RowModel
from fourierswarm.generators.tables.networks.reweighting import Reweighting
from fourierswarm.generators.tables.networks.rows import Rows
from fourierswarm.generators.tables.networks.shift import Draft, Shift
from fourierswarm.generators.tables.recipe import TableRecipe
from fourierswarm.nn import parallel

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


class TrainingData(NamedTuple):
    """The real `rows`, and a way to `draw` about n from the networks, as `sample` would."""

    rows: Rows
    draw: Callable[[int, np.random.Generator], Rows]


class TableTrainer(RowModel):
    """Trains the code model, the score model and the correction, in turn."""

    def __init__(self, codecs: Sequence[ColumnCodec], recipe: TableRecipe, seed: int) -> None:
        super().__init__(codecs, recipe, seed)
        self.optimisers = {
            "codes": self.codes.optimiser,
            "scores": self.scores.optimiser,
            "correction": self.correction.optimiser,
        }
        self._drafts: list[Tensor] = []
        self._drawn: Rows | None = None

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

    def _many_drafts(self, rows: Rows) -> list[Tensor]:
        """Draw once from the score model, which is now fixed: codes, scores and spreads."""
        n = min(_DRAFT_CELLS // (len(self.coded) + len(self.scored)), _DRAFTS_PER_ROW * len(rows))
        codes, rng = rows.codes[np.arange(n) % len(rows)], np.random.default_rng(self.seed)
        drafts = (self._draft(part, {}, rng)[0] for part in codes.split(_CHUNK_ROWS))
        parts = [(draft.rows.scores, draft.spreads) for draft in drafts]
        return [codes, *map(torch.cat, zip(*parts, strict=True))]
