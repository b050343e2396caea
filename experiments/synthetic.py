"""Figures 2, 3 and 4 of the paper: P = N(0, (1 + λ)I) against Q = N(0, (1 − λ)I)."""

from functools import partial

import numpy as np
import torch
from matplotlib.colors import PowerNorm
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

import fourierswarm as fs
from experiments.common import Finding, pair_sgd, panels, two_samples
from fourierswarm.core.targets import class_targets
from fourierswarm.nn.exact import GaussianMMDLoss

SEPARATIONS = (0.1, 0.5, 0.9)
WIDTH, EMBEDDED, TEST_ROWS = 100, 50, 50


def sample(separation, n, width, rng):
    scales = np.sqrt([1 + separation, 1 - separation])
    return [scale * rng.standard_normal((n, width)) for scale in scales]


def figure_2(quick):
    """The two clouds, and their KL divergence: measured, corrected, and as printed in (27)."""
    rng = np.random.default_rng(0)
    figure, row = panels(3, width=3.2, sharex=True, sharey=True)
    measured, corrected, printed = [], [], []
    for axes, separation in zip(row, SEPARATIONS, strict=True):
        p, q = sample(separation, 10**5 if quick else 10**6, 2, rng)
        axes.plot(*p[:700].T, ".", markersize=3, label="P")
        axes.plot(*q[:700].T, ".", markersize=3, label="Q")
        axes.set(title=f"λ = {separation}", aspect="equal")
        ratio, squares = (1 - separation) / (1 + separation), np.sum(q**2, axis=1)
        measured.append(
            np.mean(squares / (2 + 2 * separation) - squares / (2 - 2 * separation)) - np.log(ratio)
        )
        corrected.append(ratio - 1 - np.log(ratio))
        printed.append((np.log(ratio) - 2 * separation**2) / 2)
    row[0].legend()
    measured_, printed_ = (
        ", ".join(f"{value:.2f}" for value in each) for each in (measured, printed)
    )
    text = (
        f"KL divergence at λ = 0.1, 0.5, 0.9: {measured_} by sampling; equation 27 gives {printed_}"
    )
    return Finding(figure, text, {"measured": measured, "corrected": corrected, "printed": printed})


def figure_3(quick):
    """The particles over time, from a uniform start, for the paper's α and for a large one."""
    rng = np.random.default_rng(1)
    separation, n = 0.5, 1000 if quick else 5000
    steps = (0, 300, 1000, 2500, 5 * n)
    data = two_samples(*sample(separation, 10**5, 2, rng))
    sphere = np.sqrt(np.log((1 + separation) / (1 - separation)) / separation)
    figure, rows = panels(len(steps), 2, width=2.4, height=2.7, sharex=True, sharey=True)
    radii = {}
    for row, alpha in zip(rows, (1, 1000), strict=True):
        cloud = rng.uniform(-2, 2, (n, 2))
        for axes, done, more in zip(row, steps, np.diff(steps, prepend=0), strict=True):
            cloud = pair_sgd(data, cloud, more, rng, alpha=alpha, step_size=10.0)
            axes.hist2d(*cloud.T, bins=np.linspace(-5, 5, 51), cmap="Blues", norm=PowerNorm(0.5))
            axes.set(title=f"step {done:,}", aspect="equal")
        row[0].set_ylabel(f"α = {alpha:,}")
        radii[alpha] = np.linalg.norm(cloud, axis=1)
    # A centred Gaussian in the plane has 1 − 2^(−¼) = 16% within half of its median radius.
    core = {alpha: np.mean(each < np.median(each) / 2) for alpha, each in radii.items()}
    text = (
        f"in the end {core[1]:.1%} of the particles lie within half the median radius at α = 1, "
        f"and {core[1000]:.1%} at α = 1,000, where a Gaussian has 16%; at α = 1,000 the median "
        f"radius is {np.median(radii[1000]):.2f}, and the predicted ring's {sphere:.2f}"
    )
    return Finding(figure, text, {"core": core, "radius": np.median(radii[1000]), "sphere": sphere})


def learn_embedding(p, q, n_steps, rng):
    """Phase I: the linear map that raises the MMD under a Gaussian kernel of σ = 1."""
    start = rng.standard_normal((WIDTH, EMBEDDED)) / np.sqrt(WIDTH * EMBEDDED)
    weights = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    optimiser, mmd2 = torch.optim.Adam([weights], 1e-3, maximize=True), GaussianMMDLoss([1.0])
    for _ in range(n_steps):
        batches = (torch.tensor(side[rng.integers(len(side), size=128)]).float() for side in (p, q))
        optimiser.zero_grad()
        mmd2(*(batch @ weights for batch in batches)).backward()
        optimiser.step()
    return weights.detach().numpy()


def learn_arms(separation, quick, rng):
    """Each arm as a function from rows to their Gram matrix. The last is not in the paper."""
    p, q = sample(separation, 5000, WIDTH, rng)
    weights = learn_embedding(p, q, 20 if quick else 300, rng)
    data = two_samples(p @ weights, q @ weights)
    start = rng.standard_normal((500, EMBEDDED))
    kernel = fs.ParticleKernel(pair_sgd(data, start, 25_000, rng, step_size=10.0))
    median = np.median(pdist(np.concatenate([p[:200], q[:200]])))
    return {
        "embedding, then particles": lambda x: kernel(x @ weights),
        "embedding, σ = 1": lambda x: rbf_kernel(x @ weights, gamma=0.5),
        "no training, σ = 1": partial(rbf_kernel, gamma=0.5),
        "no training, median σ": partial(rbf_kernel, gamma=0.5 / median**2),
    }


def permutation_test(gram, rng, n_permutations=199):
    """The unbiased MMD² between the two halves of the rows, and its p-value."""
    targets = class_targets([TEST_ROWS, TEST_ROWS])
    np.fill_diagonal(gram, 0)
    orders = rng.permuted(np.tile(np.arange(len(gram)), (n_permutations + 1, 1)), axis=1)
    orders[0] = np.arange(len(gram))
    sides = targets.factors[orders]
    values = 4 * np.sum((gram @ sides) * (sides @ targets.coupling), axis=(1, 2))
    return values[0], np.mean(values >= values[0])


def figure_4(quick):
    """Power against the raw threshold, as in the paper; and power at level 0.05."""
    rng = np.random.default_rng(2)
    n_trials = 20 if quick else 400
    figure, (*row, last) = panels(4, width=3.2, sharey=True)
    power, thresholds = {}, np.logspace(-4, 0, 200)
    for place, separation in enumerate(SEPARATIONS):
        arms = learn_arms(separation, quick, rng)
        trials = [
            np.concatenate(sample(separation, TEST_ROWS, WIDTH, rng)) for _ in range(n_trials)
        ]
        for index, (name, gram) in enumerate(arms.items()):
            values, pvalues = np.transpose([permutation_test(gram(rows), rng) for rows in trials])
            power[name, separation] = np.mean(pvalues <= 0.05)
            label = name if place == 0 else None
            last.bar(
                place + index / 5 - 0.3,
                power[name, separation],
                0.2,
                color=f"C{index + 3}",
                label=label,
            )
            if index < len(row):
                above = (values[:, None] > thresholds).mean(axis=0)
                row[index].semilogx(thresholds, above, label=f"λ = {separation}")
                row[index].set(title=name, xlabel="threshold τ")
    row[0].set_ylabel("power")
    row[2].legend()
    last.set(
        xticks=range(3), xticklabels=[f"λ = {each}" for each in SEPARATIONS], title="at level 0.05"
    )
    figure.legend(*last.get_legend_handles_labels(), loc="outside lower right", ncols=4)
    hardest = "; ".join(f"{name}: {power[name, 0.1]:.2f}" for name in arms)
    easier = min(value for (_, separation), value in power.items() if separation > 0.1)
    text = f"power at level 0.05 and λ = 0.1 ({hardest}); at least {easier:.2f} for all at larger λ"
    return Finding(figure, text, {"power": power})
