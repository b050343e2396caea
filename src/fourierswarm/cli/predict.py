"""``fourierswarm predict``."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import check_output, connected, note, say_table
from fourierswarm.cli.reading import FORMATS, Reading, names_option, split_names, with_reading

if TYPE_CHECKING:
    import pandas as pd

    from fourierswarm.estimators.base import ParticleEstimator

_LISTED = 5  # rows, in a note of one line


@with_reading
def predict(
    model: Annotated[Path, Argument(help="A model file from fit.")],
    data: Annotated[Path, Argument(help=FORMATS)],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help=".csv, .tsv, .parquet or .jsonl; by default CSV is printed."),
    ] = None,
    keep: Annotated[list[str] | None, names_option("Copy these columns, such as an ID.")] = None,
    interval: Annotated[
        float | None,
        Option(metavar="COVERAGE", help="Add the ends of an interval, such as 0.9 for 90%."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Predict a large file on this Dask cluster.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Predict each row, with probabilities or error bars."""
    from fourierswarm.io.writing import format_of, write_chunks

    if output is not None:
        format_of(output)
        check_output(output, model, data)
    estimator = fs.load(model)
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{model} holds a {type(estimator).__name__}: make a predictor with fit")
    if interval is not None and not hasattr(estimator, "predict_interval"):
        raise ValueError(f"--interval needs a model of numbers, and {model} predicts classes")
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must lie between 0 and 1, such as 0.9, not {interval:g}")
    n_rows = n_outside = 0
    outside: list[int] = []  # the first few rows that lie outside the training range

    def counted(result: "pd.DataFrame") -> "pd.DataFrame":
        nonlocal n_rows, n_outside
        if "outside_range" in result:
            (rows,) = result["outside_range"].to_numpy().nonzero()
            outside.extend(n_rows + 1 + rows[: _LISTED - len(outside)])
            n_outside += len(rows)
        n_rows += len(result)
        if hasattr(estimator, "classes_"):  # programs take all its later columns for probabilities
            return result.drop(columns="outside_range", errors="ignore")
        return result

    with connected(scheduler):
        results = map(counted, _results(estimator, data, reading, keep, interval, bool(scheduler)))
        if output is None:
            for number, result in enumerate(results):
                say_table(result, header=number == 0)
        else:
            write_chunks(results, output)
            note(f"wrote {n_rows:,} predictions to {output}")
    if n_outside:
        first = ", ".join(map(str, outside))
        note(
            f"{n_outside:,} of {n_rows:,} rows lie outside the training range, such as row {first}"
        )


def _results(
    estimator: "ParticleEstimator",
    data: Path,
    reading: Reading,
    keep: list[str] | None,
    interval: float | None,
    on_dask: bool,
) -> Iterator["pd.DataFrame"]:
    """The predictions, a chunk at a time, after the kept columns as they were typed."""
    import pandas as pd

    from fourierswarm._notes import Note, notify
    from fourierswarm.columns.names import find_column, folded
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.io.streams import naming

    encoder, notes = estimator.kernel_.encoder, list[Note]()
    # A kept column that the model needs as numbers is read twice: typed, and as text.
    numbers = set(map(folded, encoder.names or ())) - set(map(folded, encoder.categories))
    asked = ReadOptions(**reading.keywords(keep))
    kept_numbers = [name for name in asked.text if folded(name) in numbers or not encoder.names]
    options = replace(asked, text=[name for name in asked.text if name not in kept_numbers])
    table = encoder.open(data, options, on_dask)
    notify(*table.notes)
    with naming(str(data)):
        first = next(replace(table, name=None, on_dask=False).map(pd.DataFrame.head))
        encoder.aligned(first, notes)
        kept = [find_column(name, first) for name in split_names(keep, first)]
    notify(*notes)
    as_text = encoder.open(data, asked) if kept_numbers and data.is_file() else None
    copies = as_text and as_text.map(lambda frame: frame[kept])
    for copied, result in replace(table, name=str(data)).map(
        partial(_predicted, estimator, kept, interval)
    ):
        copied = next(copies) if copies else copied
        if clashes := set(copied) & set(result):
            raise ValueError(f"--keep cannot copy {clashes.pop()!r}: the output has such a column")
        yield pd.concat([copied.reset_index(drop=True), result], axis=1)


def _predicted(
    estimator: "ParticleEstimator", kept: list, interval: float | None, frame: "pd.DataFrame"
) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    from fourierswarm.estimators.tabulate import prediction_table

    return frame[kept], prediction_table(estimator, frame, interval)
