"""``fourierswarm evaluate``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Device, Json, Seed, check_output, note, progress_bar, say
from fourierswarm.cli.sample import load_generator
from fourierswarm.reports.text import describe_evaluation, to_json


def evaluate(
    real: Annotated[Path, Argument(help="The training pictures.")],
    generated: Annotated[Path, Argument(help="Generated pictures, or a .safetensors model.")],
    n: Annotated[int, Option("-n", help="The most pictures to score.")] = 1000,
    encoder: Annotated[
        str | None,
        Option(help="A Hugging Face vision model, or its folder; by default DINOv2-small."),
    ] = None,
    inception_weights: Annotated[
        Path | None, Option(help="torch-fidelity's weights, for the true FID and Inception Score.")
    ] = None,
    nearest: Annotated[
        Path | None, Option(help="Draw samples above their nearest real pictures, in this .png.")
    ] = None,
    json: Json = False,
    device: Device = "cpu",
    seed: Seed = 0,
) -> None:
    """Score generated pictures against real ones, and look for copies."""
    from fourierswarm.evaluation.judges import DEFAULT_ENCODER
    from fourierswarm.reports import pictures

    if nearest is not None:
        if nearest.suffix.lower() not in pictures.GRID_FORMATS:
            raise ValueError(f"cannot write {nearest}: use .png or .jpg")
        check_output(nearest, real, generated)
    originals = fs.read_images(real)
    if generated.suffix == ".safetensors":
        samples = load_generator(generated).sample(n, random_state=seed)
    else:
        samples = fs.read_images(generated)
    with progress_bar("encoding") as update:
        result = fs.evaluate_images(
            originals,
            samples,
            n=n,
            encoder=encoder or DEFAULT_ENCODER,
            inception_weights=inception_weights,
            device=device,
            callback=lambda done, total: update(done / total, f"{done:,} of {total:,} pictures"),
            random_state=seed,
        )
    if nearest is not None:
        sheet = pictures.beside_nearest(samples, originals, result.nearest, result.distances)
        pictures.write_picture(sheet, nearest)
        note(f"{nearest} has samples above their nearest real pictures; the closest are on top")
    say(to_json(result) if json else describe_evaluation(result))
