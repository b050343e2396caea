"""``fourierswarm sample``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Seed, check_output, note, say
from fourierswarm.reports.text import printable

_MAX_GRID = 10_000


def sample(
    model: Annotated[Path, Argument(help="A model file from train.")] = Path("model.safetensors"),
    n: Annotated[int, Option("-n", min=1, help="How many pictures.")] = 100,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", help="A grid (.png, .jpg), an array (.npy, .npz) or a new folder."
        ),
    ] = Path("samples.png"),
    seed: Seed = 0,
) -> None:
    """Make pictures with a trained generator."""
    import numpy as np

    from fourierswarm.reports import pictures
    from fourierswarm.storage import replacing

    suffix = "" if output.is_dir() else output.suffix.lower()
    if suffix not in ("", ".npy", ".npz", *pictures.GRID_FORMATS):
        raise ValueError(f"cannot write {output}: use .png, .jpg, .npy, .npz, or a folder's name")
    if suffix in pictures.GRID_FORMATS and n > _MAX_GRID:
        raise ValueError(f"a grid holds at most {_MAX_GRID:,} pictures: write .npy or a folder")
    if not output.is_dir():
        check_output(output, model)
    if not suffix and output.exists() and (output.is_file() or any(output.iterdir())):
        raise ValueError(f"{output} is already in use: name a new or an empty folder")

    images = load_generator(model).sample(n, random_state=seed)
    if not suffix:
        pictures.write_folder(images, output)
    elif suffix in pictures.GRID_FORMATS:
        pictures.write_picture(pictures.grid(images), output)
    else:
        with replacing(output) as file:
            np.save(file, images) if suffix == ".npy" else np.savez_compressed(file, images=images)
    say(f"Wrote {n:,} pictures to {printable(output)}")


def load_generator(path: Path) -> "fs.ImageGenerator":
    """Open a model file that must hold a generator."""
    model = fs.load(path)
    if not hasattr(model, "sample"):
        raise ValueError(f"{path} holds a {type(model).__name__}: make a generator with train")
    if model.progress_.fraction < 1:
        note(f"{path} is {model.progress_.fraction:.0%} trained; train --resume would finish it")
    return model
