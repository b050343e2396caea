"""How good the image generator's digits are, and what learning its kernel is worth there.

python -m benchmarks.generators {mnist,labels,kernels} DATA [--write]
"""

import time
from dataclasses import replace

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

import fourierswarm as fs
from benchmarks.harness import DOCS, RESULTS, hardware, part_options, publish, table
from benchmarks.pictures import DigitClassifier, load_mnist, trained
from fourierswarm.evaluation import scores
from fourierswarm.generators.images.drawings import AUTOENCODER_SHARE, DrawingTrainer
from fourierswarm.generators.images.labels import Pictures
from fourierswarm.generators.images.recipe import recipe_for
from fourierswarm.io.pictures.pixels import stretch
from fourierswarm.render.pictures import grid, write_picture

AUTOENCODER_STEPS = 3000
KERNEL_SECONDS = 30


def gaussians(images, n):
    """The baseline: samples from 30 Gaussians on 50 principal components."""
    rows = images.reshape(len(images), -1).astype(np.float32)
    components = PCA(50, random_state=0).fit(rows)
    mixture = GaussianMixture(30, tol=0.02, random_state=0).fit(components.transform(rows))
    drawn = np.random.default_rng(0).permutation(mixture.sample(n)[0])
    return stretch(components.inverse_transform(drawn), 0, 255).reshape(n, *images.shape[1:])


def default_run(name, images, write, **judging):
    """Train with the defaults, or reuse the model in results/, and score it beside the baseline."""
    model = trained(name, images)
    samples = model.sample(judging["n"])
    write_picture(grid(samples[:48], 12), (DOCS / "figures" if write else RESULTS) / f"{name}.png")
    ours, theirs = (
        fs.evaluate_images(images, made, random_state=0, **judging)
        for made in (samples, gaussians(images, len(samples)))
    )
    rows = {
        "fourierswarm": ours.generated,
        "30 Gaussians": theirs.generated,
        "real pictures": ours.floor,
    }
    cells = [
        [
            name,
            f"{s.frechet:.1f}",
            f"{s.precision:.2f}",
            f"{s.recall:.2f}",
            f"{s.nearest_distance:.3f}",
            f"{s.copies:.1%}",
        ]
        for name, s in rows.items()
    ]
    header = [
        "pictures",
        "Fréchet ↓",
        "precision ↑",
        "recall ↑",
        "nearest training picture",
        "copies",
    ]
    ratio = ours.generated.frechet / theirs.generated.frechet
    summary = (
        f"n = {ours.n:,}; {model.progress_.step:,} steps. "
        f"The Fréchet distance is {ratio:.3f} of the baseline's."
    )
    return samples, f"{table(header, cells)}\n\n{summary}"


def mnist(data, write):
    arrays = load_mnist(data)
    classifier = DigitClassifier(arrays["x_train"], arrays["y_train"], RESULTS / "digits.pt")
    samples, text = default_run(
        "mnist", arrays["x_train"], write, n=10_000, encoder=classifier.features
    )
    made, test = (
        classifier.logits(classifier.features(x)).argmax(axis=1)
        for x in (samples, arrays["x_test"])
    )
    shares = np.bincount(made, minlength=10) / len(made)
    return (
        f"{text}\nThe rarest digit makes up {shares.min():.1%} of the samples. "
        f"The classifier gets {np.mean(test == arrays['y_test']):.1%} of the test set right."
    )


def asked_digits(data, write):
    arrays = load_mnist(data)
    classifier = DigitClassifier(arrays["x_train"], arrays["y_train"], RESULTS / "digits.pt")
    model = trained("mnist-labels", arrays["x_train"], arrays["y_train"], max_minutes=2)
    samples = [model.sample(1000, random_state=digit, label=digit) for digit in range(10)]
    rows = np.concatenate([each[:12] for each in samples])
    write_picture(grid(rows, 12), RESULTS / "mnist-labels.png")
    right = [
        np.mean(classifier.logits(classifier.features(each)).argmax(axis=1) == digit)
        for digit, each in enumerate(samples)
    ]
    result = fs.evaluate_images(
        arrays["x_train"],
        model.sample(10_000),
        n=10_000,
        encoder=classifier.features,
        random_state=0,
    ).generated
    return (
        f"{np.mean(right):.1%} of the samples show the digit that was asked for; for the worst "
        f"digit, {min(right):.1%}.\nWith none asked for, the Fréchet distance is "
        f"{result.frechet:.1f}, with {result.copies:.1%} copies; {model.progress_.step:,} steps."
    )


def kernels(data, write):
    """Each arm goes on from one auto-encoder, for the same time of one core."""
    torch.set_num_threads(1)
    arrays = load_mnist(data)
    classifier = DigitClassifier(arrays["x_train"], arrays["y_train"], RESULTS / "digits.pt")
    references = [classifier.features(arrays[name][:10_000]) for name in ("x_test", "x_train")]
    pictures = Pictures(arrays["x_train"][:, None], np.zeros(len(arrays["x_train"]), int))
    recipe, rng = recipe_for(pictures.planes, {}), np.random.default_rng(0)
    first = DrawingTrainer((1, 28, 28), recipe, 1, seed=0)
    for step in range(AUTOENCODER_STEPS):
        first.step(pictures, AUTOENCODER_SHARE * step / AUTOENCODER_STEPS, rng)

    def distances(seed, seconds, **changes):
        trainer = DrawingTrainer((1, 28, 28), replace(recipe, **changes), 1, seed)
        own = {name: each for name, each in trainer.state_dict().items() if "terms." in name}
        shared = {name: each for name, each in first.state_dict().items() if "terms." not in name}
        trainer.load_state_dict(own | shared)
        rng = np.random.default_rng(seed)
        trainer.step(pictures, 1.0, rng)  # fits the mixture off the clock, at a rate of zero
        began = time.process_time()  # processor time, which other programs cannot eat into
        while (spent := time.process_time() - began) < seconds:
            trainer.step(pictures, np.interp(spent, [0, seconds], [AUTOENCODER_SHARE, 1]), rng)
        samples = np.concatenate([trainer.sample(250, rng)[:, 0] for _ in range(40)])
        features = classifier.features(samples)
        return [scores.frechet(features, reference) for reference in references]

    arms = {
        "none: the mixture alone": {"seconds": 0},
        "learned kernels": {"seconds": KERNEL_SECONDS},
        "exact Gaussians, not tuned": {"seconds": KERNEL_SECONDS, "kernel": "gaussian"},
    }
    rows = []
    for name, settings in arms.items():
        found = np.transpose([distances(seed, **settings) for seed in range(3)])
        cells = [f"{own.mean():.2f} ({', '.join(f'{d:.2f}' for d in own)})" for own in found]
        rows.append([name, *cells])
    rows.append(["real training pictures", f"{scores.frechet(*references):.2f}", ""])
    return table(["MMD stage", "from the test set ↓ (by seed)", "from the training set ↓"], rows)


def main():
    parts = {"mnist": mnist, "labels": asked_digits, "kernels": kernels}
    options = part_options(__doc__, parts)
    RESULTS.mkdir(exist_ok=True)
    text = parts[options.part](options.data, options.write)
    machine = f"Machine: {hardware()}; {torch.get_num_threads()} thread(s)."
    publish("benchmarks/pictures.md", options.part, f"{text}\n\n{machine}", options.write)


if __name__ == "__main__":
    main()
