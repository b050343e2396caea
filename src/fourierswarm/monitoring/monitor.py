"""The front door of monitoring."""

import math
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from filelock import FileLock

from fourierswarm import storage
from fourierswarm._files import PathLike
from fourierswarm._notes import notify, reported
from fourierswarm.columns.frames import TableLike
from fourierswarm.core.arrays import Seed, check_count, check_positive
from fourierswarm.core.threads import serial_blas
from fourierswarm.data.alignment import Names
from fourierswarm.io.chunks import open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.monitoring import saving
from fourierswarm.monitoring.batches import Batch, open_batch, read_batch
from fourierswarm.monitoring.check import Check, title
from fourierswarm.monitoring.diagnosis import Diagnosis, column_scores, diagnose
from fourierswarm.monitoring.evidence.random_effects import effective_periods
from fourierswarm.monitoring.evidence.stream import Stream, score
from fourierswarm.monitoring.reference import Reference, summarise

_MIN_RUN_LENGTH = 10  # the harmonic mean of p-values is accurate only in its tail
_MIN_WINDOW = 64  # in checks, however short the run length
_AMPLE_ROWS = 200  # a shorter reference gives poor estimates of the features' tails
_CHECKS_PER_PERIOD = 4  # how far the run length may reach beyond the periods that were seen
_HISTORY = (
    "number", "batch_id", "name", "n_rows", "alarm", "score", "batch_score", "culprits", "since",
    "impact", "muted", "schema",
)  # fmt: skip
_SAVED = ("run_length", "min_impact", "history_size", "read_options", "notes")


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
        How many checks `history` keeps. A `batch_id` is remembered as long as its check is.
    read_options : dict, optional
        Keywords of `read_table`, for a reference or a batch that is given as a path.
    random_state : int or Generator, optional

    Attributes
    ----------
    notes : list of str
        What `fit` left out or found doubtful.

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
        if run_length < _MIN_RUN_LENGTH:
            raise ValueError(
                f"run_length must be at least {_MIN_RUN_LENGTH} checks, not {run_length!r}"
            )
        if min_impact is not None:
            check_positive(min_impact, "min_impact", or_zero=True)
        check_count(history_size, "history_size")
        self.run_length, self.min_impact, self.history_size = run_length, min_impact, history_size
        self.read_options, self.random_state = dict(read_options or {}), random_state
        self.notes: list[str] = []
        self._checks: list[Check] = []
        self._fitted: Reference | None = None
        self._stream: Stream

    def __repr__(self) -> str:
        if self._fitted is None:
            return f"<Monitor: run length {self.run_length:g}, not fitted>"
        n_columns = sum(column.use != "gaps" for column in self._fitted.pool.encoder.columns)
        return (
            f"<Monitor: run length {self.run_length:g}, {n_columns:,} columns, "
            f"{self._fitted.n_rows:,} reference rows, {self._n_checks:,} checks>"
        )

    def fit(
        self,
        reference: TableLike,
        *,
        period: Hashable | None = None,
        target: Hashable | None = None,
        columns: Names = None,
        ignore: Names = None,
    ) -> Self:
        """Learn what is normal, and forget any earlier checks.

        Parameters
        ----------
        reference : table, array or path
            Anything that `compare` takes. A large one is read twice, in chunks.
        period : column name or int, optional
            The reference's own batches: a column such as the week, or a number of rows. Later
            batches may then differ from the reference as much as these differ from each other.
        target : column name, optional
            A label, or your model's prediction. A model of it gives each change an impact.
        columns, ignore : column names, optional
            Watch only these, or all but these. The period and the target are never watched.
        """
        if self.min_impact is not None and target is None:
            raise ValueError("min_impact needs a target, whose model measures the impact")
        rng = np.random.default_rng(self.random_state)
        with reported() as notes, serial_blas():
            table = open_table(reference, ReadOptions(**self.read_options))
            self._fitted = summarise(table, period, target, columns, ignore, rng)
            notify(*_length_notes(self._fitted, self.run_length))
        self.notes, self._checks, self._seed = notes, [], int(rng.integers(2**62))
        self.reset()
        return self

    def update(
        self, batch: TableLike, *, batch_id: Hashable | None = None, name: str | None = None
    ) -> Check:
        """Check the next batch, in time and memory that do not grow with the stream.

        Parameters
        ----------
        batch : table, array or path
            One row or more. A single row may be a dict or a Series of its cells.
        batch_id : optional
            A batch whose id has been seen is not counted again: its earlier check is returned.
        name : str, optional
            What the report calls the batch.

        Raises
        ------
        ValueError
            If the batch is empty, or has none of the columns. The monitor is then unchanged.
        """
        reference, batch_id = self._reference, None if batch_id is None else str(batch_id)
        for check in self._checks if batch_id is not None else []:
            if check.batch_id == batch_id:
                notify(f"{name or batch_id} is not counted again: see {title(check).lower()}")
                return check
        number = self._n_checks + 1
        rng = self._rng(number)
        with serial_blas():
            table = open_batch(batch, reference.schema, ReadOptions(**self.read_options))
            summed = read_batch(table, reference.schema, reference.pool, int(rng.integers(2**62)))
            longest = max(self.run_length, _MIN_WINDOW)
            stream = self._stream.step(reference, summed, number, longest, rng)
            check = replace(self._judge(stream, summed, number, rng), batch_id=batch_id, name=name)
        if not summed.broken:  # the gaps that stand for a broken column would outlast its mending
            self._stream = stream
        self._checks = [*self._checks, check][-self.history_size :]
        return check

    def reset(self) -> None:
        """Clear the evidence, as after mending the cause of an alarm. The history is kept."""
        self._stream = Stream.start(self._reference, self._rng(self._n_checks, purpose=1))

    @property
    def history(self) -> pd.DataFrame:
        """The last `history_size` checks, one to a row, with the attributes of a `Check`."""
        rows = [[getattr(check, name) for name in _HISTORY] for check in self._checks]
        return pd.DataFrame(rows, columns=list(_HISTORY)).astype(
            {"since": "Int64", "impact": float}
        )

    def to_html(self, title: str = "Monitor") -> str:
        """The history as one self-contained page."""
        from fourierswarm.monitoring import report  # matplotlib is slow to import

        return report.page(title, self._reference, self._checks, self.run_length, self.notes)

    def save(self, path: PathLike) -> None:
        """Write the whole state to a file that `fourierswarm.load` opens.

        The file holds some rows of the reference and of the latest batches.
        """
        state = {name: getattr(self, name) for name in _SAVED}
        state |= {"seed": self._seed, "reference": self._reference, "stream": self._stream}
        state["checks"] = self._checks
        arrays: dict[str, np.ndarray] = {}
        metadata = {name: saving.flatten(value, arrays) for name, value in state.items()}
        storage.write(path, storage.Saved("Monitor", arrays, metadata))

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
        monitor = cls()
        state = {name: saving.unflatten(v, saved.arrays) for name, v in saved.metadata.items()}
        attributes = {"_seed": "seed", "_fitted": "reference", "_stream": "stream"}
        for attribute, name in (attributes | {name: name for name in _SAVED}).items():
            setattr(monitor, attribute, state[name])
        names = monitor._names
        monitor._checks = [replace(check, _names=names) for check in state["checks"]]
        return monitor

    @property
    def _reference(self) -> Reference:
        if self._fitted is None:
            raise ValueError("this Monitor has no reference yet: call fit first")
        return self._fitted

    @property
    def _names(self) -> list[Hashable]:
        return self._reference.pool.names

    @property
    def _n_checks(self) -> int:
        return self._checks[-1].number if self._checks else 0

    def _rng(self, number: int, purpose: int = 0) -> np.random.Generator:
        """Each check has a generator of its own, so no generator's state needs saving."""
        return np.random.default_rng([self._seed, number, purpose])

    def _judge(self, stream: Stream, batch: Batch, number: int, rng: np.random.Generator) -> Check:
        reference, threshold = self._reference, math.log10(self.run_length)
        evidence = stream.evidence(reference)
        by_window = evidence.by_window()
        has_changed = bool(score(by_window) >= threshold or batch.broken)
        found = Diagnosis(impact=None if reference.model is None else 0.0)
        if has_changed:
            previous = self._checks[-1] if len(self._stream.windows.starts) else None
            found = diagnose(reference, stream, evidence, batch.broken, previous, rng)
        is_slight = self.min_impact is not None and (found.impact or 0) < self.min_impact
        muted = has_changed and is_slight and not batch.broken
        return Check(
            number=number,
            batch_id=None,
            name=None,
            n_rows=batch.n_rows,
            alarm=has_changed and not muted,
            score=float(score(by_window)),
            threshold=threshold,
            batch_score=float(score(by_window[-1:])),
            culprits=[self._names[finding.place] for finding in found.findings],
            since=found.since,
            impact=found.impact,
            muted=muted,
            schema=batch.broken | batch.added,
            _scores=column_scores(reference, evidence),
            _findings=found.findings,
            _names=self._names,
        )


def read(path: PathLike) -> Monitor:
    """Load a file that must hold a monitor."""
    if (saved := storage.read(path)).kind != "Monitor":
        raise ValueError(f"{path} holds a {saved.kind}, and not a Monitor")
    try:
        return Monitor._restore(saved)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: it is not a whole Monitor ({error})") from error


def lock(path: PathLike) -> FileLock:
    """The lock on a monitor's file. The system frees it if its process is killed."""
    return FileLock(f"{Path(path).resolve()}.lock")


def _length_notes(reference: Reference, run_length: float) -> list[str]:
    """A note, if the reference is too short to promise the run length."""
    has, wanted, unit = reference.n_rows, max(_AMPLE_ROWS, run_length), "rows"
    alike = ""
    if reference.n_periods:
        worth = effective_periods(reference.baseline, reference.n_periods)
        has, wanted, unit = reference.n_periods, run_length / _CHECKS_PER_PERIOD, "periods"
        if worth < has:
            wanted, alike = wanted * has / worth, " that resemble their neighbours"
    text = (
        f"the reference has {has:,} {unit}{alike}, too few to promise {run_length:g} checks "
        f"between false alarms, since it may lack rarer {unit}: that takes about "
        f"{math.ceil(wanted):,}"
    )
    return [text] if has < wanted else []
