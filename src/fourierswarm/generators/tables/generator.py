"""`TableGenerator`: its settings, training and sampling."""

import hashlib
import os
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fourierswarm import storage
from fourierswarm._limits import check_memory
from fourierswarm._notes import Note, notify
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.core.bases import sample_rows
from fourierswarm.generators.base import Generator
from fourierswarm.generators.tables.rows import Rows, encode
from fourierswarm.generators.tables.sampling import Bound, Sampler, find_bounds
from fourierswarm.generators.tables.table import Column, fit_columns, read_columns
from fourierswarm.generators.tables.trainer import TableRecipe, TableTrainer
from fourierswarm.generators.training import Progress
from fourierswarm.io.tables import Table, load_table
from fourierswarm.io.writing import as_written
from fourierswarm.nn import parallel

_FEWEST_ROWS = 20  # two of them are kept for validation
_MAX_ROWS = 1_000_000  # a longer table is sampled: no default budget visits many more
_MAX_COLUMNS = 1000  # each has a network of its own


class TableGenerator(Generator[TableTrainer]):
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

    Examples
    --------
    >>> import fourierswarm as fs
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).frame
    >>> model = fs.TableGenerator(n_steps=20, random_state=0).fit(flowers)  # far too short
    >>> model.sample(3, given={"target": 2})["target"].tolist()
    [2, 2, 2]
    """

    _KIND = "TableGenerator"
    _RECIPE = TableRecipe
    _DIGEST = "table_sha256"
    _DATA = "rows"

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
        table: TableLike | storage.PathLike,
        *,
        checkpoint: storage.PathLike | None = None,
        resume: bool = False,
        callback: Callable[["TableGenerator"], None] | None = None,
    ) -> "TableGenerator":
        """Train on a DataFrame (pandas, polars or Arrow), or on a file that `read_table` opens.

        `checkpoint`, `resume` and `callback` are as in `ImageGenerator.fit`.
        """
        self._check_settings(checkpoint, resume)
        table = _as_table(table)
        frame = table.frame
        notify(*table.notes)
        _check_size(frame)
        parallel.join(self.device)
        if resume and checkpoint is not None:
            self._resume(checkpoint, _digest(frame))
        else:
            self._trainer = None
            self._fit_columns(frame)
            self._truths = _truth_words(table)
            self._begin(_digest(frame), Progress(None, _usual_steps(*frame.shape)))
        self._train(self._prepared(frame), checkpoint, callback)
        return self

    def sample(
        self, n: int, random_state: Seed = None, *, given: Mapping[Any, object] | None = None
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
        trainer = self._fitted()
        check_count(n, "n")
        check_memory(48 * n * len(self._columns), f"{n:,} rows", "ask for fewer")
        names = [column.name for column in self._columns]
        chosen = {
            names.index(find_column(name, names)): value for name, value in (given or {}).items()
        }
        codes = {place: self._columns[place].code_of(value) for place, value in chosen.items()}
        return Sampler(trainer, self._columns, self._bounds).rows(n, codes, self._rng(random_state))

    @property
    def replaced_(self) -> dict[Hashable, str]:
        self._fitted()
        return {each.name: each.codec.replaced for each in self._columns if each.codec.replaced}

    def as_written(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Sampled `rows` with their booleans spelled as in the file that was trained on."""
        formats = {name: "/".join(words) for name, words in self._truths.items()}
        return as_written(rows, {name: ColumnSpec("boolean", own) for name, own in formats.items()})

    def _fit_columns(self, frame: pd.DataFrame) -> None:
        notes: list[Note] = []
        self._columns = fit_columns(frame, notes)
        notify(*notes)

    def _prepared(self, frame: pd.DataFrame) -> Rows:
        """The rows to train on. A resumed run makes the same ones again, from its seed."""
        rng, codecs = np.random.default_rng(self._seed), [each.codec for each in self._columns]
        chosen = sample_rows(len(frame), _MAX_ROWS, rng)
        codes, positions = encode(codecs, read_columns(self._columns, frame.iloc[chosen]))
        rows = Rows(codecs, codes, positions, self.device)
        if self._trainer is None:
            self._bounds = find_bounds(codes, positions)
            trainer = TableTrainer(codecs, TableRecipe(**self._settings()), self._seed)
            trainer.to(self.device).initialise(rows, rng)
            self._trainer = trainer
        return rows

    def _metadata(self) -> dict[str, object]:
        columns = [column.to_saved() for column in self._columns]
        return {"columns": columns, "bounds": self._bounds, "truths": self._truths}

    def _builder(self, metadata: Mapping[str, Any]) -> Callable[[], TableTrainer]:
        self._columns = list(map(Column.from_saved, metadata["columns"]))
        self._bounds = [Bound(*each) for each in metadata["bounds"]]
        self._truths = metadata["truths"]
        codecs = [column.codec for column in self._columns]
        return partial(TableTrainer, codecs, TableRecipe(**metadata["recipe"]), self._seed)


def _as_table(table: TableLike | storage.PathLike) -> Table:
    if isinstance(table, str | os.PathLike):
        table = load_table(table)
    return table if isinstance(table, Table) else Table(as_frame(table, "the table"), {}, [])


def _truth_words(table: Table) -> dict[str, list[str]]:
    """How the table's file spelled false and true, by column."""
    booleans = {name: spec for name, spec in table.specs.items() if spec.kind == "boolean"}
    return {name: spec.format.split("/") for name, spec in booleans.items() if spec.format}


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
