"""``fourierswarm predict``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import check_output, note, say_table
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
    *,
    reading: Reading,
) -> None:
    """Predict each row, with probabilities or a standard error."""
    from fourierswarm._notes import Note, notify
    from fourierswarm.columns.names import find_column
    from fourierswarm.io.writing import format_of, write_table

    if output is not None:
        format_of(output)
        check_output(output, model, data)
    estimator = fs.load(model)
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{model} holds a {type(estimator).__name__}: make a predictor with fit")
    encoder, notes = estimator.kernel_.encoder, list[Note]()
    reading = replace(reading, na=[*encoder.na, *(reading.na or [])])
    table = reading.table(data, encoder.categories, keep_blank=True)  # labels keep training's kind
    try:
        x = encoder.aligned(table, notes)
        notify(*notes)
        result = _predictions(estimator, x)
        for place, name in enumerate(split_names(keep, table)):
            result.insert(place, find_column(name, table), table[find_column(name, table)].array)
    except ValueError as error:
        raise ValueError(f"{data}: {error}") from error
    if output is None:
        say_table(result)
    else:
        write_table(result, output)
        note(f"wrote {len(result):,} predictions to {output}")


def _predictions(estimator: Any, x: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    if hasattr(estimator, "classes_"):
        names = [f"probability_{name}" for name in estimator.classes_]
        result = pd.DataFrame(estimator.predict_proba(x), columns=names)
        result.insert(0, "prediction", estimator.classes_[result.to_numpy().argmax(axis=1)])
        return result
    means, errors = (part.reshape(len(x), -1) for part in estimator.predict(x, return_std=True))
    endings = [f"_{place}" for place in range(means.shape[1])] if means.shape[1] > 1 else [""]
    return pd.DataFrame(
        {
            name + ending: values[:, place]
            for place, ending in enumerate(endings)
            for name, values in (("prediction", means), ("std", errors))
        }
    )
