"""The engine's speed and memory, beside scikit-learn and torch autograd at equal threads.

python -m benchmarks.engine [--write]
"""

import argparse
import tracemalloc
from functools import partial

import numpy as np
import torch
from sklearn.kernel_approximation import RBFSampler
from threadpoolctl import threadpool_limits

import fourierswarm as fs
from benchmarks.harness import best_times, hardware, publish, table

N_PARTICLES = 1024
N_ROWS = 20_000


def embed_row(width, threads):
    x = np.random.default_rng(0).standard_normal((N_ROWS, width), dtype=np.float32)
    kernel = fs.random_kernel(x, N_PARTICLES, base="gaussian", bandwidth=width**0.5, random_state=0)
    sampler = RBFSampler(gamma=0.5 / width, n_components=2 * N_PARTICLES, random_state=0).fit(x)
    with threadpool_limits(threads):
        ours, theirs = best_times([lambda: kernel.embed(x), lambda: sampler.transform(x).mean(0)])
    ours, theirs = (seconds * 1e9 / (N_ROWS * N_PARTICLES) for seconds in (ours, theirs))
    job = f"`embed`, d = {width}"
    return [
        job,
        threads,
        f"{ours:.2f} ns",
        f"`RBFSampler` {theirs:.2f} ns",
        f"{theirs / ours:.1f}×",
    ]


def autograd_pairs(x, signs, start, n_steps):
    frequencies = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    rows = torch.tensor(x, dtype=torch.float32)
    for i, j in np.random.default_rng(0).integers(len(x), size=(n_steps, 2)).tolist():
        similarity = torch.cos(frequencies @ (rows[i] - rows[j])).mean()
        (gradient,) = torch.autograd.grad((signs[i] * signs[j] - similarity) ** 2 / 2, frequencies)
        with torch.no_grad():
            frequencies -= gradient


def pair_row(width):
    rng = np.random.default_rng(0)
    x, signs = rng.standard_normal((1000, width)), rng.choice([-1.0, 1.0], 1000)
    start = rng.standard_normal((N_PARTICLES, width)) / width**0.5
    steps = (50_000, 1000)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        seconds = best_times(
            [
                partial(fs.learn_kernel, x, signs, base=start, method="pair", n_steps=steps[0]),
                partial(autograd_pairs, x, signs.tolist(), start, steps[1]),
            ]
        )
    ours, theirs = np.divide(seconds, steps) * 1e6
    job = f"one-pair step, d = {width}"
    return [job, 1, f"{ours:.1f} µs", f"autograd {theirs:.0f} µs", f"{theirs / ours:.1f}×"]


def embed_peak(n_rows):
    x = np.random.default_rng(0).standard_normal((n_rows, 10))
    kernel = fs.random_kernel(x, N_PARTICLES, random_state=0)
    kernel.embed(x[:10])
    tracemalloc.start()
    kernel.embed(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f} MB for {n_rows:,} rows"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks.md")
    write = parser.parse_args().write
    rows = [embed_row(width, threads) for width in (10, 100) for threads in (1, 2)]
    rows += [pair_row(width) for width in (2, 10, 100)]
    speed = table(["job", "threads", "fourierswarm", "peer", "speed-up"], rows)
    memory = ", ".join(embed_peak(n_rows) for n_rows in (10_000, 100_000, 1_000_000))
    text = f"{speed}\n\nPeak memory of `embed` beyond its input: {memory}.\nMachine: {hardware()}."
    publish("benchmarks.md", "engine", text, write)


if __name__ == "__main__":
    main()
