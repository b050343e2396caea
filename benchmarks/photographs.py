"""How good generated photographs are, and what learning the kernel is worth there.

python -m benchmarks.photographs {cifar10,hour,kernels,dcgan,discriminator,few} CIFAR [--write]

Models and scores are kept in results/, so a second call only fills the gaps. The table of cifar10
and hour also scores results/cifar10-release.safetensors, if an earlier release has trained it.
"""

import runpy
import time
from concurrent.futures import ProcessPoolExecutor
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
from fourierswarm.generators.images.networks import to_uint8
from fourierswarm.render.pictures import grid, write_picture

N_DINO = 1000  # the first test pictures; the defaults were chosen on the next thousand
N_FID = 2000
N_SEEDS = 3
KERNEL_MINUTES = 3
FEW_PICTURES = 500
FEW_MINUTES = 2
# The best of three trials of 45 seconds; the others were twice as wide, one with the hinge loss.
DCGAN_SETTINGS = {"width": 16, "rate": 1e-3}

MODELS = {
    "cifar10-60": "an hour",
    "cifar10-10": "ten minutes",
    "cifar10-release": "0.2.0, ten minutes",
}
KERNELS = {
    "learned particles": {},
    "fresh particles": {},
    "exact Gaussian": {"kernel": "gaussian", "bandwidth": 4.0},
}


@cache
def _judge(name):
    return encoders.inception_encoder() if name == "inception" else encoders.hub_encoder(name)


def _encoded(judge, images):
    return encoders.joined(map(_judge(judge).encode, np.array_split(images, len(images) // 50)))


@cache
def _reference(judge, folder):
    path = RESULTS / f"cifar10-test-{judge.replace('/', '-')}.npy"
    if not path.exists():
        n = N_FID if judge == "inception" else N_DINO
        np.save(path, _encoded(judge, load_cifar10(folder, "test_batch")[:n])[0])
    return np.load(path)


def dino_distance(samples, folder):
    """The Fréchet distance in DINOv2's features, from CIFAR-10's test set."""
    judge = encoders.DEFAULT_ENCODER
    return scores.frechet(_encoded(judge, samples[:N_DINO])[0], _reference(judge, folder))


def inception_scores(samples, folder):
    """The FID from as many test pictures, the same extrapolated, and the Inception Score."""
    features, logits = _encoded("inception", samples)
    reference = _reference("inception", folder)[: len(samples)]
    fid = scores.frechet(features, reference)
    extrapolated = scores.extrapolated_frechet(features, reference, fid)
    return fid, extrapolated, scores.inception_score(logits)


def copying(samples, images):
    """Cells for the distance to the nearest training picture, and for the share of copies."""
    near = fs.evaluate_images(images, samples, encoder=_mean_colour, random_state=0).generated
    return [f"{near.nearest_distance:.3f}", f"{near.copies:.1%}"]


def _mean_colour(images):
    """A free stand-in for the encoder, where only the scores in pixels are read."""
    return images.mean(axis=(1, 2))


def side_by_side(grids, gap=16):
    sheet = Image.new("RGB", (sum(g.width + gap for g in grids) - gap, grids[0].height), "white")
    for index, each in enumerate(grids):
        sheet.paste(each, (index * (each.width + gap), 0))
    return sheet


def cifar10(folder, figures, minutes=10):
    images, rows = load_cifar10(folder), []
    samples = trained(f"cifar10-{minutes}", images, max_minutes=minutes).sample(48)
    pair = side_by_side([grid(samples, 8), grid(images[:48], 8)])
    write_picture(pair, figures / ("cifar10.png" if minutes == 10 else "cifar10-hour.png"))

    def cells(path):
        samples = fs.load(path).sample(N_FID)
        fid, extrapolated, score = inception_scores(samples, folder)
        distances = [f"{fid:.1f}", f"{extrapolated:.1f}", f"{score:.2f}"]
        return [*distances, f"{dino_distance(samples, folder):.0f}", *copying(samples, images)]

    for name, label in MODELS.items():
        if (path := RESULTS / f"{name}.safetensors").exists():
            rows.append([label, *remembered(f"photographs/{name}", partial(cells, path))])
    header = ["training", f"FID at n = {N_FID:,} ↓", "FID, extrapolated ↓", "Inception Score ↑"]
    return table([*header, "DINOv2 ↓", "nearest training picture", "copies"], rows)


def dcgan(folder, figures):
    """The example's generator, after five minutes with `ImageMMDLoss`."""
    torch.manual_seed(0)
    example = runpy.run_path(str(DOCS.parent / "examples" / "dcgan.py"))
    generator = example["train"](load_cifar10(folder)).eval()
    with torch.no_grad():
        pixels = generator(torch.randn(N_DINO, generator[0].in_features))
    return _dcgan_result(to_uint8(pixels).permute(0, 2, 3, 1).numpy(), folder, "dcgan")


def discriminator(folder, figures):
    """A DCGAN after five minutes with its discriminator."""
    samples, _ = dcgan_samples(load_cifar10(folder), 300, time.monotonic, **DCGAN_SETTINGS)
    return _dcgan_result(samples, folder, "discriminator")


def _dcgan_result(samples, folder, name):
    write_picture(grid(samples[:96], 16), RESULTS / f"{name}.png")
    distance = dino_distance(samples, folder)
    return f"The DINOv2 distance is {distance:.0f}, on {torch.get_num_threads()} thread(s)."


def few(folder, figures):
    torch.set_num_threads(1)
    images = load_cifar10(folder)[:FEW_PICTURES]
    samples = trained("few", images, max_minutes=FEW_MINUTES).sample(N_DINO)
    write_picture(grid(samples[:48], 16), figures / "few.png")
    row = [f"{dino_distance(samples, folder):.0f}", *copying(samples, images)]
    return table(["DINOv2 ↓", "nearest training picture", "copies"], [row])


class FreshParticles(fs.nn.MMDLoss):
    """Draws every particle anew at each step, and spends no time on their gradient."""

    def _move(self, generated, real, features=None):
        self.clock[1] += 1
        rng = np.random.default_rng(self.clock.tolist())
        measure = bases.BaseMeasure(self.base, *self.bandwidths.tolist())
        self.frequencies.copy_(torch.as_tensor(measure.start(*self.frequencies.shape, rng)))


def _use_fresh_particles(model):
    for term in model._trainer.loss.terms:
        term.mmd2.__class__ = FreshParticles


def kernel_run(folder, job):
    """The DINOv2 distance, the extrapolated FID and the generator's steps, for one arm and seed."""
    arm, seed = job
    name = f"photographs/kernel-{arm.split()[0]}-{seed}"

    def work():
        model = fs.ImageGenerator(KERNEL_MINUTES, random_state=seed, **KERNELS[arm])
        callback = _use_fresh_particles if arm == "fresh particles" else None
        samples = model.fit(load_cifar10(folder), callback=callback).sample(N_DINO)
        write_picture(grid(samples[:48], 12), RESULTS / f"{name}.png")
        fid = inception_scores(samples, folder)[1]
        return dino_distance(samples, folder), fid, int(model._trainer.n_updates)

    (RESULTS / name).parent.mkdir(exist_ok=True)
    return remembered(name, work)


def kernels(folder, figures):
    for judge in ("inception", encoders.DEFAULT_ENCODER):
        _reference(judge, folder)
    run = partial(kernel_run, folder)
    with ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        list(pool.map(run, [(arm, seed) for seed in range(N_SEEDS) for arm in KERNELS]))
    found = np.array([[run((arm, seed)) for seed in range(N_SEEDS)] for arm in KERNELS])

    def cell(values):
        return f"{values.mean():.0f} ({', '.join(f'{value:.0f}' for value in values)})"

    rows = [
        [arm, cell(own[:, 0]), cell(own[:, 1]), f"{own[:, 2].mean():.0f}"]
        for arm, own in zip(KERNELS, found, strict=True)
    ]
    means = found.mean(axis=1)
    dino, fid, _ = means[0] / means[1:].min(axis=0)
    return (
        f"{table(['kernel', 'DINOv2 ↓ (by seed)', 'FID ↓ (by seed)', 'steps'], rows)}\n\n"
        f"The learned particles get {dino:.2f} of the best rival's DINOv2 distance, "
        f"and {fid:.2f} of its FID."
    )


def main():
    parts = {"cifar10": cifar10, "hour": partial(cifar10, minutes=60)}
    parts |= {"kernels": kernels, "dcgan": dcgan, "discriminator": discriminator, "few": few}
    options = part_options(__doc__, parts)
    RESULTS.mkdir(exist_ok=True)
    text = parts[options.part](options.data, DOCS / "figures" if options.write else RESULTS)
    page = "paper.md" if options.part == "kernels" else "benchmarks/pictures.md"
    block = "photographs-" + options.part.replace("hour", "cifar10")
    publish(page, block, f"{text}\n\nMachine: {hardware()}.", options.write)


if __name__ == "__main__":
    main()
