"""`TableGenerator`: its settings, training and sampling."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.inference import infer_spec
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.core.arrays import Seed, check_count
from fourierswarm.core.bases import sample_rows
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design
from fourierswarm.data.privacy import FEWEST_PEOPLE
from fourierswarm.generators.base import BaseGenerator, TrainingRun
from fourierswarm.generators.steps import in_float32
from fourierswarm.generators.tables.encoding.bounds import CodeBound, find_bounds
from fourierswarm.generators.tables.encoding.preparation import encode_table, fit_table
from fourierswarm.generators.tables.encoding.protection import Protection
from fourierswarm.generators.tables.encoding.table import TableCodec
from fourierswarm.generators.tables.given import parse_given
from fourierswarm.generators.tables.networks.reweighting import Reweighting
from fourierswarm.generators.tables.networks.rows import validation_size
from fourierswarm.generators.tables.recipe import TableRecipe, usual_steps
from fourierswarm.generators.tables.sampling import RowSampler
from fourierswarm.generators.tables.source import digest, open_table, truth_words
from fourierswarm.generators.tables.trainer import TableTrainer, TrainingData
from fourierswarm.generators.training import Progress
from fourierswarm.io.writing import as_written
from fourierswarm.nn import parallel
from fourierswarm.records import record


@record("table description")
class TableDescription(NamedTuple):
    """All that is learned of a table but the networks. `truths` spell each boolean column."""

    table: TableCodec
    bounds: list[CodeBound]
    truths: dict[str, list[str]]
    reweighting: Reweighting | None


class TableGenerator(BaseGenerator[TableTrainer]):
    """Learns to make rows like those of a table.

    No value that fewer than five people share reaches the rows or the model file, and identifiers
    are made up. That protects single columns, and is no differential privacy.

    Parameters
    ----------
    max_minutes, n_steps : optional
        The budget; training ends at whichever comes first. With neither, from 500 to 12,000 steps,
        by the table's size. Only a budget in steps makes a seed give the same model twice.
    rules : list of str, optional
        Rules that every row must obey, such as ``"start <= end"``, ``"total = price * count"`` or
        ``"if stage = 'child' then age < 18"``. They are parsed, and never run as code.
    find_rules : bool, optional
        Whether to search the table for rules too, as by default.
    protect : bool or int, optional
        How many people must share a value for it to come out: 5 by default. False learns every
        label and number as it is; row identifiers and free text are still made up.
    correction : {"trees", "particles", "reweight", "shift", "none"}
        The networks' draws are reweighted by boosted trees (the default), by the particles, or by
        both. ``"shift"`` moves the numbers to lower the MMD. It and ``"none"`` sample several times
        faster, and give worse rows.
    kernel : {"learned", "fixed"}
        Fixed particles are a baseline. Either makes ``"reweight"`` the default correction.
    guess : {"learned", "linear"}
        The numbers that the MMD starts from. ``"linear"`` is about a Gaussian copula, which leaves
        all else to the particles, which then "shift" by default; it gives worse rows.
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
        The particles, on encoded rows. They stay as drawn unless the correction uses them.
    rules_ : list of str
        The rules that the rows obey, given and found, in words.
    corrections_ : list of str
        Which of "particles" and "trees" helped on held-out rows, and so were kept; or "shift".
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
    >>> parts = flowers.iloc[:, :2].set_axis(["length", "width"], axis=1)
    >>> table = parts.assign(both=(parts.length + parts.width).round(1))
    >>> fs.TableGenerator(n_steps=2).fit(table).rules_
    ['both = length + width']
    """

    _KIND = "TableGenerator"
    _RECIPE = TableRecipe
    _DATA = "rows"

    def __init__(
        self,
        max_minutes: float | None = None,
        *,
        n_steps: int | None = None,
        rules: Sequence[str] | None = None,
        find_rules: bool | None = None,
        protect: bool | int | None = None,
        correction: str | None = None,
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
        self.rules, self.find_rules, self.protect = rules, find_rules, protect
        self.correction = correction
        self.kernel, self.guess, self.n_particles = kernel, guess, n_particles
        self.width, self.batch_size, self.learning_rate = width, batch_size, learning_rate

    @in_float32()
    def fit(
        self,
        table: TableLike | PathLike,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        callback: Callable[["TableGenerator"], None] | None = None,
    ) -> "TableGenerator":
        """Train on a DataFrame (pandas, polars or Arrow), or on a file that `read_table` opens.

        `checkpoint`, `resume` and `callback` are as in `ImageGenerator.fit`.
        """
        self._check_settings(checkpoint, resume)
        table = open_table(table)
        frame = table.frame
        parallel.join(self.device)
        if resume and checkpoint is not None:
            self._resume(checkpoint, digest(frame))
        else:
            self._trainer = None
        recipe = self._trainer.recipe if self._trainer else self._recipe()
        view = View([frame], specs={name: infer_spec({"the table": frame[name]}) for name in frame})
        protection = Protection.of(view, recipe.protect or 0)
        if not self._trainer:
            self._table = fit_table(view, recipe.rules or [], recipe.find_rules, protection)
            self._truths = truth_words(table)
            n_steps = usual_steps(len(frame), len(self._table.columns))
            self._begin(digest(frame), Progress(None, n_steps))
        data = self._training_data(view, recipe, protection)
        self._train(data, checkpoint, callback)
        self._fitted().finish(data)
        if checkpoint is not None and parallel.is_leader():
            self.save(checkpoint)
        return self

    @in_float32()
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
            What every row must have, by column: a value, a list of values, or for numbers and
            times a range ``(low, high)``, ends included. None is a missing cell, or an open end.
        """
        trainer = self._fitted()
        check_count(n, "n")
        check_memory(48 * n * len(self._table.columns), f"{n:,} rows", "ask for fewer")
        wanted = [parse_given(self._table, *each) for each in (given or {}).items()]
        sampler = RowSampler(trainer, self._table, self._bounds)
        return sampler.sample(n, wanted, self._rng(random_state))

    @property
    def rules_(self) -> list[str]:
        self._fitted()
        return [rule.text for rule in self._table.rules]

    @property
    def corrections_(self) -> list[str]:
        return self._fitted().corrections

    @property
    def replaced_(self) -> dict[Hashable, str]:
        self._fitted()
        return {
            each.name: each.codec.replaced for each in self._table.columns if each.codec.replaced
        }

    def as_written(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Sampled `rows` with their booleans spelled as in the file that was trained on."""
        formats = {name: "/".join(words) for name, words in self._truths.items()}
        return as_written(rows, {name: ColumnSpec("boolean", own) for name, own in formats.items()})

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if isinstance(self.protect, bool):
            settings["protect"] = FEWEST_PEOPLE * self.protect
        if self.rules is not None:
            settings["rules"] = [self.rules] if isinstance(self.rules, str) else list(self.rules)
        return settings

    def _recipe(self) -> TableRecipe:
        usual = "shift" if self.guess == "linear" else "reweight" if self.kernel else "trees"
        return TableRecipe(**{"correction": usual, **self._settings()})

    def _training_data(
        self, view: View, recipe: TableRecipe, protection: Protection
    ) -> TrainingData:
        """The rows to train on. A resumed run makes the same ones again, from its seed."""
        rng, is_new = np.random.default_rng(self._seed), self._trainer is None
        trainer = self._trainer or TableTrainer(self._table.codecs, recipe, self._seed)
        trainer.to(self.device)
        encoded, numbers = encode_table(self._table, view.frames[0], protection)
        order = sample_rows(len(numbers), 1_000_000, rng)  # no default budget visits many more
        # A unit is validated whole. Time is not sought: the latest dates must be learned too.
        design = Design.of(view, time=False).take(numbers[order])
        n_validation = validation_size(len(order))
        if design.units is not None:
            is_held = design.hold_out(n_validation, rng)
            order, n_validation = order[np.argsort(~is_held, kind="stable")], int(is_held.sum())
        encoded = encoded.take(order)
        if is_new:
            codes, positions = encoded.codes[trainer.coded], encoded.positions[trainer.scored]
            self._bounds = find_bounds(codes.T, positions.T, protection.fewest)
        sampler = RowSampler(trainer, self._table, self._bounds)
        cells, _ = self._table.decode(encoded, np.random.default_rng(0))
        rows = sampler.as_rows(encoded, cells)
        rows.n_validation = n_validation
        if is_new:
            trainer.initialise(rows, rng)
            self._trainer = trainer
        return TrainingData(rows, sampler.draw_rows)

    def _describe(self) -> TableDescription:
        return TableDescription(self._table, self._bounds, self._truths, self._fitted().reweighting)

    def _unpack(self, run: TrainingRun, weights: Mapping[str, np.ndarray]) -> None:
        try:
            super()._unpack(run, weights)
            RowSampler(self._fitted(), self._table, self._bounds).check()
        except (AttributeError, IndexError, OverflowError) as error:
            raise ValueError(f"its parts do not fit together: {error}") from error

    def _builder(
        self, recipe: TableRecipe, description: TableDescription
    ) -> Callable[[], TableTrainer]:
        self._table, self._bounds, self._truths, reweighting = description
        return partial(TableTrainer, self._table.codecs, recipe, self._seed, reweighting)
