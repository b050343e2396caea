"""``fourierswarm fit``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Json, Seed, collected_notes, connected, note, say
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_model,
    is_report,
    write_report,
)
from fourierswarm.cli.reading import (
    FORMATS,
    Reading,
    column_or_flag,
    names_option,
    split_names,
    with_reading,
)
from fourierswarm.render.json import to_json

if TYPE_CHECKING:
    import numpy as np

    from fourierswarm.estimators.base import ParticleEstimator


@with_reading
def fit(
    data: Annotated[Path, Argument(help=FORMATS)],
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file.")] = Path(
        "model.safetensors"
    ),
    task: Annotated[
        str, Option(help="classify, regress, or auto: by the target's values.")
    ] = "auto",
    ignore: Annotated[list[str] | None, names_option("Columns not to learn from.")] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Hold out the latest rows by it. True: row order. False: do not look for time.",
        ),
    ] = None,
    groups: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Hold out whole groups by it. False: do not look for groups."
        ),
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's weight in the fit and the scores.")
    ] = None,
    balanced: Annotated[bool, Option("--balanced", help="Count every class the same.")] = False,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out the rows that have no target.")
    ] = False,
    particles: Annotated[
        int | None, Option(min=1, help="By default half the rows, up to 2,048.")
    ] = None,
    report: Annotated[
        Path | None, Option(help="Also write an HTML page: the columns' effects, and calibration.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read a large file on this Dask cluster.")
    ] = None,
    json: Json = False,
    seed: Seed = 0,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Learn to predict a column; say how well, and from what."""
    import numpy as np

    from fourierswarm.columns.names import find_column
    from fourierswarm.core.arrays import check_choice
    from fourierswarm.estimators.rows.labelled import LabelledTable
    from fourierswarm.estimators.rows.training_set import TrainingSet
    from fourierswarm.evaluation import predictions
    from fourierswarm.io.chunks import open_table
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.io.streams import naming

    is_predictor = is_model("ParticleClassifier", "ParticleRegressor")
    check_output(output, data, is_own=is_predictor, force=force)
    if report is not None:
        check_output(report, data, is_own=is_report, force=force)
    if report is not None and report.resolve() == output.resolve():
        raise ValueError(f"{report} is also the model's file: choose another name for the report")
    check_choice(task, "--task", ("auto", "classify", "regress"))
    rng = np.random.default_rng(seed)
    with collected_notes() as notes, connected(scheduler):
        table = open_table(data, ReadOptions(**reading.keywords(ignore)), on_dask=bool(scheduler))
        table = replace(table, name=None)  # every error below gets the file's name, once
        with naming(str(data)):
            names = list(table.head())
            target = str(find_column(target, names))
            ignored = [find_column(name, names) for name in split_names(ignore, names)]
            text = split_names(reading.text, names)
            categories = [name for name in names if name in text and name != target]
            labelled = LabelledTable(target, table.specs.get(target), categories, drop_missing)
            rows = TrainingSet.of(
                labelled.prepared(table),
                rng,
                y=target,
                sample_weight=weights,
                time=column_or_flag(time, names),
                groups=column_or_flag(groups, names),
                ignored=[name for name in ignored if name != target],
            )
            rows = replace(rows, na=reading.na or ())
            model = _model(_task(rows.sample.y, target, task), balanced, particles, seed)
            trial = predictions.score_and_fit(model, rows, rng)
    model.save(output)
    note(f"the model is {output}")
    result = predictions.summarise(model, trial, rows, target, notes)
    if report is not None:
        from fourierswarm.evaluation import fit_report

        write_report(report, fit_report.page(result, model, trial, rng))
    say(to_json(result) if json else predictions.describe_fit(result))


def _task(y: "np.ndarray", name: str, asked: str) -> str:
    from fourierswarm._notes import notify
    from fourierswarm.core.targets import look_real

    if (y == y[0]).all():
        raise ValueError(f"the target {name!r} has only one class or value, {y[0]}")
    if asked != "auto":
        return asked
    if look_real(y):
        return "regress"
    if y.dtype.kind in "iuf" and (count := len(set(y))) > 2:
        notify(f"the {count} numbers in {name!r} are taken as classes; or use --task regress")
    return "classify"


def _model(task: str, balanced: bool, particles: int | None, seed: int) -> "ParticleEstimator":
    if task == "regress" and balanced:
        raise ValueError("--balanced needs classes, and the target holds numbers")
    kind = fs.ParticleRegressor if task == "regress" else fs.ParticleClassifier
    model = kind(particles or "auto", verbose=True, random_state=seed)
    return model.set_params(class_weight="balanced") if balanced else model
