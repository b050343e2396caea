"""``fourierswarm evaluate``."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import fourierswarm as fs
from fourierswarm._progress import progress_bar
from fourierswarm.cli.console import (
    Device,
    Json,
    Seed,
    Size,
    collected_notes,
    note,
    say,
)
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_report,
    is_sample,
    mark_sample,
    write_report,
)
from fourierswarm.cli.reading import (
    Kind,
    Reading,
    holds_a_table,
    names_option,
    split_names,
    with_reading,
)
from fourierswarm.cli.sample import load_generator
from fourierswarm.render.json import to_json

if TYPE_CHECKING:
    import pandas as pd


@with_reading
def evaluate(
    real: Annotated[Path, Argument(help="The training rows or pictures.")],
    generated: Annotated[Path, Argument(help="Generated ones, or a .safetensors model.")],
    n: Annotated[
        int | None,
        Option(
            "-n",
            help="The most to score; by default 10,000 rows, or 1,000 pictures (2,000 with --fid).",
        ),
    ] = None,
    held_out: Annotated[
        Path | None, Option(help="For tables: real rows that the generator never saw.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="For tables: score how well it can be learned.")
    ] = None,
    ignore: Annotated[list[str] | None, names_option("For tables: columns to leave out.")] = None,
    sensitive: Annotated[
        list[str] | None, names_option("For tables: the columns that an attacker would guess.")
    ] = None,
    rule: Annotated[
        list[str] | None, Option(help="For tables: a rule to check, beside those found.")
    ] = None,
    exit_code: Annotated[
        bool, Option("--exit-code", help="For tables: exit with 1 if the rows fail.")
    ] = False,
    report: Annotated[
        Path | None, Option(help="For tables: write an HTML page with plots.")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(help="A Hugging Face vision model, or its folder; by default DINOv2-small."),
    ] = None,
    fid: Annotated[
        bool, Option("--fid", help="For pictures: also give the FID and the Inception Score.")
    ] = False,
    size: Size = None,
    inception_weights: Annotated[
        Path | None, Option(help="torch-fidelity's 2015 weights, to give the FID in those.")
    ] = None,
    nearest: Annotated[
        Path | None, Option(help="Draw samples above their nearest real pictures, in this .png.")
    ] = None,
    json: Json = False,
    kind: Kind = None,
    device: Device = "cpu",
    seed: Seed = 0,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Score generated rows or pictures, and look for copies and leaks."""
    if nearest is not None:
        check_output(nearest, real, generated, is_own=is_sample, force=force)
    if holds_a_table(real, kind):
        if encoder or fid or size or inception_weights or nearest:
            flags = "--encoder, --fid, --size, --inception-weights and --nearest"
            raise ValueError(f"{flags} are for pictures, and {real} is a table")
        if report is not None:
            check_output(report, real, generated, held_out, is_own=is_report, force=force)
        with collected_notes() as notes:
            training, made, unseen = _tables(
                real, generated, held_out, ignore, n or 10_000, seed, reading
            )
            result = fs.evaluate_table(
                training,
                made,
                held_out=unseen,
                target=target,
                ignore=split_names(ignore, training),
                sensitive=split_names(sensitive, training) or None,
                rules=rule or (),
                n=n or 10_000,
                random_state=seed,
            )
        _show(replace(result, notes=notes), report, json)
        if exit_code and not result.verdict.passed:
            raise Exit(1)
    else:
        if held_out or target or report:
            raise ValueError(f"--held-out, --target and --report are for tables, not for {real}")
        if ignore or sensitive or rule or exit_code:
            flags = "--ignore, --sensitive, --rule and --exit-code"
            raise ValueError(f"{flags} are for tables, not for {real}")
        from fourierswarm.evaluation.images import describe, number_to_score

        score = partial(
            fs.evaluate_images, fid=fid, inception_weights=inception_weights, device=device
        )
        score = partial(score, encoder=encoder) if encoder else score
        scores = _pictures(real, generated, nearest, number_to_score(n, fid), size, seed, score)
        say(to_json(scores) if json else describe(scores))


def _tables(
    real: Path,
    generated: Path,
    held_out: Path | None,
    ignore: list[str] | None,
    n: int,
    seed: int,
    reading: Reading,
) -> tuple["pd.DataFrame", "pd.DataFrame", "pd.DataFrame | None"]:
    training = reading.table(real, ignore)
    if generated.suffix == ".safetensors":
        made = _generator(generated, "TableGenerator").sample(min(n, len(training)), seed)
    else:  # what `sample` wrote is plain, whatever the dialect of the real file
        made = Reading(na=reading.na, text=reading.text).table(generated, ignore)
    return training, made, None if held_out is None else reading.table(held_out, ignore)


def _show(result: "fs.TableEvaluation", report: Path | None, json: bool) -> None:
    from fourierswarm.evaluation.tables import summary

    if report is not None:
        write_report(report, result.to_html())
    say(to_json(result) if json else summary.describe(result, notes=False))


def _pictures(
    real: Path,
    generated: Path,
    nearest: Path | None,
    n: int,
    size: int | None,
    seed: int,
    score: Callable[..., "fs.ImageEvaluation"],
) -> "fs.ImageEvaluation":
    from fourierswarm.io.pictures.pixels import as_images
    from fourierswarm.render import pictures

    if nearest is not None and nearest.suffix.lower() not in pictures.GRID_FORMATS:
        raise ValueError(f"cannot write {nearest}: use .png or .jpg")
    if generated.suffix == ".safetensors":
        model = _generator(generated, "ImageGenerator")
        size = size or model.size
        samples = as_images(model.sample(n, random_state=seed), size)
    else:
        samples = fs.read_images(generated, size=size)
    originals = fs.read_images(real, size=size)
    with progress_bar("encoding") as update:
        result = score(
            originals,
            samples,
            n=n,
            size=size,
            callback=lambda done, total: update(done / total, f"{done:,} of {total:,} pictures"),
            random_state=seed,
        )
    if nearest is not None:
        sheet = pictures.beside_nearest(samples, originals, result.nearest, result.distances)
        pictures.write_picture(sheet, nearest)
        mark_sample(nearest)
        note(f"{nearest} has samples above their nearest real pictures; the closest are on top")
    return result


def _generator(path: Path, kind: str) -> Any:
    model = load_generator(path)
    if type(model).__name__ != kind:
        raise ValueError(f"{path} holds a {type(model).__name__}, and this data needs a {kind}")
    return model
