"""The paper's Figure 1 and Table 1: four generators, on MNIST and on CIFAR-10.

python -m experiments.gans DATA CIFAR [--full] [--seeds 3] [--write]

DATA holds mnist.npz. Runs are checkpoints in --out, so a second call goes on where one stopped.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

import fourierswarm as fs
from benchmarks.harness import DOCS, hardware, publish, table
from benchmarks.pictures import DigitClassifier, load_cifar10, load_mnist
from fourierswarm.evaluation import encoders, scores
from fourierswarm.render.pictures import grid

METHODS = {
    "learned": {"kernel": "learned"},
    "mixture": {"kernel": "mixture"},
    "Gaussian": {"kernel": "gaussian"},
    "GMMN": {"kernel": "mixture", "encoder": "none"},
}
# What it takes for the paper's preset to get anywhere in minutes on a CPU.
CPU_SIZE = {"width": 16, "learning_rate": 1e-3, "encoder_steps": 1}
FULL_SIZE = {"n_steps": 25_000, "device": "cuda"}
RESAMPLINGS = 20


def trained(images, settings, path):
    """Train, or finish what an earlier call began."""
    model = fs.ImageGenerator(preset="paper", **settings)
    return model.fit(images, checkpoint=path, resume=path.exists())


def spread(statistic, n):
    """A statistic of `n` samples, with its standard deviation over bootstrap resamplings."""
    draws = np.random.default_rng(0).integers(n, size=(RESAMPLINGS, n))
    return statistic(np.arange(n)), np.std([statistic(rows) for rows in draws], ddof=1)


def score_cells(sets, see, reference):
    """Each score's mean over the `sets` of pictures, ± its spread over them or resamplings."""
    seen = [see(pictures) for pictures in sets]
    statistics = [
        lambda features, _, rows: scores.frechet(features[rows], reference),
        lambda features, _, rows: scores.kid(features[rows], reference),
        lambda _, logits, rows: scores.inception_score(logits[rows]),
    ]
    cells = []
    for statistic in statistics[: 2 if seen[0][1] is None else 3]:
        if len(seen) > 1:
            values = [statistic(*each, slice(None)) for each in seen]
            mean, deviation = np.mean(values), np.std(values, ddof=1)
        else:
            mean, deviation = spread(lambda rows, s=statistic: s(*seen[0], rows), len(sets[0]))
        cells.append(f"{mean:.4g} ± {deviation:.2g}")
    return cells


def score_table(images, models, judge, n):
    chosen, others = np.random.default_rng(0).choice(len(images), (2, n), replace=False)

    def see(pictures):
        return encoders.joined(map(judge.encode, np.array_split(pictures, n // 50 + 1)))

    reference, logits = see(images[chosen])
    rows = []
    for method, runs in models.items():
        steps = round(np.mean([model.progress_.step for model in runs]))
        sets = [model.sample(n, random_state=0) for model in runs]
        rows.append([method, f"{steps:,}", *score_cells(sets, see, reference)])
    rows.append(["real pictures", "", *score_cells([images[others]], see, reference)])
    header = ["method", "generator steps", "Fréchet ↓", "KID ↓", "class score ↑"]
    return f"n = {n:,}, in {judge.name}:\n\n" + table(header[: 4 if logits is None else 5], rows)


def digit_judge(mnist, cache):
    classifier = DigitClassifier(mnist["x_train"], mnist["y_train"], cache)

    def see(images):
        features = classifier.features(images)
        return features, classifier.logits(features)

    return encoders.Encoder("an independent digit classifier", see)


def figure_1(models):
    figure = Figure(figsize=(11, 3 * len(models)), layout="constrained")
    panels = figure.subplots(len(models), len(METHODS), squeeze=False)
    for (name, methods), row in zip(models.items(), panels, strict=True):
        for (method, runs), axes in zip(methods.items(), row, strict=True):
            axes.imshow(grid(runs[0].sample(36, random_state=0)))
            axes.set_title(f"{name}: {method}")
            axes.axis("off")
    return figure


def train_all(sets, size, n_seeds, out):
    out.mkdir(parents=True, exist_ok=True)
    return {
        name: {
            method: [
                trained(
                    images,
                    settings | size | {"random_state": seed},
                    out / f"{name}-{method}-{seed}.safetensors",
                )
                for seed in range(n_seeds)
            ]
            for method, settings in METHODS.items()
        }
        for name, images in sets.items()
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("cifar", type=Path)
    parser.add_argument("--full", action="store_true", help="the paper's full size, on a GPU")
    parser.add_argument("--minutes", type=float, default=10, help="the budget of a CPU run")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--inception-weights", type=Path, help="score CIFAR-10 by the true FID and IS"
    )
    parser.add_argument("--out", type=Path, default=Path("results/gans"))
    parser.add_argument("--write", action="store_true", help="update docs/paper.md")
    options = parser.parse_args()
    size = FULL_SIZE if options.full else CPU_SIZE | {"max_minutes": options.minutes}
    device, out = size.get("device", "cpu"), options.out / ("full" if options.full else "cpu")

    mnist = load_mnist(options.data)
    sets = {"MNIST": mnist["x_train"], "CIFAR-10": load_cifar10(options.cifar)}
    models = train_all(sets, size, options.seeds, out)
    figure_1(models).savefig((DOCS / "figures" if options.write else out) / "figure-1.jpg", dpi=100)

    if options.inception_weights:
        colour_judge = encoders.inception_2015_encoder(options.inception_weights, device)
    else:
        colour_judge = encoders.hub_encoder(encoders.DEFAULT_ENCODER, device)
    judged = {
        "MNIST": (digit_judge(mnist, options.out.parent / "digits.pt"), 2000),
        "CIFAR-10": (colour_judge, 25_000 if options.full else 500),
    }
    tables = [
        f"**{name}**, {score_table(sets[name], models[name], *judged[name])}" for name in sets
    ]
    machine = f"Machine: {hardware()}; {torch.get_num_threads()} thread(s) a run."
    publish("paper.md", "gans", "\n\n".join([*tables, machine]), options.write)


if __name__ == "__main__":
    main()
