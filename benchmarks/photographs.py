"""How good generated photographs are, and what learning the kernel is worth there.

python -m benchmarks.photographs {cifar10,kernels,few} CIFAR [--write]

Models and scores are kept in results/, so a second call only fills the gaps.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
import torch
from PIL import Image

import fourierswarm as fs
from benchmarks.dcgan import dcgan_samples
from benchmarks.harness import DOCS, RESULTS, hardware, part_options, publish, remembered, table
from benchmarks.pictures import load_cifar10, trained
from fourierswarm.core import bases
from fourierswarm.evaluation import encoders, scores
from fourierswarm.generators.images.features import FeatureBank
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.photographs import PhotographTrainer
from fourierswarm.generators.images.pretrained import load_network
from fourierswarm.generators.images.recipe import recipe_for
from fourierswarm.render.pictures import grid, write_picture

N_SCORED = 1000
TEST, TUNING = slice(0, N_SCORED), slice(N_SCORED, 2 * N_SCORED)  # parts of the test set
N_SEEDS = 3
TUNING_SEED = 99
TUNING_SECONDS = 45
KERNEL_SECONDS = 240
BANK_ENTRIES = 4096
FEW_PICTURES = 500
FEW_MINUTES = 2

DCGAN_TRIALS = [
    {"width": 16, "rate": 1e-3},
    {"width": 32, "rate": 2e-3},
    {"width": 32, "rate": 2e-3, "hinge": True},
]
# Each arm's candidates. The best one on the tuning seed and pictures is then run on the others.
KERNELS = {
    "learned particles": [{}],
    "fixed particles": [{"n_steps": 0}],
    "fresh particles": [{"renewal": 1}],
    "exact Gaussian": [{"kernel": "gaussian", "bandwidth": sigma} for sigma in (2.0, 4.0)],
    "exact mixture": [{"kernel": "mixture"}],
}


@cache
def _judge():
    return encoders.hub_encoder(encoders.DEFAULT_ENCODER)


def _features(images):
    return np.concatenate([_judge().encode(part)[0] for part in np.array_split(images, 20)])


@cache
def _reference(folder, start):
    return _features(load_cifar10(folder, "test_batch")[start : start + N_SCORED])


def distance(samples, folder, part=TEST):
    """The Fréchet distance in DINOv2's features, from a `part` of CIFAR-10's test set."""
    return scores.frechet(_features(samples), _reference(folder, part.start))


def single_threads():
    """A pool of two processes, each with one thread."""
    return ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,))


def _name(*parts, **settings):
    return "photographs/" + "-".join([*map(str, parts), *(f"{k}={v}" for k, v in settings.items())])


def scored(samples, steps, images, folder):
    """The cells of a row: the distance, the nearest training picture, the copies, the steps."""
    near = fs.evaluate_images(images, samples, encoder=_mean_colour, random_state=0).generated
    return [
        f"{distance(samples, folder):.0f}",
        f"{near.nearest_distance:.3f}",
        f"{near.copies:.1%}",
        f"{steps:,}" if steps else "",
    ]


def _mean_colour(images):
    """A free stand-in for the encoder, where only the scores in pixels are read."""
    return images.mean(axis=(1, 2))


HEADER = ["pictures", "Fréchet ↓", "nearest training picture", "copies", "steps"]


def dcgan_trial(folder, settings):
    def work():
        images = load_cifar10(folder)
        samples, _ = dcgan_samples(images, TUNING_SECONDS, time.process_time, **settings)
        return distance(samples, folder, TUNING)

    return remembered(_name("dcgan-trial", **settings), work)


def side_by_side(grids, gap=16):
    sheet = Image.new("RGB", (sum(g.width + gap for g in grids) - gap, grids[0].height), "white")
    for index, each in enumerate(grids):
        sheet.paste(each, (index * (each.width + gap), 0))
    return sheet


def cifar10(folder, figures):
    images, rows = load_cifar10(folder), []
    for minutes in (10, 5):
        model = trained(f"cifar10-{minutes}", images, max_minutes=minutes)
        samples = model.sample(N_SCORED)
        cells = scored(samples, model.progress_.step, images, folder)
        rows.append([f"fourierswarm, {minutes} minutes", *cells])
        if minutes == 10:
            pair = [grid(samples[:48], 8), grid(images[:48], 8)]
            write_picture(side_by_side(pair), figures / "cifar10.png")

    with single_threads() as pool:
        trials = list(pool.map(partial(dcgan_trial, folder), DCGAN_TRIALS))
    best = DCGAN_TRIALS[np.argmin(trials)]

    def peer():
        samples, steps = dcgan_samples(images, 5 * 60, time.monotonic, **best)
        write_picture(grid(samples[:48], 12), RESULTS / "dcgan.png")
        return scored(samples, steps, images, folder)

    rows.append(["DCGAN, 5 minutes", *remembered(_name("dcgan", **best), peer)])
    others = load_cifar10(folder, "test_batch")[TUNING]
    rows.append(["other test pictures", *scored(others, 0, images, folder)])
    return f"{table(HEADER, rows)}\n\nThe DCGAN's trials: {_listed(DCGAN_TRIALS, trials)}."


def few_run(folder, encoder):
    images = load_cifar10(folder)[:FEW_PICTURES]
    model = trained(f"few-{encoder}", images, encoder=encoder, max_minutes=FEW_MINUTES)
    samples = model.sample(N_SCORED)
    cells = scored(samples, model.progress_.step, images, folder)
    return [f"`{encoder}`", *cells], grid(samples[:24], 8)


def few(folder, figures):
    with single_threads() as pool:
        runs = pool.map(partial(few_run, folder), ["pretrained", "frozen"])
        rows, grids = zip(*runs, strict=True)
    write_picture(side_by_side(grids), figures / "few.png")
    return table(["encoder", *HEADER[1:]], rows)


class FreshParticles(fs.nn.MMDLoss):
    """Draws every particle anew at each step, and spends no time on their gradient."""

    def _move(self, generated, real, features=None):
        self.clock[1] += 1
        rng = np.random.default_rng(self.clock.tolist())
        measure = bases.BaseMeasure(self.base, *self.bandwidths.tolist())
        self.frequencies.copy_(torch.as_tensor(measure.start(*self.frequencies.shape, rng)))


@cache
def _bank(folder):
    planes = np.moveaxis(load_cifar10(folder), -1, 1)
    pictures = Pictures(torch.tensor(planes), np.zeros(len(planes), int))
    bank = FeatureBank(pictures, load_network(None), seed=0)
    bank.fill(BANK_ENTRIES)
    bank.capacity = bank.size
    return bank, recipe_for(planes, {})


def _change_particles(loss, n_steps=1, renewal=None):
    loss.n_steps = n_steps
    if renewal == 1:
        loss.__class__ = FreshParticles


def kernel_run(folder, job):
    """Train the refiner for a fixed processor time, so that only the kernel differs."""
    seed, settings = job

    def work():
        bank, recipe = _bank(folder)
        changes = settings if "kernel" in settings else {}
        game = PhotographTrainer((3, 32, 32), replace(recipe, **changes), 1, seed)
        for depth in [] if changes else game.depths:
            _change_particles(depth.mmd2, **settings)
        rng = np.random.default_rng(seed)
        game.step(bank, 0.0, rng)  # fits the mixture, off the clock
        began = time.process_time()  # processor time, which other programs cannot eat into
        while (spent := time.process_time() - began) < KERNEL_SECONDS:
            game.step(bank, spent / KERNEL_SECONDS, rng)
        samples = torch.cat([game.sample(N_SCORED // 4, rng) for _ in range(4)])
        samples = samples.permute(0, 2, 3, 1).numpy()
        write_picture(grid(samples[:48], 12), RESULTS / f"{name}.png")
        part = TUNING if seed == TUNING_SEED else TEST
        return distance(samples, folder, part), int(game.n_updates)

    name = _name("kernel", seed, **settings)
    (RESULTS / name).parent.mkdir(parents=True, exist_ok=True)
    return remembered(name, work)


def kernels(folder, figures):
    run = partial(kernel_run, folder)
    trials = [(TUNING_SEED, each) for arm in KERNELS.values() if len(arm) > 1 for each in arm]
    with single_threads() as pool:
        tried = [distance for distance, _ in pool.map(run, trials)]
        chosen = {
            name: min(arm, key=lambda each: run((TUNING_SEED, each))) if len(arm) > 1 else arm[0]
            for name, arm in KERNELS.items()
        }
        list(pool.map(run, [(seed, each) for seed in range(N_SEEDS) for each in chosen.values()]))
    rows, means = [], []
    for name, settings in chosen.items():
        distances, steps = zip(*(run((seed, settings)) for seed in range(N_SEEDS)), strict=True)
        means.append(np.mean(distances))
        label = f"{name}, σ = {settings['bandwidth']}" if "bandwidth" in settings else name
        each = ", ".join(f"{value:.0f}" for value in distances)
        rows.append([label, f"{means[-1]:.0f}", each, f"{np.mean(steps):.0f}"])
    return (
        f"{table(['kernel', 'Fréchet ↓', 'by seed', 'steps'], rows)}\n\n"
        f"The learned particles' distance is {means[0] / min(means[1:]):.2f} of the best rival's.\n"
        f"On the tuning seed, {_listed([each for _, each in trials], tried)}."
    )


def _listed(trials, distances):
    spelled = (", ".join(f"{k}={v}" for k, v in each.items()) or "the default" for each in trials)
    return "; ".join(f"{text} gave {d:.0f}" for text, d in zip(spelled, distances, strict=True))


def main():
    parts = {"cifar10": cifar10, "kernels": kernels, "few": few}
    options = part_options(__doc__, parts)
    RESULTS.mkdir(exist_ok=True)
    text = parts[options.part](options.data, DOCS / "figures" if options.write else RESULTS)
    page = "paper.md" if options.part == "kernels" else "benchmarks/pictures.md"
    publish(page, f"photographs-{options.part}", f"{text}\n\nMachine: {hardware()}.", options.write)


if __name__ == "__main__":
    main()
