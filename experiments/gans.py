"""The paper's Figure 1 and Table 1: four generators on CIFAR-10, with equal tuning and time.

python -m experiments.gans CIFAR [--full] [--write]

Scores are kept in results/, so a second call only fills the gaps.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image

import fourierswarm as fs
from benchmarks.harness import DOCS, RESULTS, hardware, publish, remembered, table
from benchmarks.photographs import dino_distance, inception_scores
from benchmarks.pictures import load_cifar10
from fourierswarm.render.pictures import grid, write_picture

# Each method's bandwidths lie around the distances in its space: small between the codes of an
# encoder with clipped weights, and large between pixels. A mixture's is that of its widest kernel.
METHODS = {
    "learned": ({"kernel": "learned"}, (0.04, 0.2, 1.0)),
    "mixture": ({"kernel": "mixture"}, (0.16, 0.8, 4.0)),
    "Gaussian": ({"kernel": "gaussian"}, (0.04, 0.2, 1.0)),
    "GMMN": ({"kernel": "mixture", "encoder": "none"}, (16.0, 40.0, 100.0)),
}
PUBLISHED_FID = {"learned": "65.1", "mixture": "67.1", "Gaussian": "67.2", "GMMN": ""}
N_SEEDS = 3
# What it takes for the paper's preset to get anywhere in minutes on a CPU.
CPU = {
    "size": {"width": 16, "encoder_steps": 1},
    "rates": (5e-4, 2e-3),
    "trial": {"max_minutes": 0.5},
    "run": {"max_minutes": 2},
    "n_scored": 500,
}
FULL = {
    "size": {"device": "cuda"},
    "rates": (5e-5, 2e-4),
    "trial": {"n_steps": 2500},
    "run": {"n_steps": 25_000},
    "n_scored": 2000,
}


def candidates(method, scale):
    """The settings that are tried for a method: as many for each."""
    kernel, bandwidths = METHODS[method]
    return [
        {"preset": "paper", **kernel, **scale["size"], "bandwidth": width, "learning_rate": rate}
        for width, rate in product(bandwidths, scale["rates"])
    ]


def tuned(method, scale, images, distance):
    """The candidate with the least `distance` after a short trial, on a seed of its own."""
    tried = candidates(method, scale)
    models = (fs.ImageGenerator(random_state=N_SEEDS, **each, **scale["trial"]) for each in tried)
    distances = [distance(model.fit(images).sample(scale["n_scored"] // 2)) for model in models]
    return {"settings": tried[np.argmin(distances)], "distances": distances}


def scored_run(settings, scale, images, folder, picture):
    """The extrapolated FID, the Inception Score and the steps of one run."""
    model = fs.ImageGenerator(**settings, **scale["run"]).fit(images)
    samples = model.sample(scale["n_scored"])
    write_picture(grid(samples[:36]), picture)
    return [*inception_scores(samples, folder)[1:], model.progress_.step]


def table_row(method, settings, runs):
    fid, score, steps = np.transpose(runs)
    return [
        method,
        f"{settings['bandwidth']:g}, {settings['learning_rate']:g}",
        f"{steps.mean():,.0f}",
        f"{fid.mean():.0f} ± {fid.std(ddof=1):.0f}",
        f"{score.mean():.2f} ± {score.std(ddof=1):.2f}",
        PUBLISHED_FID[method],
    ]


def figure_1(out):
    figure = Figure(figsize=(11, 3), layout="constrained")
    for method, axes in zip(METHODS, figure.subplots(1, len(METHODS)), strict=True):
        axes.imshow(Image.open(out / f"{method}-0.png"))
        axes.set_title(method)
        axes.axis("off")
    return figure


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cifar", type=Path)
    parser.add_argument("--full", action="store_true", help="the paper's full size, on a GPU")
    parser.add_argument("--write", action="store_true", help="update docs/paper.md")
    options = parser.parse_args()
    name, scale = ("gans-full", FULL) if options.full else ("gans", CPU)
    out, images, rows = RESULTS / name, load_cifar10(options.cifar), []
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    distance = partial(dino_distance, folder=options.cifar)
    for method in METHODS:
        tuning = partial(tuned, method, scale, images, distance)
        settings, runs = remembered(f"{name}/{method}", tuning)["settings"], []
        for seed in range(N_SEEDS):
            seeded, picture = settings | {"random_state": seed}, out / f"{method}-{seed}.png"
            run = partial(scored_run, seeded, scale, images, options.cifar, picture)
            runs.append(remembered(f"{name}/{method}-{seed}", run))
        rows.append(table_row(method, settings, runs))

    figure_1(out).savefig((DOCS / "figures" if options.write else out) / "figure-1.jpg", dpi=100)
    header = ["method", "bandwidth, rate", "steps", "FID ↓", "Inception Score ↑", "published FID"]
    publish("paper.md", "gans", f"{table(header, rows)}\n\nMachine: {hardware()}.", options.write)


if __name__ == "__main__":
    main()
