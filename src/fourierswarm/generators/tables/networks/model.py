"""The networks that make a row: its codes, then its scores, and a correction."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm.core.arrays import chunk_slices, to_numpy
from fourierswarm.generators.steps import noise, seeded
from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.generators.tables.networks.codes import CodeModel
from fourierswarm.generators.tables.networks.early_stopping import EarlyStopping
from fourierswarm.generators.tables.networks.mixtures import ScoreModel
from fourierswarm.generators.tables.networks.reweighting import Reweighting
from fourierswarm.generators.tables.networks.rows import ScoreBatch, ScoredRows, places
from fourierswarm.generators.tables.networks.shift import Draft, Shift
from fourierswarm.generators.tables.recipe import TableRecipe
from fourierswarm.nn.loss import MMDLoss


class RowModel(nn.Module):
    """Draws encoded rows, and weighs them. `coded` and `scored` are places among the columns.

    It has either a `correction`, which shifts the scores, or a `reweighting`.
    """

    def __init__(
        self,
        codecs: Sequence[ColumnCodec],
        recipe: TableRecipe,
        seed: int,
        reweighting: Reweighting | None = None,
    ) -> None:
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
            shifts = recipe.correction == "shift"
            self.correction = self._new_shift(size, sum(sizes)) if shifts else None
        if not (shifts or reweighting):
            shape = recipe.n_particles, 2 * size + sum(sizes)
            start = np.random.default_rng(seed).standard_normal(shape, np.float32)
            reweighting = Reweighting(start / max(shape[1], 1) ** 0.5)
        self.reweighting = reweighting

    @property
    def mmd2(self) -> MMDLoss | Reweighting | None:
        return self.correction.mmd2 if self.correction else self.reweighting

    @property
    def device(self) -> torch.device:
        return self.codes.n_updates.device

    @property
    def corrections(self) -> list[str]:
        """Those that shape the samples."""
        if self.reweighting:
            return self.reweighting.parts_kept
        return ["shift"] if self.correction and self.correction.n_updates else []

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
        if self.correction:
            scores = self.correction(draft, self.scores.best.whitening)
        scores = scores.masked_fill(draft.rows.observed == 0, torch.nan)
        return to_numpy(scores), to_numpy(log_weights).astype(float)

    @torch.no_grad()
    def kernel_input(self, rows: ScoredRows, rng: np.random.Generator) -> np.ndarray:
        """What the reweighting's particles see: the residuals, the scores and the indicators."""
        parts = []
        for chunk in chunk_slices(len(rows), 4096):
            batch = self._batch(*rows.take(np.arange(len(rows))[chunk], rng))
            residuals = self.scores.best.residuals(batch)
            parts.append(torch.cat([residuals, batch.scores, batch.levels], dim=1))
        return to_numpy(torch.cat(parts))

    def _new_shift(self, size: int, n_levels: int) -> Shift:
        recipe = self.recipe
        mmd2 = MMDLoss(
            recipe.n_particles,
            base="multiscale",
            radius=3.0,
            selection=0.0,
            step_size=0.03,
            n_steps=int(recipe.kernel == "learned"),
            distributed=True,
            random_state=self.seed,
        )
        return Shift(size, n_levels, recipe.width, mmd2)

    def _draft(
        self, codes: Tensor, fixed: Mapping[int, np.ndarray], rng: np.random.Generator
    ) -> tuple[Draft, Tensor]:
        start = noise((2, len(self.scored), len(codes)), rng, codes.device)
        blank = self._batch(codes, torch.zeros_like(start[0].T))
        given = {column: start.new_tensor(scores) for column, scores in fixed.items()}
        scores, spreads, log_weights = self.scores.best.draw(blank, start, given)
        return Draft(blank._replace(scores=scores), spreads), log_weights

    def _batch(self, codes: Tensor, scores: Tensor) -> ScoreBatch:
        levels = self.codes.best.one_hot(codes)
        return ScoreBatch(
            levels, scores, nn.functional.pad(levels, (1, 0), value=1)[:, self.switches]
        )

    def _uniform(self, n: int, rng: np.random.Generator, extra: int = 0) -> Tensor:
        uniform = rng.random((n, len(self.coded) + extra), np.float32)
        return torch.from_numpy(uniform).to(self.device)
