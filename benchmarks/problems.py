"""Two-sample problems. Each maps a random generator to the two sides."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd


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
def read(data, name):
    """A public table's features and target."""
    frame = pd.read_csv(Path(data, "tabular", f"{name}.csv.gz"))
    return frame.drop(columns="target"), frame["target"]


def higgs(rng, data, n=150):
    """Background against signal."""
    rows, target = read(data, "higgs_7500")
    return tuple(rows[target == label].sample(n, random_state=rng).to_numpy() for label in (0, 1))


def standard(data):
    """The nine problems of the literature."""
    return {
        "Blob": blob,
        "Mixture": mixture,
        "Perturbed uniform, d = 1": partial(perturbed_uniform, d=1, amplitude=0.2),
        "Perturbed uniform, d = 2": partial(perturbed_uniform, d=2, amplitude=0.4),
        "Digit drop": partial(digit_drop, data=data),
        "HDGM": hdgm,
        "Scale": scale,
        "One spread": one_spread,
        "Higgs": partial(higgs, data=data),
    }


def planted(rng, data, table, change, n=300):
    """Two draws from a real table, with one change planted in the second, in a random column."""
    rows, target = read(data, table)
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


FAULTS = ("unit", "default", "rounding", "gaps", "shift", "relabel", "join", "selection")


def faulty(rng, data, table, fault, n=1000):
    """Two draws from a real table, the second with one fault; and the faulty column's name."""
    rows, _ = read(data, table)
    drawn = rows.iloc[rng.choice(len(rows), 2 * n, replace=False)]
    a, b = drawn[:n], drawn[n:]
    numbers = [name for name in a.select_dtypes("number") if a[name].nunique() > 20]
    labels = [name for name in a.select_dtypes(exclude="number") if a[name].nunique() > 1]
    name = rng.choice(labels if fault == "relabel" else numbers)
    column, some = b[name], rng.random(n) < 0.2
    step = 10 ** np.ceil(np.log10(column.std() / 3)) if name in numbers else None
    if fault == "selection":  # b lacks most rows from the column's lower half
        rest = rows.drop(a.index)
        chances = np.where(rest[name] < column.median(), 0.2, 1)
        return (
            a,
            rest.iloc[rng.choice(len(rest), n, replace=False, p=chances / chances.sum())],
            name,
        )
    faults = {
        "unit": lambda: column * 100,
        "default": lambda: column.mask(some, -1 if column.eq(0).any() else 0),
        "rounding": lambda: (column / step).round() * step,
        "gaps": lambda: column.mask(some),
        "shift": lambda: column + 0.4 * column.std(),
        "relabel": lambda: column.replace(column.mode()[0], "other"),
        "join": lambda: rng.permutation(column),
    }
    return a, b.assign(**{name: faults[fault]()}), name


def _duplicates(rng):
    rows = rng.standard_normal((30, 3))
    return tuple(rows[rng.integers(30, size=(2, 100))])


# Both sides come from one distribution.
NULLS = {
    "ties": lambda rng: tuple(rng.poisson(0.7, (2, 100, 3))),
    "duplicate rows": _duplicates,
    "heavy tails": lambda rng: tuple(rng.standard_cauchy((2, 100, 3))),
    "50 rows against 5,000": lambda rng: np.split(rng.exponential(size=(5050, 2)), [50]),
    "five rows a side": lambda rng: tuple(rng.standard_normal((2, 5, 3))),
    "more columns than rows": lambda rng: tuple(rng.standard_normal((2, 10, 25))),
}
