"""The two sides, wherever they are: in memory, in files, or on a cluster."""

import os
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm.core.cluster import is_dask
from fourierswarm.data import pieces
from fourierswarm.data.encode import Encoded
from fourierswarm.data.kinds import always_differs
from fourierswarm.data.recode import Recoder
from fourierswarm.data.tables import Options, explained, read_table
from fourierswarm.twosample import rest
from fourierswarm.twosample.families.base import Family
from fourierswarm.twosample.pool import Bins
from fourierswarm.twosample.sides import Sides
from fourierswarm.twosample.survey import Survey, survey


def opened(side: Any, whole: bool) -> Any:
    """A side as `Pieces` if it is large, and otherwise as it is or as its file's table."""
    if isinstance(side, str | os.PathLike):
        return (None if whole else pieces.of_file(Path(side), Options())) or read_table(side)
    if whole and (is_dask(side) or isinstance(side, pieces.Pieces)):
        raise ValueError("groups and time need both tables in memory: compute them, or a sample")
    return pieces.of_data(side) if is_dask(side) else side


class Streamed:
    """Two sides of which at least one is in pieces: `sides` lines up a sample of each."""

    def __init__(self, a: Any, b: Any, columns: Any, ignore: Any, rng: np.random.Generator) -> None:
        both = [
            side if isinstance(side, pieces.Pieces) else pieces.of_data(side) for side in (a, b)
        ]
        seeds = rng.integers(2**62, size=2).tolist()
        notes: list[str] = []
        surveys = [survey(side, seed) for side, seed in zip(both, seeds, strict=True)]
        samples = [_typed(side, found, notes) for side, found in zip(both, surveys, strict=True)]
        given = [
            s if side.is_table else s.to_numpy() for side, s in zip(both, samples, strict=True)
        ]
        counters = _counters(both, surveys, samples) if columns is None else {}
        self.sides = Sides(given[0], given[1], columns, ignore, keys=(), counters=counters)
        self.sides.notes[:0] = notes
        self.sides.frames = tuple(
            frame.set_axis(found.positions)
            for frame, found in zip(self.sides.frames, surveys, strict=True)
        )
        self.n_rows = surveys[0].n_rows, surveys[1].n_rows
        names = [
            dict(zip(sample, frame, strict=True))
            for sample, frame in zip(samples, self.sides.frames, strict=True)
        ]
        self._sources = list(map(rest.Source, both, surveys, seeds, names))
        self._recoder = Recoder(self.sides.pooled_columns(), self.sides.x)

    def heads(self) -> list[Encoded]:
        """The first rows of each side, which are neighbours as the sample's are not."""
        return [
            rest.Encoder(self._recoder, side.typed, names)(found.head)
            for side, found, _, names in self._sources
        ]

    def bins(self, families: list[Family]) -> Bins | None:
        in_order = self._sources if self.sides.in_a[0] else self._sources[::-1]
        return rest.bins(in_order, self._recoder, families)


def _typed(side: pieces.Pieces, found: Survey, notes: list[str]) -> pd.DataFrame:
    own: list[str] = []
    with explained(side.name):
        sample = side.typed(found.sample, (), own)
    if side.name is not None:
        notes += [f"{side.name}: {note}" for note in dict.fromkeys([*own, *found.notes])]
    return sample


def _counters(
    both: Iterable[pieces.Pieces], surveys: list[Survey], samples: list[pd.DataFrame]
) -> dict[Hashable, str]:
    """Columns that count the rows: plain in neighbouring rows, and hidden in a thin sample."""
    found: dict[Hashable, str] = {}
    for side, surveyed, sample in zip(both, surveys, samples, strict=True):
        whole = [
            name for name, column in sample.items() if column.dtype.kind == "i" and column.is_unique
        ]
        if side.is_table and whole:
            head = side.typed(surveyed.head, [name for name in sample if name not in whole], [])
            found |= {name: why for name in whole if (why := always_differs(name, [head[name]]))}
    return found
