"""A model's predictions for a file, as the table that the ``predict`` command writes."""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from fourierswarm._notes import listed, notify
from fourierswarm.columns.names import find_column, folded
from fourierswarm.estimators.base import ParticleEstimator
from fourierswarm.io.chunks import ChunkedTable, open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.io.streams import naming


def prediction_chunks(
    model: ParticleEstimator,
    path: Path,
    options: ReadOptions,
    keep: Callable[[Collection[Hashable]], list[str]],
    coverage: float | None,
    on_dask: bool,
) -> Iterator[pd.DataFrame]:
    """The predictions, a chunk at a time, after the columns that `keep` picks from the file's.

    The `options` must leave those as text, so that they are copied as they were typed.
    """
    encoder = model.kernel_.encoder
    # A kept column that the model needs as numbers is read twice: typed, and as text.
    numbers = set(map(folded, encoder.names or ())) - set(map(folded, encoder.categories))
    text = [name for name in options.text if encoder.names and folded(name) not in numbers]
    table = encoder.open(path, replace(options, text=text), on_dask)
    with naming(str(path)):
        first = table.head()
        unknown = encoder.unknown(first)
        kept = [find_column(name, first) for name in keep(first)]
        if unused := [repr(name) for name in unknown if name not in kept]:
            notify(f"the model does not use the column(s) {listed(unused)}")
    copies = None
    if len(text) < len(options.text) and path.is_file():
        copies = encoder.open(path, options).map(lambda frame: frame[kept])

    n_rows, outside = 0, _OutsideRows()
    chunks = replace(table, name=str(path)).map(partial(_predicted, model, kept, coverage))
    try:
        for copied, result, is_outside in chunks:
            copied = next(copies) if copies else copied
            if clashes := set(copied) & set(result):
                raise ValueError(
                    f"--keep cannot copy {clashes.pop()!r}: the output has that column"
                )
            outside.add(n_rows + 1 + np.flatnonzero(is_outside))
            n_rows += len(result)
            yield pd.concat([copied.reset_index(drop=True), result], axis=1)
    except ValueError as error:
        if n_rows == 0:
            raise
        raise ValueError(f"{error} (in the chunk that follows row {n_rows:,})") from error
    outside.report(n_rows)


class _OutsideRows:
    """Counts the rows that lie outside the training range, and keeps the first few's numbers."""

    def __init__(self) -> None:
        self.count, self.first = 0, list[int]()

    def add(self, rows: np.ndarray) -> None:
        self.count += len(rows)
        most_listed = 5  # rows, in a note of one line
        self.first.extend(rows[: most_listed - len(self.first)])

    def report(self, n_rows: int) -> None:
        if self.count:
            notify(
                f"{self.count:,} of {n_rows:,} rows lie outside the training range, "
                f"such as row {', '.join(map(str, self.first))}"
            )


def _predicted(
    model: ParticleEstimator, kept: list[Hashable], coverage: float | None, frame: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """One chunk's kept columns, its predictions, and which of its rows lie outside the range."""
    x = open_table(model.kernel_.encoder.aligned(frame))  # unlike a frame, may be empty
    is_outside = model.outside_range(x) if model.knows_ranges else np.zeros(len(frame), bool)
    if is_classifier(model):
        # No column of flags: programs take all those after the prediction for probabilities.
        return frame[kept], _classes(model, x), is_outside
    result = _numbers(model, x, coverage)
    if model.knows_ranges:
        result["outside_range"] = is_outside
    return frame[kept], result, is_outside


def _classes(model: ParticleEstimator, x: ChunkedTable) -> pd.DataFrame:
    probabilities = model.predict_proba(x)
    result = pd.DataFrame(probabilities, columns=[f"probability_{c}" for c in model.classes_])
    result.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
    return result


def _numbers(model: ParticleEstimator, x: ChunkedTable, coverage: float | None) -> pd.DataFrame:
    means, stds = model.predict(x, return_std=True)
    parts = {"prediction": means, "std": stds}
    if coverage is not None:
        parts["lower"], parts["upper"] = np.moveaxis(model.predict_interval(x, coverage), -1, 0)
    if means.shape[1:] in ((), (1,)):
        return pd.DataFrame({name: part.ravel() for name, part in parts.items()})
    targets = range(means.shape[1])
    return pd.DataFrame({f"{name}_{j}": parts[name][:, j] for j in targets for name in parts})
