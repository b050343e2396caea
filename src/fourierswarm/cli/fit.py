"""``fourierswarm fit``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Json, Seed, check_output, collected_notes, note, say
from fourierswarm.cli.reading import FORMATS, Reading, names_option, split_names, with_reading
from fourierswarm.render.text import to_json

if TYPE_CHECKING:
    import pandas as pd

_NEGLIGIBLE = 0.05  # a share of held-out rows that does not repay fitting again with them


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
    balanced: Annotated[bool, Option("--balanced", help="Count every class the same.")] = False,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out the rows that have no target.")
    ] = False,
    particles: Annotated[
        int | None, Option(min=1, help="By default half the rows, up to 2,048.")
    ] = None,
    json: Json = False,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Learn to predict a column; say how well, and from what."""
    import numpy as np

    from fourierswarm._notes import notify
    from fourierswarm.columns.names import folded
    from fourierswarm.core.arrays import check_choice
    from fourierswarm.evaluation import predictions
    from fourierswarm.io.options import ReadOptions
    from fourierswarm.io.tables import load_table
    from fourierswarm.io.writing import as_written

    check_output(output, data)
    check_choice(task, "--task", ("auto", "classify", "regress"))
    with collected_notes() as notes:
        loaded = load_table(data, ReadOptions(**reading.keywords(ignore)))
        notify(*loaded.notes)
        table = as_written(
            loaded.frame, {k: v for k, v in loaded.specs.items() if folded(k) == folded(target)}
        )
        try:
            x, y = _split(table, target, split_names(ignore, table), drop_missing)
            x = x.astype({name: "category" for name in split_names(reading.text, x) if name in x})
            task = _task(y, task)
            model = _model(task, balanced, particles, seed)
            held = predictions.hold_out(y, task == "classify", np.random.default_rng(seed))
            model.fit(x[~held], y[~held])
            scores = (
                predictions.scores(model, x[held], y[held], y[~held]) if held.any() else [{}, {}]
            )
            if held.mean() > _NEGLIGIBLE:
                model.fit(x, y)
        except ValueError as error:
            raise ValueError(f"{data}: {error}") from error
    model.kernel_.encoder.na = reading.na or ()
    model.save(output)
    note(f"the model is {output}")
    ranked = sorted(zip(x, model.feature_importances_, strict=True), key=lambda pair: -pair[1])
    result = predictions.Fit(
        y.name, task, len(y), held.sum(), scores[0], scores[1], dict(ranked), notes
    )
    say(to_json(result) if json else predictions.describe_fit(result))


def _split(
    table: "pd.DataFrame", target: str, ignored: list[str], drop_missing: bool
) -> tuple["pd.DataFrame", "pd.Series"]:
    from fourierswarm._notes import notify
    from fourierswarm.columns.names import find_column

    target = str(find_column(target, table))
    x = table.drop(columns=[target, *(find_column(name, table) for name in ignored)])
    y = table[target]
    if y.isna().all():
        raise ValueError(f"the target {target!r} has no values")
    if y.hasnans:
        gaps = f"the target {target!r} is missing in {y.isna().sum():,} row(s)"
        if not drop_missing:
            first = y.isna().argmax() + 1
            raise ValueError(f"{gaps}, first in row {first}: --drop-missing leaves them out")
        notify(f"{gaps}, which are left out")
    if y.nunique() == 1:
        raise ValueError(f"the target {target!r} has only one class or value, {y.dropna().iloc[0]}")
    return x[y.notna()], y.dropna().convert_dtypes()


def _task(y: "pd.Series", asked: str) -> str:
    from fourierswarm._notes import notify
    from fourierswarm.core.targets import look_real

    if asked != "auto":
        return asked
    if look_real(y.to_numpy()):
        return "regress"
    if y.dtype.kind in "iuf" and y.nunique() > 2:
        notify(
            f"the {y.nunique()} numbers in {y.name!r} are taken as classes; or use --task regress"
        )
    return "classify"


def _model(
    task: str, balanced: bool, particles: int | None, seed: int
) -> "fs.ParticleClassifier | fs.ParticleRegressor":
    settings: dict[str, Any] = {
        "n_particles": particles or "auto",
        "verbose": True,
        "random_state": seed,
    }
    if task == "classify":
        return fs.ParticleClassifier(class_weight="balanced" if balanced else None, **settings)
    if balanced:
        raise ValueError("--balanced needs classes, and the target holds numbers")
    return fs.ParticleRegressor(**settings)
