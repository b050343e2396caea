"""Sample grids and curves, written while a generator trains."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fourierswarm._files import PathLike, replacing
from fourierswarm._notes import notify
from fourierswarm.generators.base import BaseGenerator
from fourierswarm.generators.images.generator import ImageGenerator
from fourierswarm.render.pictures import grid, write_picture

_TITLES = {
    "reconstruction": "Auto-encoder: mean error of a pixel",
    "codes": "Categories: log loss",
    "guess": "Numbers: negative log-likelihood",
    "content": "Pictures against their codes: cosine distance",
    "mmd2": "Generator: MMD²",
}


class Previews:
    """A callback for a generator's ``fit``: it fills `folder` with ``curves.png``, and any grids.

    It draws every `seconds`, and after the last step. The grids all come from the same noise.
    """

    def __init__(self, folder: PathLike, seconds: float = 30.0) -> None:
        self.folder, self.seconds = Path(folder), seconds
        self.drawn_at = time.monotonic()

    def __call__(self, model: BaseGenerator) -> None:
        progress = model.progress_
        if progress.fraction < 1 and time.monotonic() - self.drawn_at < self.seconds:
            return
        if not any(_TITLES.keys() & record.keys() for record in progress.history):
            return  # nothing has been trained yet
        try:
            self._draw(model)
        except (OSError, ValueError) as error:
            notify(f"training goes on without grids and curves in {self.folder}: {error}")
        self.drawn_at = time.monotonic()

    def _draw(self, model: BaseGenerator) -> None:
        progress = model.progress_
        self.folder.mkdir(parents=True, exist_ok=True)
        if isinstance(model, ImageGenerator):
            samples = grid(model.sample(64, random_state=0))
            write_picture(samples, self.folder / f"step-{progress.step:07d}.png")
        with replacing(self.folder / "curves.png") as file:
            curves(progress.history).savefig(file, format="png")


def curves(history: list[dict[str, float]]) -> Figure:
    """One panel for each loss, against the minutes of training."""
    names = [name for name in _TITLES if any(name in record for record in history)]
    figure = Figure(figsize=(5 * len(names), 3.4), layout="constrained")
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        points = np.array(
            [(record["seconds"], record[name]) for record in history if name in record]
        )
        axes.plot(points[:, 0] / 60, points[:, 1], marker="." if len(points) < 20 else None)
        axes.axhline(0, color="grey", linewidth=0.8)  # an unbiased MMD² hovers around it
        axes.set(title=_TITLES[name], xlabel="minutes")
        axes.grid(alpha=0.3)
    return figure
