"""Theorem 4.1 and Corollary 4.2.1, on a problem that meets their assumptions.

P = U[−1, 1] and Q = U[−½, ½] are compact, and so is the start, U[−3, 3]. Q is fixed: there is no
generator to minimise over.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from experiments.common import Finding, pair_sgd, panels, slope, two_samples
from fourierswarm import meanfield
from fourierswarm.core.ball import Ball

RADIUS, ALPHA, REACH = 0.5, 1000.0, 3.0


def sample(n, rng):
    return two_samples(rng.uniform(-1, 1, n // 2), rng.uniform(-0.5, 0.5, n // 2))


def power(frequencies):
    """``|χ_P − χ_Q|²``, whose mean over the particles is the population MMD²."""
    return (np.sinc(frequencies / np.pi) - np.sinc(frequencies / (2 * np.pi))) ** 2


def population_optimum():
    """The largest MMD² in the ball, from the dual ``min_λ λR² + E max_ξ [power − λ(ξ − ξ0)²]``."""
    starts, ends = (np.arange(600) + 0.5) / 600 * REACH, np.linspace(0, 2 * REACH, 3001)
    costs, gains = (starts[:, None] - ends) ** 2, power(ends)

    def dual(price):
        return price * RADIUS**2 + (gains - price * costs).max(axis=1).mean()

    return minimize_scalar(dual, bounds=(0, 10)).fun


def bound(n_rows, n_particles, alpha=ALPHA):
    """With L taken at the start's edge, which favours the bound: the particles go further."""
    return meanfield.consistency_bound(
        n_rows,
        n_particles,
        dimension=1,
        diameter=2,
        lipschitz=2**0.5 * REACH,
        radius=RADIUS,
        alpha=alpha,
    )


def consistency(quick):
    """Theorem 4.1: the gap between the population optimum and what SGD finds, against n and N."""
    rng = np.random.default_rng(0)
    best, repeats = population_optimum(), 4 if quick else 20
    most_rows, most_particles = 2**16, 64 if quick else 1024

    def gap(n_rows, n_particles):
        # Evenly spread starts would hide the error of sampling them, which the theorem includes.
        start = rng.uniform(-REACH, REACH, n_particles)
        options = {"alpha": ALPHA, "radius": RADIUS, "step_size": min(n_particles / 200, 2)}
        end = pair_sgd(sample(n_rows, rng), start, 30_000, rng, **options)
        return abs(best - power(end).mean())

    sweeps = {
        "rows, n": [
            (n, most_particles) for n in (8, 32, 128, 512, 2048, 8192)[: 3 if quick else None]
        ],
        "particles, N": [(most_rows, n) for n in (4, 16, 64, 256, 1024) if n <= most_particles],
    }
    figure, row = panels(2, width=4.4, sharey=True)
    gaps, bounds = [], []
    for which, (axes, (name, sizes)) in enumerate(zip(row, sweeps.items(), strict=True)):
        gaps.append([np.mean([gap(*size) for _ in range(repeats)]) for size in sizes])
        bounds += [bound(*size) for size in sizes]
        varied = [size[which] for size in sizes]
        axes.loglog(varied, [each.total for each in bounds[-len(sizes) :]], "s-", label="bound")
        axes.loglog(varied, gaps[-1], "o-", label="measured gap")
        axes.axhline(4, color="k", linestyle=":", label="the largest possible gap")
        axes.set(
            xlabel=name, title=f"N = {most_particles:,}" if which == 0 else f"n = {most_rows:,}"
        )
    row[0].set_ylabel("MMD²")
    row[1].legend()
    slack = min(
        each.total / measured for each, measured in zip(bounds, gaps[0] + gaps[1], strict=True)
    )
    rate = slope([n for _, n in sweeps["particles, N"]], gaps[1])
    needed = next(10**k for k in range(12) if bound(10**k, 10**k).total < best)
    text = (
        f"the optimum is {best:.3f}; the gap falls from {gaps[0][0]:.3f} to {gaps[0][-1]:.3f} "
        f"with n, and as N^{rate:.2f}; the bound is at least {slack:.0f} times the gap, is vacuous "
        f"at {sum(each.vacuous for each in bounds)} of {len(bounds)} sizes, and first drops below "
        f"the optimum itself at n = N = {needed:,} (in powers of ten); at the paper's α = 1 it is "
        f"never below {bound(1, 1, alpha=1).regularization:.0f}"
    )
    return Finding(figure, text, {"slack": slack, "gaps": gaps, "optimum": best})


def travel(quick):
    """Corollary 4.2.1: how far the particles get by time T = 5, against η."""
    rng = np.random.default_rng(1)
    n, time, failure = 100 if quick else 1000, 5, 0.05
    data, start = sample(10**4, rng), rng.uniform(-REACH, REACH, (n, 1))
    ball = Ball(start, np.inf)

    def end(step_size, radius=None):
        return pair_sgd(data, start, time * n, 0, step_size=step_size, radius=radius)

    steps = np.logspace(-4, 2, 13)
    figure, axes = panels(1, width=5.5, height=3.6)
    reached = {}
    for radius in (None, 0.5, 0.1):
        reached[radius] = [ball.distance(end(step, radius)) for step in steps]
        label = "no projection" if radius is None else f"projected, R = {radius}"
        axes.loglog(steps, reached[radius], "o-" if radius is None else ".--", label=label)
    prescribed = RADIUS / (time + time * np.sqrt(n * time) * np.log(2 / failure))
    axes.axvline(prescribed, color="k", linestyle=":", label=f"the corollary's η for R = {RADIUS}")
    axes.set(xlabel="step size, η", ylabel="distance travelled (2-Wasserstein, at most)")
    axes.legend()
    cautious = end(prescribed)
    radon, distance = 2 * np.mean(cautious != start), ball.distance(cautious)
    escapes = steps[np.argmax(np.array(reached[None]) > RADIUS)]
    excess = max(max(reached[radius]) / radius for radius in (0.5, 0.1))
    text = (
        f"at its η = {prescribed:.1e} for R = {RADIUS}, the Radon distance is {radon:.1f} and the "
        f"Wasserstein one {distance:.1e}; unprojected particles first leave the ball at "
        f"η = {escapes:.2g}; projected ones reach at most {excess:.3f} R"
    )
    return Finding(figure, text, {"radon": radon, "distance": distance, "excess": excess})
