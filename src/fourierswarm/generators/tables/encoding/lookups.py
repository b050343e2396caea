"""Lookup rules kept by construction: a town too rare for a code is drawn within its row's state."""

import numpy as np
import pandas as pd

from fourierswarm.generators.tables.encoding.codec import ColumnCodec
from fourierswarm.rules.types import Lookup


def fitting_labels(
    rule: Lookup,
    codec: ColumnCodec,
    drawn: np.ndarray,
    wanted: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Rare labels of the `rule`'s source, drawn again among those with the `wanted` targets."""
    labels, counts = codec.rare_labels()
    choices, fitting = _places_by_value(rule.labels_for(labels)), drawn.copy()
    for target, rows in _places_by_value(wanted).items():
        if (own := choices.get(target)) is not None:
            fitting[rows] = labels[rng.choice(own, len(rows), p=counts[own] / counts[own].sum())]
    # A label that the rule does not know, such as a made-up one, keeps its share.
    return np.where(pd.isna(rule.labels_for(drawn)), drawn, fitting)


def _places_by_value(values: np.ndarray) -> dict[object, np.ndarray]:
    return pd.Series(values).groupby(values, sort=False).indices
