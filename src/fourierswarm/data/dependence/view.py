"""A table's columns as plain numbers, made only when the search asks for them."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from fourierswarm.columns.inference import spec_of
from fourierswarm.columns.labels import as_labels
from fourierswarm.columns.spec import ColumnSpec


class View:
    """The rows of one table, or of two in turn with each row's `side`.

    `measured` has the columns in which dependence would matter: all, unless they are named. Any
    column can mark it. `specs` saves inferring what the caller has inferred already.
    """

    def __init__(
        self,
        frames: list[pd.DataFrame],
        measured: Iterable[Hashable] | None = None,
        specs: Mapping[Hashable, ColumnSpec] | None = None,
    ) -> None:
        self.frames, self._specs = frames, dict(specs or {})
        self.names = [name for name in frames[0] if all(name in frame for frame in frames)]
        self.side = np.repeat(np.arange(len(frames)), list(map(len, frames)))
        self._measured = self.names if measured is None else list(measured)
        self._values: dict[Hashable, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.side)

    @property
    def measured(self) -> list[Hashable]:
        """Identifiers and timestamps run with the rows whether or not those depend."""
        return [name for name in self._measured if self.spec(name).role in ("feature", "text")]

    def take(self, rows: np.ndarray) -> "View":
        """Only the rows with these rising numbers."""
        is_kept = np.isin(np.arange(len(self)), rows)
        frames = [frame[is_kept[self.side == k]] for k, frame in enumerate(self.frames)]
        return View(frames, self._measured, self._specs)

    def cells(self, name: Hashable) -> pd.Series:
        return pd.concat([frame[name] for frame in self.frames], ignore_index=True)

    def spec(self, name: Hashable) -> ColumnSpec:
        """A column that cannot be read, as an ignored one need not be, counts as labels."""
        if name not in self._specs:
            self._specs[name] = ColumnSpec("category")
            with suppress(ValueError):
                self._specs[name] = spec_of(self.cells(name))
        return self._specs[name]

    def is_label(self, name: Hashable) -> bool:
        return self.spec(name).kind == "category"

    def values(self, name: Hashable) -> np.ndarray:
        """Numbers, or labels' codes in order of appearance, with NaN for gaps."""
        if name not in self._values:
            if self.is_label(name):
                codes, _ = pd.factorize(as_labels(self.cells(name)))
                values = np.where(codes < 0, np.nan, codes)
            else:
                values = np.concatenate([self.spec(name).to_numbers(f[name]) for f in self.frames])
            self._values[name] = values if values.ndim == 1 else values[:, 0]
        return self._values[name]

    def scores(self, names: list[Hashable], rows: np.ndarray) -> np.ndarray:
        """Of shape (rows, names): a number's rank, or whether a label is the commonest."""
        scores = np.zeros((len(rows), len(names)), np.float32)
        for own, name in zip(scores.T, names, strict=True):
            values = self.values(name)[rows]
            if self.is_label(name):
                codes = np.nan_to_num(values + 1).astype(int)
                own[:] = codes == np.bincount(codes).argmax()
            else:  # ranks among a few of the values cost far less than a sort of them all
                grid = np.sort(values[:: len(values) // 32 + 1])
                own[:] = grid.searchsorted(values) / len(grid)
        return scores


def spread_over(names: list[Hashable], most: int = 48) -> list[Hashable]:
    """Evenly spaced names. Dependence that matters shows in some of so many columns."""
    return names[:: len(names) // (most + 1) + 1]
