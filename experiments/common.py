"""What the checks of the theory share."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import fourierswarm as fs


class Finding(NamedTuple):
    """A check's picture, one line of what it measured, and the same numbers by name."""

    figure: Figure
    text: str
    numbers: dict


def panels(columns, rows=1, width=3.7, height=3.2, **options):
    """A figure and its axes."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def two_samples(p, q):
    """The rows of both samples, with labels +1 and −1."""
    return np.concatenate([p, q]), np.repeat([1, -1], [len(p), len(q)])


def pair_sgd(data, start, n_steps, rng, **options):
    """The engine's one-pair SGD on the risk, in the data's own units: the particles at the end."""
    kernel = fs.learn_kernel(
        *data,
        base=start,
        method="pair",
        n_steps=n_steps,
        standardize=False,
        random_state=rng,
        **options,
    )
    return kernel.frequencies


def slope(sizes, values):
    """The exponent of the best power law."""
    return np.polyfit(np.log(sizes), np.log(values), 1)[0]
