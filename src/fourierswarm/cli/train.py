"""``fourierswarm train``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Device, Seed, check_output, note, progress_bar, say
from fourierswarm.reports.text import printable

if TYPE_CHECKING:
    import numpy as np


def train(
    data: Annotated[Path, Argument(help="A folder of pictures, .npy, .npz, IDX or CIFAR-10 .bin.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file.")] = Path(
        "model.safetensors"
    ),
    max_minutes: Annotated[float | None, Option(help="The time budget; with no budget, 5.")] = None,
    steps: Annotated[
        int | None, Option(min=1, help="A budget in steps, which repeats exactly.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the model file.")] = False,
    preset: Annotated[str | None, Option(help="default or paper.")] = None,
    kernel: Annotated[str | None, Option(help="learned, gaussian or mixture.")] = None,
    encoder: Annotated[str | None, Option(help="frozen, adversarial or none.")] = None,
    learning_rate: Annotated[float | None, Option(help="By default, the preset's.")] = None,
    device: Device = "cpu",
    seed: Seed = 0,
) -> None:
    """Train a generator of pictures.

    The model is saved every 20 seconds and on Ctrl-C. Sample grids and curves go to a folder
    beside it.
    """
    check_output(output, data)
    model = fs.ImageGenerator(
        max_minutes,
        n_steps=steps,
        preset=preset,
        kernel=kernel,
        encoder=encoder,
        learning_rate=learning_rate,
        device=device,
        random_state=seed,
    )
    images = fs.read_images(data)
    if output.exists() and not resume:
        note(f"{output} will be replaced; --resume would go on from it")
    previews = fit_with_progress(model, images, output, resume)
    progress = model.progress_
    say(
        f"Trained on {len(images):,} pictures: {progress.step:,} steps in {progress.seconds:.0f} s."
    )
    say(f"Model: {printable(output)}\nSample grids and curves: {printable(previews)}")


def fit_with_progress(
    model: "fs.ImageGenerator", images: "np.ndarray", output: Path, resume: bool = False
) -> Path:
    """Train with a progress bar, and return the folder that got the grids and curves."""
    from fourierswarm.reports.training import TrainingPictures

    previews = TrainingPictures(output.with_name(f"{output.stem}-progress"))
    if previews.folder.is_file():
        raise ValueError(f"{previews.folder} is in the way of the folder for grids and curves")
    with progress_bar("training") as update:

        def report(model: "fs.ImageGenerator") -> None:
            update(model.progress_.fraction, f"step {model.progress_.step:,}")
            previews(model)

        try:
            model.fit(images, checkpoint=output, resume=resume, callback=report)
        except KeyboardInterrupt:
            if output.exists() and hasattr(model, "progress_"):
                note(f"interrupted; --resume goes on from {output}")
            raise
    return previews.folder
