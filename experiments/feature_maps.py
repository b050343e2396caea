"""The talk's picture of feature maps under fixed bandwidths, beside the learned one.

python -m experiments.feature_maps
"""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import fourierswarm as fs
from benchmarks.harness import DOCS


def draw(row, x, y, name):
    seen, unseen, taught, truth = train_test_split(x, y, test_size=600, random_state=0)
    median = np.median(pdist(seen))
    fixed = partial(fs.random_kernel, seen, 512, base="gaussian", random_state=0)
    kernels = {
        "σ = ⅛ of the median": fixed(bandwidth=median / 8),
        "σ = ½ of the median": fixed(bandwidth=median / 2),
        "σ = twice the median": fixed(bandwidth=median * 2),
        "learned": fs.ParticleFeatures(512, random_state=0).fit(seen, taught).kernel_,
    }
    for axes, (title, kernel) in zip(row, kernels.items(), strict=True):
        z = kernel.features(unseen)
        accuracy = KNeighborsClassifier().fit(kernel.features(seen), taught).score(z, truth)
        axes.scatter(*TSNE(random_state=0).fit_transform(z).T, c=truth, cmap="tab10", s=7)
        axes.set(title=f"{title}\nfive neighbours: {accuracy:.0%} right", xticks=[], yticks=[])
    row[0].set_ylabel(name)


def main():
    x, y = load_digits(return_X_y=True)
    noise = np.random.default_rng(0).uniform(0, 32, x.shape)
    figure = Figure(figsize=(11, 6.2), layout="constrained")
    clean, noisy = figure.subplots(2, 4)
    draw(clean, x, y, "64 pixels")
    draw(noisy, np.hstack([x, noise]), y, "64 pixels and 64 columns of noise")
    figure.savefig(DOCS / "figures" / "feature-maps.png", dpi=90)


if __name__ == "__main__":
    main()
