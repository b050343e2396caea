"""The front door for tables."""

import hashlib
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm import storage
from fourierswarm._limits import check_memory
from fourierswarm._notes import notify
from fourierswarm.columns.frames import as_frame
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.core.bases import sample_rows
from fourierswarm.data.codec import Codec, codecs_of
from fourierswarm.data.tables import read_table
from fourierswarm.data.together import named
from fourierswarm.generators.base import Generator
from fourierswarm.generators.tables.game import TableGame, TableRecipe
from fourierswarm.generators.tables.rows import Rows, encode
from fourierswarm.generators.tables.sampling import Bound, Sampler, find_bounds
from fourierswarm.generators.training import Progress
from fourierswarm.nn import parallel

_FEWEST_ROWS, _MAX_ROWS, _MAX_COLUMNS = 20, 1_000_000, 1000


class TableGenerator(Generator):
    """Learns to make rows like those of a table. It is no guarantee of privacy.

    Parameters
    ----------
    max_minutes, n_steps : optional
        The budget; training ends at whichever comes first. With neither, from 500 to 12,000 steps,
        by the table's size. Only a budget in steps makes a seed give the same model twice.
    kernel : {"learned", "fixed"}
        Fixed particles are a baseline.
    guess : {"learned", "linear"}
        The numbers that the MMD starts from. ``"linear"`` is about a Gaussian copula, which leaves
        all else to the particles; it gives worse rows.
    n_particles, width, batch_size, learning_rate : optional
        `width` is that of the hidden layers for the codes and for the correction.
    device : str
        A torch device.
    random_state : int, optional

    Attributes
    ----------
    progress_ : Progress
        The steps and seconds spent, the `fraction` of the budget, and the losses' `history`.
    kernel_ : ParticleKernel
        The learned kernel, on encoded rows.
    replaced_ : dict
        The columns whose values are all made up, with the reason for each.
    """

    _KIND, _RECIPE, _DIGEST, _DATA = "TableGenerator", TableRecipe, "table_sha256", "rows"

    def __init__(
        self,
        max_minutes: float | None = None,
        *,
        n_steps: int | None = None,
        kernel: str | None = None,
        guess: str | None = None,
        n_particles: int | None = None,
        width: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        device: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        super().__init__(max_minutes, n_steps, device, random_state)
        self.kernel, self.guess, self.n_particles = kernel, guess, n_particles
        self.width, self.batch_size, self.learning_rate = width, batch_size, learning_rate

    def fit(
        self,
        table: Any,
        *,
        checkpoint: storage.PathLike | None = None,
        resume: bool = False,
        callback: Callable[["TableGenerator"], None] | None = None,
    ) -> "TableGenerator":
        """Train on a DataFrame (pandas, polars or Arrow), or on a file that `read_table` opens.

        `checkpoint`, `resume` and `callback` are as in `ImageGenerator.fit`.
        """
        self._check_settings(checkpoint, resume)
        frame = (
            read_table(table)
            if isinstance(table, str | os.PathLike)
            else as_frame(table, "the table")
        )
        _check_size(frame)
        parallel.join(self.device)
        if resume and checkpoint is not None:
            self._resume(checkpoint, _digest(frame))
        else:
            self._game = None
            self._describe(frame)
            self._begin(_digest(frame), Progress(None, _usual_steps(*frame.shape)))
        self._train(self._prepared(frame), checkpoint, callback)
        return self

    def sample(
        self, n: int, random_state: Seed = None, *, given: Mapping[Hashable, Any] | None = None
    ) -> pd.DataFrame:
        """Make `n` rows, with the columns and dtypes of training.

        Parameters
        ----------
        n : int
        random_state : int or Generator, optional
            By default the generator's own: if that is set, each call gives the same rows.
        given : dict, optional
            The categories that every row must have, by column. None stands for a missing cell.
        """
        game = self._fitted()
        check_count(n, "n")
        check_memory(48 * n * len(self._codecs), f"{n:,} rows", "ask for fewer")
        names = [codec.name for codec in self._codecs]
        chosen = {names.index(named(name, names)): value for name, value in (given or {}).items()}
        codes = {place: self._codecs[place].code_of(value) for place, value in chosen.items()}
        return Sampler(game, self._codecs, self._bounds).rows(n, codes, self._rng(random_state))

    @property
    def replaced_(self) -> dict[Hashable, str]:
        self._fitted()
        return {codec.name: codec.replaced for codec in self._codecs if codec.replaced}

    def _describe(self, frame: pd.DataFrame) -> None:
        notes: list[str] = []
        self._codecs = codecs_of(frame, notes)
        self._truths = frame.attrs.get("truths", {})
        for note in notes:
            notify(note)

    def _prepared(self, frame: pd.DataFrame) -> Rows:
        """The rows to train on. A resumed run makes the same ones again, from its seed."""
        rng = np.random.default_rng(self._seed)
        codes, marks = encode(self._codecs, frame.iloc[sample_rows(len(frame), _MAX_ROWS, rng)])
        rows = Rows(self._codecs, codes, marks, self.device)
        if self._game is None:
            self._bounds = find_bounds(codes, marks)
            game = TableGame(self._codecs, TableRecipe(**self._given()), self._seed)
            game.to(self.device).start_from(rows, rng)
            self._game = game
        return rows

    def _described(self) -> dict[str, Any]:
        columns = list(map(asdict, self._codecs))
        return {"columns": columns, "bounds": self._bounds, "truths": self._truths}

    def _builder(self, metadata: Mapping[str, Any]) -> Callable[[], TableGame]:
        self._codecs = list(map(Codec.restored, metadata["columns"]))
        self._bounds = [Bound(*each) for each in metadata["bounds"]]
        self._truths = metadata["truths"]
        return partial(TableGame, self._codecs, TableRecipe(**metadata["recipe"]), self._seed)


def _check_size(frame: pd.DataFrame) -> None:
    if len(frame) < _FEWEST_ROWS:
        raise ValueError(
            f"training needs at least {_FEWEST_ROWS} rows, and the table has {len(frame)}: "
            "a generator could only repeat so few"
        )
    if not 0 < frame.shape[1] <= _MAX_COLUMNS:
        raise ValueError(
            f"a generator takes from 1 to {_MAX_COLUMNS:,} columns, and the table has "
            f"{frame.shape[1]:,}"
        )


def _usual_steps(n_rows: int, n_columns: int) -> int:
    """More rows repay more steps, but a step's time grows with the columns."""
    return int(np.clip(min(50 * n_rows**0.5, 200_000 / n_columns), 500, 12_000))


def _digest(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(frame)).encode())
    for _, column in frame.items():
        cells = column.astype(str) if column.dtype == object else column
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().data)
    return digest.hexdigest()
