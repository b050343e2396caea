"""``fourierswarm demo``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fourierswarm as fs
from fourierswarm.cli.console import Seed, say
from fourierswarm.cli.train import fit_with_progress
from fourierswarm.reports.comparison import describe
from fourierswarm.reports.text import printable


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder for the pictures.")] = Path(
        "fourierswarm-demo"
    ),
    max_minutes: Annotated[float, Option(help="How long the generator trains.")] = 1.25,
    seed: Seed = 0,
) -> None:
    """Compare two cohorts and train a generator, on data that comes with scikit-learn."""
    say("1. Do benign and malignant tumours differ? (Wisconsin breast cancer data)\n")
    _compare_cohorts(seed)
    say("\n2. Can a generator learn handwritten digits? (1,797 pictures of 8 × 8)\n")
    try:
        # A short code gives up some variety for cleaner strokes.
        model = fs.ImageGenerator(max_minutes, latent_size=12, random_state=seed)
    except ImportError as error:
        say(f"Skipped. {error}")
    else:
        _draw_digits(model, output)


def _compare_cohorts(seed: int) -> None:
    from sklearn.datasets import load_breast_cancer

    tumours, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
    tumours = tumours.assign(benign=is_benign).sample(frac=1, random_state=seed)
    malignant, benign = (rows.drop(columns="benign") for _, rows in tumours.groupby("benign"))
    say(describe(fs.compare(benign, malignant, random_state=seed), ("Benign", "malignant tumours")))
    say("\nAs a control, two random halves of the benign tumours:\n")
    control = fs.compare(benign[::2], benign[1::2], random_state=seed)
    say(describe(control, ("one half", "the other")))


def _draw_digits(model: "fs.ImageGenerator", folder: Path) -> None:
    from sklearn.datasets import load_digits

    from fourierswarm.data.pixels import stretch
    from fourierswarm.reports.pictures import grid, write_picture

    folder.mkdir(parents=True, exist_ok=True)
    digits = stretch(load_digits().images, black=0, white=16)
    previews = fit_with_progress(model, digits, folder / "digits.safetensors")
    write_picture(grid(model.sample(100)), folder / "generated.png")
    write_picture(grid(digits[:100]), folder / "real.png")
    say(f"Generated digits:      {printable((folder / 'generated.png').resolve())}")
    say(f"Real ones, to compare: {printable((folder / 'real.png').resolve())}")
    say(f"Training, step by step: {printable(previews.resolve())}")
