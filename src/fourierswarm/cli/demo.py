"""``fourierswarm demo``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fourierswarm as fs
from fourierswarm.cli.console import Seed, say
from fourierswarm.cli.train import fit_with_progress
from fourierswarm.render.text import printable


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder for the pictures.")] = Path(
        "fourierswarm-demo"
    ),
    max_minutes: Annotated[float, Option(help="How long the generator trains.")] = 1.25,
    seed: Seed = 0,
) -> None:
    """Compare, monitor, predict and generate, on scikit-learn's own data."""
    say("1. Do benign and malignant tumours differ? (Wisconsin breast cancer data)\n")
    _compare_cohorts(seed)
    say("\n2. Would a fault be noticed? (In the fourth batch, 'worst area' has another unit)\n")
    _watch_batches(seed)
    say("\n3. Can a tumour's kind be predicted, with nothing to tune?\n")
    _predict_kind(seed)
    say("\n4. Can a generator learn handwritten digits? (1,797 pictures of 8 × 8)\n")
    try:
        # A short code gives up some variety for cleaner strokes.
        model = fs.ImageGenerator(max_minutes, latent_size=12, random_state=seed)
    except ImportError as error:
        say(f"Skipped. {error}")
    else:
        _draw_digits(model, output)


def _compare_cohorts(seed: int) -> None:
    from sklearn.datasets import load_breast_cancer

    from fourierswarm.twosample.summary import describe

    tumours, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
    tumours = tumours.assign(benign=is_benign).sample(frac=1, random_state=seed)
    malignant, benign = (rows.drop(columns="benign") for _, rows in tumours.groupby("benign"))
    say(describe(fs.compare(benign, malignant, random_state=seed), ("Benign", "malignant tumours")))
    say("\nAs a control, two random halves of the benign tumours:\n")
    control = fs.compare(benign[::2], benign[1::2], random_state=seed)
    say(describe(control, ("one half", "the other")))


def _watch_batches(seed: int) -> None:
    from sklearn.datasets import load_breast_cancer

    tumours = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=seed)
    monitor = fs.Monitor(random_state=seed).fit(tumours[160:], target="target")
    for number, start in enumerate(range(0, 160, 40), 1):
        batch = tumours[start : start + 40].copy()
        batch["worst area"] /= 100 if number == 4 else 1
        say(str(monitor.update(batch)))


def _predict_kind(seed: int) -> None:
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    tumours, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
    x, unseen, y, truth = train_test_split(tumours, is_benign, random_state=seed)
    model = fs.ParticleClassifier(random_state=seed).fit(x, y)
    say(f"{model.score(unseen, truth):.0%} of {len(unseen)} unseen tumours are classed rightly.")
    leading = model.feature_names_in_[model.feature_importances_.argsort()[::-1][:3]]
    say(f"The columns that matter most: {', '.join(leading)}.")


def _draw_digits(model: "fs.ImageGenerator", folder: Path) -> None:
    from sklearn.datasets import load_digits

    from fourierswarm.io.pictures.pixels import stretch
    from fourierswarm.render.pictures import grid, write_picture

    folder.mkdir(parents=True, exist_ok=True)
    digits = stretch(load_digits().images, black=0, white=16)
    previews = fit_with_progress(model, digits, folder / "digits.safetensors")
    write_picture(grid(model.sample(100)), folder / "generated.png")
    write_picture(grid(digits[:100]), folder / "real.png")
    say(f"Generated digits:      {printable((folder / 'generated.png').resolve())}")
    say(f"Real ones, to compare: {printable((folder / 'real.png').resolve())}")
    say(f"Training, step by step: {printable(previews.resolve())}")
