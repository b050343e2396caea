"""``fourierswarm predict``."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import connected, note, say_table
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_table_with,
)
from fourierswarm.cli.reading import FORMATS, Reading, names_option, split_names, with_reading

if TYPE_CHECKING:
    import pandas as pd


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
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Predict each row, with probabilities or error bars."""
    from fourierswarm.estimators.tabulate import prediction_chunks
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.io.writing import format_of, write_chunks

    if output is not None:
        format_of(output)
        check_output(output, model, data, is_own=is_table_with("prediction"), force=force)
    estimator = fs.load(model)
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{model} holds a {type(estimator).__name__}: make a predictor with fit")
    if interval is not None and not hasattr(estimator, "predict_interval"):
        raise ValueError(f"--interval needs a model of numbers, and {model} predicts classes")
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must lie between 0 and 1, such as 0.9, not {interval:g}")
    options = ReadOptions(**reading.keywords(keep))
    with connected(scheduler):
        chunks = prediction_chunks(
            estimator, data, options, partial(split_names, keep), interval, bool(scheduler)
        )
        if output is None:
            for number, chunk in enumerate(chunks):
                say_table(chunk, header=number == 0)
        else:
            sizes: list[int] = []
            write_chunks(_counted(chunks, sizes), output)
            note(f"wrote {sum(sizes):,} predictions to {output}")


def _counted(chunks: Iterable["pd.DataFrame"], sizes: list[int]) -> Iterator["pd.DataFrame"]:
    for chunk in chunks:
        sizes.append(len(chunk))
        yield chunk
