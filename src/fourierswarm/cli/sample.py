"""``fourierswarm sample``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm.cli.console import Seed, note, say, say_table
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_sample,
    mark_sample,
)
from fourierswarm.render.text import printable


def sample(
    model: Annotated[Path, Argument(help="A model file from train.")] = Path("model.safetensors"),
    n: Annotated[int, Option("-n", min=1, help="How many rows or pictures.")] = 100,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="For rows: .csv, .tsv, .parquet or .jsonl; by default CSV is printed. For "
            "pictures: a grid (.png, .jpg), .npy, .npz or a new folder; by default samples.png.",
        ),
    ] = None,
    given: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE",
            help="A value, or a range LOW..HIGH, for every row. Repeat it to allow several.",
        ),
    ] = None,
    label: Annotated[
        str | None, Option(help="For pictures trained with --labels: the one to draw.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Make rows or pictures with a trained generator."""
    generator = load_generator(model)
    if output is None and isinstance(generator, fs.ImageGenerator):
        output = Path("samples.png")
    if output is not None and not output.is_dir():
        check_output(output, model, is_own=is_sample, force=force)
    if isinstance(generator, fs.TableGenerator):
        if label is not None:
            raise ValueError(f"--label is for pictures, and {model} makes rows: use --given")
        _rows(generator, n, output, given or [], seed)
    elif given:
        raise ValueError(f"--given is for tables, and {model} makes pictures")
    else:
        assert output is not None
        _pictures(generator, n, output, label, seed)
    if output is not None and output.is_file():
        mark_sample(output)


def _rows(
    generator: "fs.TableGenerator", n: int, output: Path | None, given: list[str], seed: int
) -> None:
    from fourierswarm.io.writing import format_of, write_table

    is_text = output is None or "sv" in format_of(output)
    rows = generator.sample(n, seed, given=_parse_given(given))
    rows = generator.as_written(rows) if is_text else rows
    if output is None:
        say_table(rows)
    else:
        write_table(rows, output)
        say(f"Wrote {n:,} rows to {printable(output)}")


def _parse_given(pairs: list[str]) -> dict[str, object]:
    """A column that is named more than once may hold any of its values. An empty one is a gap."""
    values: dict[str, list[str | None]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"--given takes COLUMN=VALUE, not {pair!r}")
        values.setdefault(name, []).append(value or None)
    return {name: own if len(own) > 1 else own[0] for name, own in values.items()}


def _pictures(
    generator: "fs.ImageGenerator", n: int, output: Path, label: str | None, seed: int
) -> None:
    import numpy as np

    from fourierswarm._files import replacing
    from fourierswarm.render import pictures

    suffix = "" if output.is_dir() else output.suffix.lower()
    if suffix not in ("", ".npy", ".npz", *pictures.GRID_FORMATS):
        raise ValueError(f"cannot write {output}: use .png, .jpg, .npy, .npz, or a folder's name")
    max_grid = 10_000  # pictures; a larger sheet is more than viewers open
    if suffix in pictures.GRID_FORMATS and n > max_grid:
        raise ValueError(f"a grid holds at most {max_grid:,} pictures: write .npy or a folder")
    if not suffix and output.exists() and (output.is_file() or any(output.iterdir())):
        raise ValueError(f"{output} is already in use: name a new or an empty folder")

    images = generator.sample(n, random_state=seed, label=label)
    if not suffix:
        pictures.write_folder(images, output)
    elif suffix in pictures.GRID_FORMATS:
        pictures.write_picture(pictures.grid(images), output)
    else:
        with replacing(output) as file:
            np.save(file, images) if suffix == ".npy" else np.savez_compressed(file, images=images)
    say(f"Wrote {n:,} pictures to {printable(output)}")


def load_generator(path: Path) -> "fs.TableGenerator | fs.ImageGenerator":
    """Open a model file that must hold a generator."""
    model = fs.load(path)
    if not hasattr(model, "sample"):
        raise ValueError(f"{path} holds a {type(model).__name__}: make a generator with train")
    if model.progress_.fraction < 1:
        note(f"{path} is {model.progress_.fraction:.0%} trained; train --resume would finish it")
    return model
