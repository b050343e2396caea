"""``fourierswarm train``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import fourierswarm as fs
from fourierswarm._progress import progress_bar
from fourierswarm.cli.console import Device, Seed, Size, note, say
from fourierswarm.cli.outputs import (
    Force,
    check_output,
    is_model,
)
from fourierswarm.cli.reading import Kind, Reading, holds_a_table, split_names, with_reading
from fourierswarm.render.text import printable

if TYPE_CHECKING:
    from fourierswarm.columns.frames import TableLike
    from fourierswarm.generators.base import BaseGenerator


@with_reading
def train(
    data: Annotated[
        Path, Argument(help="A table; or pictures: a folder, .npy, .npz, IDX or CIFAR-10 .bin.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file.")] = Path(
        "model.safetensors"
    ),
    max_minutes: Annotated[
        float | None, Option(help="The time budget; for pictures with no budget, 5.")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="A budget in steps, which repeats exactly.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the model file.")] = False,
    rule: Annotated[
        list[str] | None, Option(help="For tables: a rule such as 'start <= end'; repeatable.")
    ] = None,
    find_rules: Annotated[
        bool | None, Option("--find-rules/--no-find-rules", help="For tables: search for rules.")
    ] = None,
    protect: Annotated[
        int | None,
        Option(min=0, metavar="N", help="For tables: withhold what under N people share (5)."),
    ] = None,
    no_protect: Annotated[
        bool, Option("--no-protect", help="For tables: learn rare labels and exact numbers too.")
    ] = False,
    correction: Annotated[
        str | None, Option(help="For tables: trees, particles, reweight, shift or none.")
    ] = None,
    kernel: Annotated[
        str | None, Option(help="learned; for tables fixed; for pictures gaussian or mixture.")
    ] = None,
    size: Size = None,
    preset: Annotated[str | None, Option(help="For pictures: default or paper.")] = None,
    encoder: Annotated[
        str | None, Option(help="For pictures: pretrained, frozen, adversarial or none.")
    ] = None,
    encoder_weights: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="The pretrained encoder's weights, in place of a download."),
    ] = None,
    labels: Annotated[
        bool, Option("--labels", help="For pictures: learn the subfolders' names, or y_train.")
    ] = False,
    learning_rate: Annotated[float | None, Option(help="By default, the recipe's.")] = None,
    kind: Kind = None,
    device: Device = "cpu",
    seed: Seed = 0,
    force: Force = False,
    *,
    reading: Reading,
) -> None:
    """Train a generator of rows or of pictures.

    The model is saved every 20 seconds and on Ctrl-C. Curves, and grids of pictures, go to a
    folder beside it. Under torchrun, the processes train one model together.
    """
    generator = "TableGenerator" if holds_a_table(data, kind) else "ImageGenerator"
    check_output(output, data, is_own=is_model(generator), force=force)
    settings: dict[str, Any] = {"n_steps": steps, "kernel": kernel, "learning_rate": learning_rate}
    settings |= {"device": device, "random_state": seed}
    for_tables: dict[str, Any] = {"rules": rule or None, "find_rules": find_rules}
    if no_protect and protect:
        raise ValueError("give --protect or --no-protect, and not both")
    for_tables |= {"protect": False if no_protect else protect, "correction": correction}
    options: dict[str, object] = {"resume": resume}
    model: fs.TableGenerator | fs.ImageGenerator
    examples: TableLike
    if holds_a_table(data, kind):
        from fourierswarm.io.options import ReadOptions
        from fourierswarm.io.tables import load_table

        if size or preset or encoder:
            raise ValueError(
                f"--size, --preset and --encoder are for pictures, and {data} is a table"
            )
        if labels or encoder_weights:
            raise ValueError(
                f"--labels and --encoder-weights are for pictures, and {data} is a table"
            )
        model = fs.TableGenerator(max_minutes, **settings, **for_tables)
        examples = load_table(data, ReadOptions(**reading.keywords()))
        as_labels = [
            name for name in split_names(reading.text, examples.frame) if name in examples.frame
        ]
        examples = replace(
            examples, frame=examples.frame.astype(dict.fromkeys(as_labels, "category"))
        )
    else:
        if any(value is not None for value in for_tables.values()):
            flags = "--rule, --find-rules, --protect and --correction"
            raise ValueError(f"{flags} are for tables, and {data} holds pictures")
        settings |= {"preset": preset, "encoder": encoder, "encoder_weights": encoder_weights}
        model = fs.ImageGenerator(max_minutes, size=size, **settings)
        examples, options["labels"] = data, labels or None
    from fourierswarm.nn import parallel

    if output.exists() and not resume:
        note(f"{output} will be replaced when this run finishes; --resume would go on from it")
    previews = fit_with_progress(model, examples, output, **options)
    if parallel.is_leader():
        steps, seconds = model.progress_.step, model.progress_.seconds
        if isinstance(model, fs.ImageGenerator):
            what, count = "pictures", model.n_pictures_
        else:
            what, count = "rows", len(examples.frame)
        say(f"Trained on {count:,} {what}: {steps:,} steps in {seconds:.0f} s.")
        if labels and isinstance(model, fs.ImageGenerator):
            from fourierswarm._notes import listed

            say(f"Labels: {printable(listed(model.labels_, most=20))}")
        drawn = "Curves" if what == "rows" else "Sample grids and curves"
        say(f"Model: {printable(output)}")
        if previews.is_dir():
            say(f"{drawn}: {printable(previews)}")


def fit_with_progress(
    model: "fs.TableGenerator | fs.ImageGenerator",
    examples: "TableLike",
    output: Path,
    **options: Any,
) -> Path:
    """Train with a progress bar, and return the folder that got the grids and curves."""
    from fourierswarm.generators.checkpoint import latest_path
    from fourierswarm.generators.previews import Previews
    from fourierswarm.nn import parallel

    previews = Previews(output.with_name(f"{output.stem}-progress"))
    if previews.folder.is_file():
        raise ValueError(f"{previews.folder} is in the way of the folder for grids and curves")
    parallel.join(model.device)
    with progress_bar("training", shown=parallel.is_leader()) as update:

        def report(model: "BaseGenerator") -> None:
            update(model.progress_.fraction, f"step {model.progress_.step:,}")
            previews(model)

        try:
            model.fit(examples, checkpoint=output, callback=report, **options)
        except KeyboardInterrupt:
            if latest_path(output).exists() and hasattr(model, "progress_"):
                note(f"interrupted; --resume goes on from {latest_path(output)}")
            raise
    return previews.folder
