"""Speed, as ratios measured side by side in one run, at equal threads.

python -m benchmarks.speed [--write]

It needs `goodpoints`, about 8 GB of memory, and two idle cores.
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.kernel_approximation import RBFSampler
from threadpoolctl import threadpool_limits

import fourierswarm as fs
from benchmarks import peers
from benchmarks.harness import best_times, hardware, publish, table

N_PARTICLES, N_ROWS = 1024, 20_000
RNG = np.random.default_rng(0)


def row(job, peer, jobs, repeats=5, threads=1):
    with threadpool_limits(threads):
        ours, theirs = best_times(jobs, repeats)
    cells = [job, peer, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}×"]
    print(*cells, sep=" | ", file=sys.stderr, flush=True)
    return cells


def embed_rows(width):
    x = RNG.standard_normal((N_ROWS, width), dtype=np.float32)
    kernel = fs.random_kernel(x, N_PARTICLES, base="gaussian", bandwidth=width**0.5, random_state=0)
    sampler = RBFSampler(gamma=0.5 / width, n_components=2 * N_PARTICLES, random_state=0).fit(x)
    waves, out = kernel.frequencies.T.astype(np.float32), np.empty((N_ROWS, N_PARTICLES), "f4")
    job, embed = f"`embed`, d = {width}", partial(kernel.embed, x)
    yield row(job, "`RBFSampler`", [embed, lambda: sampler.transform(x).mean(0)])
    if width > 10:
        yield row(job, "the bare product", [embed, partial(np.matmul, x, waves, out)])
    many = partial(kernel.embed, np.tile(x, (10, 1)))
    alone = threadpool_limits.wrap(limits=1)(many)
    yield row(f"{job}, two threads", "one thread", [many, alone], threads=2)


def autograd_pairs(x, signs, start, n_steps):
    frequencies = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    rows = torch.tensor(x, dtype=torch.float32)
    for i, j in RNG.integers(len(x), size=(n_steps, 2)).tolist():
        similarity = torch.cos(frequencies @ (rows[i] - rows[j])).mean()
        (gradient,) = torch.autograd.grad((signs[i] * signs[j] - similarity) ** 2 / 2, frequencies)
        with torch.no_grad():
            frequencies -= gradient


def pair_row(width, n_steps=5000):
    x, signs = RNG.standard_normal((1000, width)), RNG.choice([-1.0, 1.0], 1000)
    start = RNG.standard_normal((N_PARTICLES, width)) / width**0.5
    jobs = [
        partial(fs.learn_kernel, x, signs, base=start, method="pair", n_steps=n_steps),
        partial(autograd_pairs, x, signs.tolist(), start, n_steps),
    ]
    return row(f"{n_steps:,} one-pair steps, d = {width}", "torch autograd", jobs, repeats=2)


def compare_rows():
    a, b = RNG.standard_normal((2, 100_000, 10), dtype=np.float32)
    fs.compare(a[:1000], b[:1000])
    small = a[:5000], b[:5000]
    jobs = [partial(fs.compare, *small), partial(peers.ten_kernel_mmd, *small, RNG, 999)]
    yield row("`compare`, 5,000 rows a side", "an exact ten-kernel MMD", jobs, repeats=1)
    # Its time grows with its permutations and ours hardly does, so it is let off with one.
    jobs = [partial(fs.compare, a, b), partial(peers.goodpoints_rff, a, b, RNG, 4096, 1)]
    yield row("`compare`, 100,000 rows a side", "`goodpoints`' RFF test", jobs, repeats=1)


def file_rows(folder):
    numbers = pd.DataFrame(RNG.standard_normal((1000, 20)).round(5)).add_prefix("x")
    words = pd.DataFrame(RNG.choice(["north", "south", "far east", "west"], (1000, 10)))
    mixed = numbers.iloc[:, :10].join(words.add_prefix("word"))

    def python(*arguments):
        return partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )

    for place, name in enumerate(("a.csv", "b.csv")):
        mixed.iloc[place:1000:2, 5:15].to_csv(folder / name, index=False)
    imports, peer = python("-c", "import sklearn.svm, pandas, numba"), "the three imports"
    yield row("`fourierswarm --help`", peer, [python("-m", "fourierswarm", "--help"), imports])
    command = python("-m", "fourierswarm", "compare", folder / "a.csv", folder / "b.csv")
    yield row("`fourierswarm compare`, 500 × 10", peer, [command, imports])


def embed_peak(n_rows):
    x = RNG.standard_normal((n_rows, 10))
    kernel = fs.random_kernel(x, N_PARTICLES, random_state=0)
    kernel.embed(x[:10])
    tracemalloc.start()
    kernel.embed(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f} MB for {n_rows:,} rows"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update the docs")
    write = parser.parse_args().write
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", fs.Notice)
    with tempfile.TemporaryDirectory() as folder:
        rows = [*embed_rows(10), *embed_rows(100), *file_rows(Path(folder))]
    rows += [*map(pair_row, (2, 10, 100)), *compare_rows()]
    speed = table(["job", "peer", "our seconds", "its seconds", "speed-up"], rows)
    memory = ", ".join(map(embed_peak, (10_000, 1_000_000)))
    text = f"{speed}\n\nPeak memory of `embed` beyond its input: {memory}.\nMachine: {hardware()}."
    publish("benchmarks/speed.md", "speed", text, write)


if __name__ == "__main__":
    main()
