"""From raw rows to their weights, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import collected, listed
from fourierswarm.core.density_ratio import DensityRatio
from fourierswarm.data.schemas import Schema
from fourierswarm.data.weights import WeightColumn
from fourierswarm.io.chunks import ChunkedTable
from fourierswarm.records import record
from fourierswarm.weighting.terms import Terms

Base = WeightColumn | np.ndarray | None  # a table's base weights


class Totals(NamedTuple):
    """A table's `weights`; and the terms' means under its base weights, and under those."""

    weights: np.ndarray
    before: np.ndarray
    after: np.ndarray


@record("weigher")
@dataclass(frozen=True)
class Weigher:
    """A table with this `schema` has the `terms`, which give the `ratio`; or 1 if there is none."""

    schema: Schema
    terms: Terms
    ratio: DensityRatio | None = None

    def totals(self, table: ChunkedTable, base: Base, keep_weights: bool = True) -> Totals:
        """One pass over a table."""
        kept, sums = [np.empty(0)], np.zeros((2, 1 + len(self.terms.owners)))
        for x, own, weights in self.chunks(table, base):
            both = np.array([own, weights])
            sums += np.column_stack([both.sum(axis=1), both @ x])
            kept += [weights] if keep_weights else []
        return Totals(np.concatenate(kept), *(sums[:, 1:] / sums[:, :1]))

    def chunks(self, table: ChunkedTable, base: Base) -> Iterator[tuple[np.ndarray, ...]]:
        """Each chunk's terms, base weights and weights."""
        column, done = base if isinstance(base, WeightColumn) else None, 0
        for x, own, ratios in table.map(partial(self._chunk, table.is_table, column)):
            own = base[done : done + len(x)] if isinstance(base, np.ndarray) else own
            check_not_negative(own)
            done += len(x)
            yield x, own, own * ratios

    def _chunk(
        self, is_table: bool, column: WeightColumn | None, frame: pd.DataFrame
    ) -> tuple[np.ndarray, ...]:
        with collected():  # every chunk would repeat them
            frame = self.schema.match(frame, is_table, ("the sample", "this table")).frame
        needed = [*self.terms.names, *([column.name] if column else [])]
        if missing := [repr(name) for name in needed if name not in frame]:
            raise ValueError(f"the weights depend on {listed(missing)}, which these rows lack")
        x, ones = self.terms(frame), np.ones(len(frame))
        ratios = self.ratio.weights(x) if self.ratio else ones
        return x, column.read(frame) if column else ones, ratios


def check_not_negative(weights: np.ndarray) -> None:
    if (weights < 0).any():
        raise ValueError("base weights cannot be negative")
