"""The stages in which a `RowModel` is trained."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fourierswarm.generators.steps import draw, schedule
from fourierswarm.generators.tables.networks.codes import CodeModel
from fourierswarm.generators.tables.networks.mixtures import ScoreModel
from fourierswarm.generators.tables.networks.model import RowModel
from fourierswarm.generators.tables.networks.reweighting import Reweighting
from fourierswarm.generators.tables.networks.rows import ScoredRows
from fourierswarm.generators.tables.networks.shift import Draft
from fourierswarm.nn import parallel

_DRAWN_CELLS = 2**22  # bounds the memory of the rows that a correction learns from


class TrainingData(NamedTuple):
    """The real `rows`, and a way to `draw` about n from the networks, as `sample` would."""

    rows: ScoredRows
    draw: Callable[[int, np.random.Generator], ScoredRows]


class TableTrainer(RowModel):
    """Trains the code model, the score model and the correction, in turn."""

    _drafts: Sequence[Tensor] = ()

    @property
    def optimisers(self) -> dict[str, torch.optim.Optimizer]:
        optimisers = {"codes": self.codes.optimiser, "scores": self.scores.optimiser}
        return optimisers | ({"correction": self.correction.optimiser} if self.correction else {})

    def initialise(self, rows: ScoredRows, rng: np.random.Generator) -> None:
        """Take in what needs no training: the codes' shares, and the scores' linear regressions."""
        self.codes.network.initialise(rows.codes)
        sample = rows.take(np.arange(rows.n_validation, len(rows))[:10_000], rng)  # is enough
        self.scores.network.initialise(self._batch(*sample))
        parallel.follow_the_leader(list(self.state_dict().values()))
        self.codes.begin()
        self.scores.begin()

    @torch.enable_grad()
    def step(
        self, data: TrainingData, fraction: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take one step, a `fraction` of the way through the budget, and return the losses."""
        if self.reweighting:  # a longer budget can take a finished run back here
            self.reweighting = Reweighting(self.reweighting.frequencies)
        # Each stage has a share of the budget, and a rate in units of the learning rate.
        stages = [(self._train_codes, 0.35, 4.0)] if len(self.coded) > 1 else []
        if self.scored and self.recipe.guess == "learned":
            stages.append((self._train_scores, 0.45 if self.correction else 0.55, 20.0))
        if self.scored and self.correction:
            stages.append((self._train_shift, 0.2, 0.3))
        fraction *= sum(share for _, share, _ in stages)
        for train, share, rate in stages:
            if fraction < share:
                return train(
                    data, rate * self.recipe.learning_rate * schedule(fraction / share), rng
                )
            fraction -= share
        return {}

    def finish(self, data: TrainingData) -> None:
        """Once the budget is spent, set the networks' draws against the real rows."""
        if not self.reweighting or self.recipe.correction == "none":
            return
        real, rng = data.rows.first(25_000), np.random.default_rng(self.seed)
        # Five draws for each real row, so long as drawing them is a small part of the budget.
        n = min(max(5 * len(real), 15_000), 25 * int(self.codes.n_updates + self.scores.n_updates))
        n = min(n, _DRAWN_CELLS // max(len(self.coded) + len(self.scored), 1))
        if n >= 2000 and len(drawn := data.draw(n, rng)) >= 1000:  # rules discard some
            self.reweighting = self.reweighting.fitted(
                drawn, real, self.kernel_input, self.recipe, rng
            )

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
        # A weight decay is a prior, so it is divided by the number of rows.
        self.codes.step(loss, rate, 10_000 / len(rows), validation_loss)
        return {"codes": loss.item()}

    def _train_scores(
        self, data: TrainingData, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        rows = data.rows

        def validation_loss(network: ScoreModel) -> Tensor:
            return network.nll(self._batch(*rows.validation(np.random.default_rng(0))))

        batch = self._batch(*rows.batch(self.recipe.batch_size, rng, first=rows.n_validation))
        losses = self.scores.network.nll(batch)
        penalty = 100 / len(rows) * self.scores.network.gates.abs().sum()  # closes idle gates
        self.scores.step(losses.sum() + penalty, rate, 400 / len(rows), validation_loss)
        return {"guess": losses.mean().item()}

    def _train_shift(
        self, data: TrainingData, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        assert self.correction
        rows = data.rows
        self._drafts = self._drafts or self._many_drafts(rows)
        chosen = draw(torch.arange(len(self._drafts[0])), self.recipe.batch_size, rng)
        codes, scores, spreads = (part[chosen] for part in self._drafts)
        draft = Draft(self._batch(codes, scores), spreads)
        real = self._batch(*rows.batch(self.recipe.batch_size, rng))
        return {"mmd2": self.correction.step(draft, real, self.scores.best.whitening, rate)}

    def _many_drafts(self, rows: ScoredRows) -> list[Tensor]:
        """Draw once from the score model, which is now fixed: codes, scores and spreads."""
        # With ten for each real row, their sampling error is small beside those rows'.
        n = min(_DRAWN_CELLS // (len(self.coded) + len(self.scored)), 10 * len(rows))
        codes, rng = rows.codes[np.arange(n) % len(rows)], np.random.default_rng(self.seed)
        drafts = (self._draft(part, {}, rng)[0] for part in codes.split(4096))
        parts = [(draft.rows.scores, draft.spreads) for draft in drafts]
        return [codes, *map(torch.cat, zip(*parts, strict=True))]
