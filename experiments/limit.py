"""Theorems 4.2 and D.4, and the gradient flow: real particles beside their limit.

P = N(1, ¼) and Q = N(−1, ¼) on the line; the particles start from N(0, 1); α = η = 1.
"""

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from scipy.stats import norm, wasserstein_distance

from experiments.common import Finding, pair_sgd, panels, slope, two_samples
from fourierswarm import meanfield

P, Q = meanfield.normal(1, 0.25), meanfield.normal(-1, 0.25)
GRID = np.linspace(-6, 6, 4001)
TIME = 2


def sample(n, rng):
    return two_samples(rng.normal(1, 0.5, n), rng.normal(-1, 0.5, n))


def limit(times):
    return meanfield.solve(P, Q, grid=GRID, density=norm.pdf(GRID), times=times).densities


def convergence(quick):
    """Theorem 4.2: the distance from the particles to the solver's density, against N."""
    rng = np.random.default_rng(0)
    repeats = {100: 40, 300: 40, 1000: 20, 3000: 20, 10_000: 8, 50_000: 3}
    repeats = {100: 8, 400: 8, 1600: 8} if quick else repeats
    start, end = limit([0, TIME])
    clouds = {
        n: [
            pair_sgd(sample(max(20 * n, 10**5), rng), rng.standard_normal(n), TIME * n, rng)[:, 0]
            for _ in range(count)
        ]
        for n, count in repeats.items()
    }
    sizes = np.array(list(clouds))
    distances = [
        [wasserstein_distance(cloud, GRID, None, end) for cloud in clouds[n]] for n in sizes
    ]
    means = np.array([np.mean(each) for each in distances])
    errors = [np.std(each, ddof=1) / len(each) ** 0.5 for each in distances]
    rate, travelled = slope(sizes, means), wasserstein_distance(GRID, GRID, start, end)

    figure, (first, *others) = panels(4, width=3.2)
    first.errorbar(sizes, means, errors, fmt="o", label="particles")
    first.loglog(sizes, means[0] * (sizes / sizes[0]) ** -0.5, "k:", label="$N^{-1/2}$")
    first.set(
        xlabel="particles, N", ylabel="1-Wasserstein distance", title=f"fitted rate {rate:.2f}"
    )
    first.legend()
    for axes, n in zip(others, sizes if quick else (1000, 10_000, 50_000), strict=True):
        axes.hist(clouds[n][0], np.linspace(-4, 4, 121), density=True, alpha=0.6, label="particles")
        axes.plot(GRID, end, "k", linewidth=1, label="limit")
        axes.plot(GRID, start, "k:", linewidth=1, label="start")
        axes.set(
            xlim=(-4, 4),
            ylim=(0, 1.5 * end.max()),
            xlabel="frequency",
            title=f"N = {n:,}, t = {TIME}",
        )
    others[0].legend(ncols=2, fontsize=8)
    text = (
        f"distance {means[0]:.3f} at N = {sizes[0]} and {means[-1]:.4f} at N = {sizes[-1]:,}; "
        f"fitted rate N^{rate:.2f}; the density itself moved {travelled:.2f}"
    )
    return Finding(figure, text, {"rate": rate, "last": means[-1], "travelled": travelled})


def gradient_flow(quick):
    """Equation 25: the risk along solutions, in one dimension and in two."""
    times = np.linspace(0, 5 if quick else 20, 201)
    line, side = np.linspace(-8, 8, 201 if quick else 801), np.linspace(-6, 6, 41 if quick else 101)
    shifted = meanfield.normal([1, 0], [0.25, 1]), meanfield.normal([-1, 0], [0.25, 0.5])
    problems = {
        "one dimension": (P, Q, line, norm.pdf(line)),
        "two dimensions": (*shifted, (side, side), np.outer(norm.pdf(side), norm.pdf(side))),
    }
    figure, row = panels(2, sharey=True)
    rises, falls = [], []
    for axes, (name, (p, q, grid, density)) in zip(row, problems.items(), strict=True):
        for alpha in (0.5, 1, 10):
            risk = meanfield.solve(p, q, grid=grid, density=density, times=times, alpha=alpha).risk
            axes.plot(times, risk - risk[0], label=f"α = {alpha}")
            rises.append(np.diff(risk).max())
            falls.append(risk[0] - risk[-1])
        axes.set(title=name, xlabel="time")
    row[0].set_ylabel("risk, less its start")
    row[0].legend()
    text = (
        f"over {len(rises)} solutions of {len(times) - 1} intervals, the largest change is "
        f"{max(rises):+.0e}; the risk falls by {min(falls):.1f} to {max(falls):.1f} in all"
    )
    return Finding(figure, text, {"largest_change": max(rises), "least_fall": min(falls)})


def chaos(quick):
    """Theorem D.4: the correlation of two tagged particles' sizes |ξ|, over independent runs."""
    rng = np.random.default_rng(1)
    data = sample(5000, rng)
    sizes, n_runs = ((2, 8, 32), 150) if quick else ((2, 4, 8, 16, 32, 64, 128), 1000)
    ends = {
        n: np.abs(
            [pair_sgd(data, rng.standard_normal(n), TIME * n, rng)[:, 0] for _ in range(n_runs)]
        )
        for n in sizes
    }
    # The particles are exchangeable, so every pair is a tagged pair: average over them all.
    correlations = [
        (n * end.mean(axis=1).var() / end.var() - 1) / (n - 1) for n, end in ends.items()
    ]

    figure, (first, *others) = panels(3)
    first.loglog(sizes, np.abs(correlations), "o", label="measured")
    first.loglog(sizes, abs(correlations[0]) * sizes[0] / np.array(sizes), "k:", label="1/N")
    first.set(xlabel="particles, N", ylabel="size of the correlation")
    first.legend()
    for axes, n in zip(others, (sizes[0], sizes[-1]), strict=True):
        axes.plot(*ends[n][:, :2].T, ".", markersize=3)
        axes.set(title=f"N = {n}", xlabel="$|ξ_1|$", ylabel="$|ξ_2|$", xlim=(0, 4), ylim=(0, 4))
    text = (
        f"correlation {correlations[0]:+.2f} at N = {sizes[0]} and {correlations[-1]:+.3f} at "
        f"N = {sizes[-1]}; fitted rate N^{slope(sizes, np.abs(correlations)):.2f}"
    )
    return Finding(figure, text, {"first": correlations[0], "last": correlations[-1]})


def animate(path, quick):
    """Draw 4,000 real particles, a few of them riding on the solver's density."""
    rng = np.random.default_rng(2)
    n, times = 4000, np.linspace(0, 2.4, 3 if quick else 33)
    data, clouds = sample(10**5, rng), [rng.standard_normal((n, 1))]
    for _ in times[1:]:
        clouds.append(pair_sgd(data, clouds[-1], round(times[1] * n), rng))
    densities = limit(times)
    figure, axes = panels(1, width=7, height=2.7)

    def draw(frame):
        frame = min(frame, len(times) - 1)  # rest on the last picture
        cloud, density = clouds[frame][:, 0], densities[frame]
        axes.clear()
        axes.hist(
            cloud, np.linspace(-4, 4, 81), density=True, color="#c6dbef", label="4,000 particles"
        )
        axes.plot(GRID, density, color="#08306b", label="mean-field limit")
        axes.plot(
            cloud[:40],
            np.interp(cloud[:40], GRID, density),
            "o",
            color="#e6550d",
            label="40 of them",
        )
        axes.set(xlim=(-4, 4), ylim=(0, 1.1 * densities.max()), yticks=[], xlabel="frequency")
        axes.legend(loc="upper left", frameon=False, title=f"time {times[frame]:.1f}")

    FuncAnimation(figure, draw, len(times) + 8).save(path, writer=PillowWriter(fps=10), dpi=80)
