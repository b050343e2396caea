"""From trained networks to rows, by rejection sampling.

The networks propose rows. One is kept if it obeys the rules and what is given, with a probability
in proportion to its weight: the correction's density ratio, times the likelihood of what was given.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr, ndtri

from fourierswarm.core.arrays import chunk_slices, to_numpy
from fourierswarm.generators.tables.encoding.bounds import CodeBound, limits
from fourierswarm.generators.tables.encoding.table import CodedRows, TableCodec
from fourierswarm.generators.tables.given import GivenValues
from fourierswarm.generators.tables.networks.mixtures import MAX_SCORE
from fourierswarm.generators.tables.networks.model import RowModel
from fourierswarm.generators.tables.networks.rows import ScoredRows, marginals

_PATIENCE = 100_000  # proposals, after which the share that is kept is known well enough


class Proposals(NamedTuple):
    """Rows that obey the rules: encoded, decoded, and with the log-likelihood of what was given."""

    encoded: CodedRows
    cells: list[np.ndarray]
    log_weights: np.ndarray


class RowSampler:
    """Draws rows from a model as it stands."""

    def __init__(self, model: RowModel, table: TableCodec, bounds: Sequence[CodeBound]) -> None:
        self.model, self.table, self.bounds = model, table, bounds

    def sample(
        self, n: int, given: Sequence[GivenValues], rng: np.random.Generator
    ) -> pd.DataFrame:
        is_weighted = any(self._weighs(each) for each in given)
        reweighting = self.model.reweighting if self.model.corrections else None
        cap = None if is_weighted else reweighting.log_cap if reweighting else 0.0
        is_selective = bool(reweighting or given or self.table.rules)
        parts, n_kept, n_proposed = [], 0, 0
        # The larger weights are truncated, so that one cannot starve the rest.
        pilot_quantile = 0.999
        while n_kept < n:
            rate = (n_kept + 1) / (n_proposed + 1)
            size = self._round_size(n - n_kept, rate, cap is None) if is_selective else n
            rows = self.propose(size, given, rng)
            log_weights = rows.log_weights
            if reweighting and len(log_weights):
                scored = self.as_rows(rows.encoded, rows.cells)
                log_weights += reweighting.log_ratios(scored, self.model.kernel_input, rng)
            if cap is None and len(log_weights):
                cap = float(np.quantile(log_weights, pilot_quantile, method="higher"))
            kept = log_weights - (cap or 0) >= -rng.exponential(size=len(log_weights))
            parts.append([own[kept] for own in rows.cells])
            n_kept, n_proposed = n_kept + int(kept.sum()), n_proposed + size
            _check_progress(n, n_kept, n_proposed, bool(given))
        return self.table.write([np.concatenate(own)[:n] for own in zip(*parts, strict=True)], rng)

    def propose(self, n: int, given: Sequence[GivenValues], rng: np.random.Generator) -> Proposals:
        """Those of `n` rows from the networks that obey the rules and what is `given`."""
        coded, scored = self.model.coded, self.model.scored
        allowed, narrow = {}, {}
        for each in given:
            if each.codes is not None and each.place in coded:
                allowed[coded.index(each.place)] = each.codes
            if each.span is not None and self._is_narrow(each):
                narrow[scored.index(each.place)] = each.span
        shape = len(self.table.columns), n
        rows, log_weights = CodedRows(np.zeros(shape, int), np.full(shape, np.nan)), np.zeros(n)
        batch = 4096  # rows drawn at once, which bounds the memory
        for part in chunk_slices(n, batch):
            codes, of_codes = self.model.draw_codes(len(log_weights[part]), allowed, rng)
            positions, of_numbers = self._bounded_positions(codes, narrow, rng)
            rows.codes[coded, part], rows.positions[scored, part] = to_numpy(codes).T, positions.T
            log_weights[part] = of_codes + of_numbers
        cells, valid = self.table.decode(rows, rng)
        for each in given:
            valid &= each.holds(cells[each.place])
        return Proposals(rows.take(valid), [own[valid] for own in cells], log_weights[valid])

    def check(self) -> None:
        """Take a few rows through every part, so that a damaged model fails when it is opened."""
        rng = np.random.default_rng(0)
        checked_rows = 16
        encoded, cells, _ = self.propose(checked_rows, [], rng)
        self.table.write(cells, rng)
        if self.model.reweighting and len(rows := self.as_rows(encoded, cells)):
            self.model.reweighting.log_ratios(rows, self.model.kernel_input, rng)

    def draw_rows(self, n: int, rng: np.random.Generator) -> ScoredRows:
        """Those of `n` rows from the networks that obey the rules, not reweighted."""
        encoded, cells, _ = self.propose(n, [], rng)
        return self.as_rows(encoded, cells)

    def as_rows(self, encoded: CodedRows, cells: Sequence[np.ndarray]) -> ScoredRows:
        """Rows as the networks take them. The trees get each cell, and each derived residual."""
        features = [
            own if own.dtype != object else encoded.codes[at] for at, own in enumerate(cells)
        ]
        for each in self.table.derivations:
            features += [encoded.codes[each.target], encoded.positions[each.target]]
        far = 1e30  # stands for a gap or an infinity, for the trees
        finite = np.nan_to_num(np.column_stack(features).astype(float), nan=-far).clip(-far, far)
        return ScoredRows(self.table.codecs, encoded, finite.astype(np.float32), self.model.device)

    def _round_size(self, n_missing: int, rate: float, is_pilot: bool) -> int:
        fewest_proposals = 256  # in a round; fewer would take as long
        # Proposals from which the weight that is always kept is set, under `given`.
        pilot_rows = 8192
        fewest = pilot_rows if is_pilot else fewest_proposals
        round_cells = 2**22  # proposed in one round, which bounds the memory of those not kept
        most = min(round_cells // len(self.table.columns), _PATIENCE)
        return max(min(math.ceil(1.1 * n_missing / rate), most), fewest)

    def _is_narrow(self, given: GivenValues) -> bool:
        marginal = self.table.codecs[given.place].marginal
        if not (given.span and marginal) or given.codes is None or not given.codes[-1]:
            return False
        narrow_share = 0.1  # a range with less of a column is proposed directly, and then weighted
        return bool(np.ptp(marginal.spans(np.array(given.span))) < narrow_share)

    def _weighs(self, given: GivenValues) -> bool:
        """Whether more is asked than one code, which the networks can simply be told."""
        if given.codes is None or given.codes.sum() > 1:
            return True
        return bool(given.codes[-1] and self.table.codecs[given.place].marginal)

    def _bounded_positions(
        self, codes: torch.Tensor, narrow: dict[int, tuple[float, float]], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        positions, log_weights = self._positions(codes, narrow, rng)
        lows, highs = limits(self.bounds, to_numpy(codes), positions.shape[1])
        redraws = 4  # of a row that is out of bounds, before it is clipped
        for _ in range(redraws):  # clipping alone would heap rows on the bounds
            (outside,) = np.nonzero(((positions < lows) | (positions > highs)).any(axis=1))
            if len(outside):
                positions[outside], log_weights[outside] = self._positions(
                    codes[outside], narrow, rng
                )
        return positions.clip(lows, highs), log_weights

    def _positions(
        self, codes: torch.Tensor, narrow: dict[int, tuple[float, float]], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A column with a `narrow` span is drawn from its marginal within that, and weighted."""
        cdfs, shares, log_widths = marginals(self.table.codecs), {}, {}
        for column, span in narrow.items():
            edges = cdfs[column].spans(np.array(span))
            shares[column] = rng.uniform(edges.min(), edges.max(), len(codes))
            log_widths[column] = math.log(max(np.ptp(edges), 1e-12))
        fixed = {at: ndtri(own).clip(-MAX_SCORE, MAX_SCORE) for at, own in shares.items()}
        scores, log_weights = self.model.draw_scores(codes, fixed, rng)
        positions = scores.astype(np.float64)
        for column, (own, cdf) in enumerate(zip(positions.T, cdfs, strict=True)):
            observed = ~np.isnan(own)
            own[:] = cdf.quantiles(ndtr(own))
            if column in narrow:
                own[observed] = cdf.quantiles(shares[column][observed]).clip(*narrow[column])
                log_weights += observed * log_widths[column]
        return positions, log_weights


def _check_progress(n: int, n_kept: int, n_proposed: int, has_given: bool) -> None:
    rate = n_kept / n_proposed
    max_proposals = 3_000_000  # minutes of work; past this, one row in a hundred must be kept
    lowest_rate = 0.01
    if n_kept >= n or n_proposed < _PATIENCE or rate >= min(n / max_proposals, lowest_rate):
        return
    what = "what is given and the rules" if has_given else "the rules"
    cure = "give a wider range, or fewer columns" if has_given else "train for longer"
    raise ValueError(
        f"of {n_proposed:,} rows drawn, {n_kept:,} agree with {what}, "
        f"so {n:,} are out of reach: {cure}"
    )
