"""The front door of monitoring."""

import math
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from filelock import FileLock

from fourierswarm import _load, records, storage
from fourierswarm._files import PathLike
from fourierswarm._notes import notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.columns.names import find_column
from fourierswarm.core.arrays import Seed, check_count, check_positive
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.alignment import Names
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.monitoring.batches import open_batch
from fourierswarm.monitoring.check import Check
from fourierswarm.monitoring.evidence.random_effects import effective_periods
from fourierswarm.monitoring.fitting import FitOptions, summarise
from fourierswarm.monitoring.history import history
from fourierswarm.monitoring.judging import Settings
from fourierswarm.monitoring.reference import Reference
from fourierswarm.monitoring.state import MonitorState

_SETTINGS = ("run_length", "min_impact", "history_size", "read_options", "notes", "dependence")


class Monitor:
    """Watch a stream of batches, and raise an alarm when they stop being like a reference.

    Evidence builds up across batches, so a slight change is found in time, and an alarm lasts as
    long as its evidence does. `reset` clears the evidence.

    Parameters
    ----------
    run_length : float
        The mean number of checks between false alarms, if the monitor is reset after each.
    min_impact : float, optional
        With a target: a change whose `Check.impact` is under this raises no alarm.
    history_size : int
        How many checks `history` keeps.
    read_options : dict, optional
        Keywords of `read_table`, for a reference or a batch that is given as a path.
    random_state : int or Generator, optional

    Attributes
    ----------
    notes : list of str
        What `fit` left out or found doubtful.
    dependence : str or None
        How the reference's rows were found to depend on each other.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> rng = np.random.default_rng(0)
    >>> def patients(n, age=40):
    ...     return {"age": rng.normal(age, 10, n), "height": rng.normal(170, 8, n)}
    >>> monitor = fs.Monitor(run_length=200, random_state=0).fit(patients(2000))
    >>> monitor.update(patients(100)).alarm
    False
    >>> check = monitor.update(patients(100, age=48))
    >>> check.alarm, check.culprits, check.since
    (True, ['age'], 2)
    """

    def __init__(
        self,
        run_length: float = 200,
        *,
        min_impact: float | None = None,
        history_size: int = 1000,
        read_options: Mapping[str, Any] | None = None,
        random_state: Seed = None,
    ) -> None:
        check_positive(run_length, "run_length")
        min_run_length = 10  # the harmonic mean of p-values is accurate only in its tail
        if run_length < min_run_length:
            raise ValueError(
                f"run_length must be at least {min_run_length} checks, not {run_length!r}"
            )
        if min_impact is not None:
            check_positive(min_impact, "min_impact", or_zero=True)
        check_count(history_size, "history_size")
        self.run_length, self.min_impact, self.history_size = run_length, min_impact, history_size
        self.read_options, self.random_state = dict(read_options or {}), random_state
        self.notes: list[str] = []
        self.dependence: str | None = None
        self._fitted: MonitorState | None = None

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"<Monitor: run length {self.run_length:g}, not fitted>"
        reference = self._fitted.reference
        n_columns = sum(column.use != "gaps" for column in reference.pool.encoder.columns)
        return (
            f"<Monitor: run length {self.run_length:g}, {n_columns:,} columns, "
            f"{reference.n_rows:,} reference rows, {self._fitted.n_checks:,} checks>"
        )

    def fit(
        self,
        reference: TableLike,
        *,
        period: Hashable | None = None,
        groups: Hashable | None = None,
        by: Hashable | None = None,
        target: Hashable | None = None,
        prediction: Hashable | None = None,
        key: Hashable | None = None,
        columns: Names = None,
        ignore: Names = None,
    ) -> Self:
        """Learn what is normal, and forget any earlier checks.

        Parameters
        ----------
        reference : table, array or path
            Anything that `compare` takes. A large one is read twice, in chunks.
        period : column name, int or False, optional
            The reference's own batches: a column such as the week, or a number of rows. Later
            batches may then differ from the reference as much as these differ from each other. By
            default they are sought; False takes the rows as independent.
        groups : column name or False, optional
            Rows with one value, such as a patient's, count as one. By default it is sought.
        by : column name, optional
            Also watch each of its segments, such as each region, up to 1,000 of them.
        target : column name, optional
            The label. A model of it gives each change an impact.
        prediction : column name, optional
            Your model's prediction of the `target`: a probability of one of two classes, a class,
            or a number. It is watched, and each check estimates its performance.
        key : column name, optional
            It identifies the rows, for `add_labels`.
        columns, ignore : column names, optional
            Watch only these, or all but these.
        """
        if self.min_impact is not None and target is None:
            raise ValueError("min_impact needs a target, whose model measures the impact")
        rng = np.random.default_rng(self.random_state)
        options = FitOptions(period, groups, by, target, prediction, key, columns, ignore)
        with reported() as notes, serial_blas():
            table = open_table(reference, ReadOptions(**self.read_options))
            summary, self.dependence = summarise(table, options, rng)
            notify(*filter(None, [self.dependence, _length_note(summary, self.run_length)]))
        self._fitted, self.notes = MonitorState.start(int(rng.integers(2**62)), summary), notes
        return self

    def update(
        self,
        batch: TableLike,
        *,
        batch_id: Hashable | None = None,
        name: str | None = None,
        time: object = None,
    ) -> Check:
        """Check the next batch, in time and memory that do not grow with the stream.

        A batch that spans several periods is one check for each. The last that raised an alarm is
        returned, or else the last of all.

        Parameters
        ----------
        batch : table, array or path
            One row or more. A single row may be a dict or a Series of its cells.
        batch_id : optional
            A batch whose id has been seen is not counted again: its earlier check is returned.
        name : str, optional
            What the report calls the batch.
        time : date or str, optional
            When the batch is from, for the history.

        Raises
        ------
        ValueError
            If the batch is empty, has none of the columns, or has a known id but other rows. The
            monitor is then unchanged.
        """
        checks = self._update(batch, batch_id, name, time)
        return next((check for check in reversed(checks) if check.alarm), checks[-1])

    def add_labels(self, frame: TableLike, *, batch_id: Hashable | None = None) -> list[Check]:
        """Add late labels to earlier batches, in parts and in any order; give those checks anew.

        `frame` has the key and the target. Where a key comes in several batches, `batch_id` or the
        period's column says which is meant.
        """
        id_, rows = None if batch_id is None else str(batch_id), self._opened(frame).whole()
        self._fitted, checks = self._state.with_labels(rows, id_, self._settings)
        return checks

    def accept(self, *columns: Hashable) -> None:
        """Take these columns' recent rows as their new normal, and clear the evidence.

        Those are the rows since the change was found to begin. The other columns, the seasons and
        the history are kept, and the last check is marked.
        """
        if not (names := [find_column(x, self._state.reference.pool.names) for x in columns]):
            raise ValueError("name the columns to accept")
        with serial_blas():
            self._fitted = self._state.accepting(names)

    def reset(self) -> None:
        """Clear the evidence, as after mending the cause of an alarm. The history is kept."""
        self._fitted = self._state.reset()

    @property
    def history(self) -> pd.DataFrame:
        """The last `history_size` checks as a flat table, one to a row.

        It has the attributes of a `Check`, with lists as text; ``accuracy_estimate`` and the like
        for each metric; and ``drift_age`` and the like for each column.
        """
        if self._fitted is None:
            return history([], [], [])
        reference = self._fitted.reference
        metrics = reference.scored.task.metrics if reference.scored else ()
        return history(self._fitted.checks, reference.pool.names, metrics)

    def to_html(self, title: str = "Monitor") -> str:
        """The history as one self-contained page."""
        from fourierswarm.monitoring import report  # matplotlib is slow to import

        state = self._state
        return report.page(title, state.reference, state.checks, self.run_length, self.notes)

    def save(self, path: PathLike) -> None:
        """Write the whole state to a file that `fourierswarm.load` opens.

        The file holds the numbers and the common labels of some rows of the reference and of the
        latest batches.
        """
        settings = {name: getattr(self, name) for name in _SETTINGS}
        storage.write(path, self._state.to_saved(settings))

    @classmethod
    @contextmanager
    def open(cls, path: PathLike) -> Iterator["Monitor"]:
        """Load a monitor for a ``with`` block, and save it if the block ends without an error.

        Other jobs that open the same file wait their turn, so none loses another's batches.
        """
        if not Path(path).is_file():  # a wrong path must leave no lock file behind
            raise FileNotFoundError(f"{path}: no such monitor")
        with lock(path):
            monitor = read(path)
            yield monitor
            monitor.save(path)

    @classmethod
    def _restore(cls, saved: storage.Saved) -> "Monitor":
        monitor, contents = cls(), records.from_saved(saved)
        for name in _SETTINGS:
            setattr(monitor, name, contents[name])
        state = contents["state"]
        monitor._fitted = state.with_names(tuple(state.reference.pool.names))
        return monitor

    @property
    def _state(self) -> MonitorState:
        if self._fitted is None:
            raise ValueError("this Monitor has no reference yet: call fit first")
        return self._fitted

    @property
    def _settings(self) -> Settings:
        return Settings(self.run_length, self.min_impact, self.history_size)

    def _opened(self, data: TableLike) -> ChunkedTable:
        return open_batch(data, self._state.reference.format, ReadOptions(**self.read_options))

    def _update(
        self, data: TableLike, batch_id: Hashable | None, name: str | None, time: object
    ) -> list[Check]:
        """A check for each period of the batch."""
        state, id_, moment = (
            self._state,
            None if batch_id is None else str(batch_id),
            _as_time(time),
        )
        with reported(), serial_blas():
            table = self._opened(data)
            if not (checks := state.earlier_checks(table, id_, name or str(id_))):
                self._fitted, checks = state.with_batch(table, id_, name, moment, self._settings)
        return checks


def read(path: PathLike) -> Monitor:
    """Load a file that must hold a monitor."""
    if not isinstance(monitor := _load.load(path), Monitor):
        raise ValueError(f"{path} holds a {type(monitor).__name__}, and not a Monitor")
    return monitor


def lock(path: PathLike) -> FileLock:
    """The lock on a monitor's file. The system frees it if its process is killed."""
    return FileLock(f"{Path(path).resolve()}.lock")


def _as_time(time: object) -> str | None:
    """In ISO 8601; a time with a zone, in UTC."""
    if time is None:
        return None
    try:
        moment = pd.to_datetime(str(time), format="ISO8601", utc=True).tz_localize(None)
    except ValueError:
        raise ValueError(f"time must be a date such as 2024-12-31, not {time!r}") from None
    return moment.isoformat().removesuffix("T00:00:00")


def _length_note(reference: Reference, run_length: float) -> str | None:
    """A note, if the reference is too short to promise the run length."""
    has, wanted, unit = reference.n_rows, max(200, run_length), "rows"  # fewer show no tails
    alike = ""
    if reference.n_periods:
        worth = effective_periods(reference.baseline, reference.n_periods)
        has, wanted, unit = reference.n_periods, run_length / 4, "periods"
        if worth < has:
            wanted, alike = wanted * has / worth, " that resemble their neighbours"
    text = (
        f"the reference has {has:,} {unit}{alike}, too few to promise {run_length:g} checks "
        f"between false alarms, since it may lack rarer {unit}: that takes about "
        f"{math.ceil(wanted):,}"
    )
    return text if has < wanted else None
