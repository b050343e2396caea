"""Two-sample problems. Each maps a random generator to the two sides."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def blob(rng, n=180):
    """Nine modes on a grid; in Q, each has its own small correlation."""
    deltas = [-0.020, -0.022, -0.024, -0.026, 0, 0.020, 0.022, 0.024, 0.026]
    roots = np.linalg.cholesky([[[0.03, delta], [delta, 0.03]] for delta in deltas])
    modes = rng.integers(9, size=(2, n))
    centres, noise = np.stack(np.divmod(modes, 3), axis=-1), rng.standard_normal((2, n, 2))
    return centres[0] + 0.03**0.5 * noise[0], centres[1] + np.einsum(
        "ni,nij->nj", noise[1], roots[modes[1]]
    )


def mixture(rng, n=1000):
    """Four unit Gaussians at (±20, ±20); in Q, one has standard deviation 1.3."""
    centres, noise = rng.choice([-20.0, 20.0], (2, n, 2)), rng.standard_normal((2, n, 2))
    noise[1, (centres[1] > 0).all(axis=1)] *= 1.3
    return tuple(centres + noise)


def perturbed_uniform(rng, d, amplitude, n=1000):
    """The unit cube, against the same with a ripple of random sign in each of 2^d cells."""
    signs = rng.choice([-1, 1], (2,) * d)
    points = rng.random((4 * n, d))
    cells, within = np.divmod(2 * points, 1)
    halves, place = np.divmod(2 * within, 1)
    bumps = (1 - 2 * halves) * np.exp(1 - 1 / np.maximum(1 - (2 * place - 1) ** 2, 1e-9))
    density = 1 + amplitude * signs[tuple(cells.astype(int).T)] * bumps.prod(axis=1)
    return rng.random((n, d)), points[rng.random(len(points)) * (1 + amplitude) < density][:n]


@cache
def _small_digits(data):
    with np.load(Path(data, "mnist.npz")) as file:
        images, labels = (np.concatenate([file[f"{k}_train"], file[f"{k}_test"]]) for k in "xy")
    pooled = images.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49) / 255
    return pooled, pooled[labels != 8]


def digit_drop(rng, data, n=500):
    """MNIST at 7 × 7; Q has no eights."""
    return tuple(side[rng.integers(len(side), size=n)] for side in _small_digits(data))


def hdgm(rng, n=4000):
    """Two modes, d = 10; in Q, two columns correlate +0.5 in one and −0.5 in the other."""
    modes, noise = rng.integers(2, size=(2, n, 1)), rng.standard_normal((2, n, 10))
    noise[1, :, 1] = (0.5 - modes[1, :, 0]) * noise[1, :, 0] + 0.75**0.5 * noise[1, :, 1]
    return tuple(0.5 * modes + noise)


def parity(rng, n=4000):
    """In half of Q's rows, three of 12 columns have a positive product. No pair shows it."""
    p, q = rng.standard_normal((2, n, 12))
    q[::2, 0] = np.abs(q[::2, 0]) * np.sign(q[::2, 1] * q[::2, 2])
    return p, rng.permutation(q)


def scale(rng, n=100):
    """Variance 1.04 against 0.96, in 100 dimensions."""
    return tuple(variance**0.5 * rng.standard_normal((n, 100)) for variance in (1.04, 0.96))


def one_spread(rng, n=300):
    """One of 50 normal columns has standard deviation 1.3."""
    p, q = rng.standard_normal((2, n, 50))
    q[:, 0] *= 1.3
    return p, q


@cache
def _table(data, name):
    frame = pd.read_csv(Path(data, "tabular", f"{name}.csv.gz"))
    return frame.drop(columns="target"), frame["target"]


def higgs(rng, data, n=150):
    """Background against signal."""
    rows, target = _table(data, "higgs_7500")
    return tuple(rows[target == label].sample(n, random_state=rng).to_numpy() for label in (0, 1))


def standard(data):
    """The nine problems, with the power that each aims for."""
    return {
        "Blob": (blob, 0.70),
        "Mixture": (mixture, 0.50),
        "Perturbed uniform, d = 1": (partial(perturbed_uniform, d=1, amplitude=0.2), 0.55),
        "Perturbed uniform, d = 2": (partial(perturbed_uniform, d=2, amplitude=0.4), 0.45),
        "Digit drop": (partial(digit_drop, data=data), 0.33),
        "HDGM": (hdgm, 0.80),
        "Scale": (scale, 0.70),
        "One spread": (one_spread, 0.60),
        "Higgs": (partial(higgs, data=data), 0.85),
    }


def planted(rng, data, table, change, n=300):
    """Two draws from a real table, with one change planted in the second, in a random column."""
    rows, target = _table(data, table)
    order = rng.permutation(len(rows))
    first, rest = order[:n], order[n:]
    if change == "class mix":  # a quarter of the rows come from the rarer class or the top fifth
        few = target.nunique() == 2
        chosen = target == target.value_counts().idxmin() if few else target > target.quantile(0.8)
        rest = np.concatenate([rest[: n - n // 4], rest[n:][chosen.to_numpy()[rest[n:]]]])
    a, b = (rows.iloc[side].reset_index(drop=True) for side in (first, rest[:n]))
    name = rng.choice([name for name in rows.select_dtypes("number") if a[name].nunique() > 30])
    column, some = b[name].to_numpy(float, copy=True), rng.random(n)
    low, middle, high = np.nanquantile(column, [0.16, 0.5, 0.84])
    if change == "shift":
        column += 0.1 * (high - low)
    elif change == "spread":
        column = middle + 1.25 * (column - middle)
    elif change == "shuffle":  # half of the cells lose their tie to the rest of the row
        column[some < 0.5] = rng.permutation(column[some < 0.5])
    elif change == "stuck":  # a sensor gives one reading in 6% of the rows
        column[some < 0.06] = high
    return a, b.assign(**{name: column})


def real_tables(data, tables):
    """Five kinds of change in each of the `tables`."""
    changes = ("shift", "spread", "shuffle", "stuck", "class mix")
    return {
        f"{table}: {change}": partial(planted, data=data, table=table, change=change)
        for table in tables
        for change in changes
    }


def autoregressive(rng, n=1000, memory=0.9, width=1):
    """The same AR(1) process on both sides."""
    return tuple(
        lfilter([1], [1, -memory], rng.standard_normal((2, n + 200, width)), axis=1)[:, 200:]
    )


def patients(rng, n=20, visits=8):
    """Other patients on each side, from one population, each with rows that resemble each other."""
    rows = rng.standard_normal((2, n, 1, 2)) + 0.3 * rng.standard_normal((2, n, visits, 2))
    names = np.arange(2 * n).repeat(visits).reshape(2, -1)
    return tuple(
        pd.DataFrame(side.reshape(-1, 2), columns=["x", "y"]).assign(patient=patient)
        for side, patient in zip(rows, names, strict=True)
    )


def _duplicates(rng):
    rows = rng.standard_normal((30, 3))
    return tuple(rows[rng.integers(30, size=(2, 100))])


# Both sides come from one distribution; each with the options that it needs.
NULLS = {
    "ties": (lambda rng: tuple(rng.poisson(0.7, (2, 100, 3))), {}),
    "duplicate rows": (_duplicates, {}),
    "heavy tails": (lambda rng: tuple(rng.standard_cauchy((2, 100, 3))), {}),
    "50 rows against 5,000": (lambda rng: np.split(rng.exponential(size=(5050, 2)), [50]), {}),
    "five rows a side": (lambda rng: tuple(rng.standard_normal((2, 5, 3))), {}),
    "more columns than rows": (lambda rng: tuple(rng.standard_normal((2, 10, 25))), {}),
    "1,500 rows a side, with moved particles": (
        lambda rng: tuple(rng.standard_normal((2, 1500, 3))),
        {},
    ),
    "patients, with `groups`": (patients, {"groups": "patient"}),
    "AR(1), φ = 0.9, with `time`": (autoregressive, {"time": True}),
}
