"""The user's weights for the rows: read, checked, and scaled."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from fourierswarm._notes import notify
from fourierswarm.columns.names import find_column
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.data.alignment import LABELS, Key, is_name
from fourierswarm.records import record


@record("weight column")
@dataclass(frozen=True)
class WeightColumn:
    """The column that holds one side's weights, and the `unit` that they are divided by."""

    name: Hashable
    label: str
    unit: float = 1.0

    def read(self, frame: pd.DataFrame, first_row: int = 0) -> np.ndarray:
        weights = ColumnSpec("number").to_numbers(frame[self.name], first_row)
        if (bad := ~np.isfinite(weights)).any():
            raise ValueError(
                f"the weight in row {first_row + bad.argmax() + 1} of {self.label} is "
                f"{weights[bad.argmax()]}: every row needs a finite one"
            )
        return weights / self.unit


def weights_by_side(weights: Key) -> list[object]:
    """What was given for a and for b: each a column's name, an array, or None."""
    if weights is None or is_name(weights):
        return [weights, weights]
    pair: list[object] = list(islice(weights, 3)) if isinstance(weights, Iterable) else []
    if len(pair) != 2 or any(isinstance(each, float) for each in pair):
        raise ValueError("weights must be a column's name, or a pair: a's weights and b's, or None")
    return pair


def read_weights(
    frames: list[pd.DataFrame], given: list[object]
) -> tuple[np.ndarray | None, list[WeightColumn | None]]:
    """The weights of a's rows and then b's, if they are weighted; and each side's column."""
    if all(each is None for each in given):
        return None, [None, None]
    names, is_shared = frames[0].columns.union(frames[1].columns, sort=False), given[0] is given[1]
    arrays, columns = [np.ones(len(frame)) for frame in frames], list[WeightColumn | None]()
    for side, (label, frame, own) in enumerate(zip(LABELS, frames, given, strict=True)):
        name = find_column(own, names if is_shared else frame.columns) if is_name(own) else None
        if name is not None and name not in frame:
            text = f"{label} has no column {name!r}, so each of its rows has the weight 1"
            notify(text)
        if own is None or (name is not None and name not in frame):
            columns.append(None)
            continue
        source = _as_column(own, frame, label) if name is None else frame[name]
        weights = WeightColumn(source.name, label).read(source.to_frame())
        unit = float(np.abs(weights).max()) or 1.0
        arrays[side] = weights / unit
        if arrays[side].sum() <= 1e-9:
            raise ValueError(f"the weights of {label} must add up to more than zero")
        columns.append(WeightColumn(name, label, unit))
    return np.concatenate(arrays), columns


def _as_column(weights: object, frame: pd.DataFrame, label: str) -> pd.Series:
    values = np.asarray(weights)
    if values.shape not in ((len(frame),), (len(frame), 1)):
        raise ValueError(
            f"{label} has {len(frame):,} rows, but its weights have the shape {values.shape}"
        )
    if not isinstance(weights, pd.Series):
        return pd.Series(values.ravel(), name="weights")
    indexes = weights.index, frame.index
    is_reordered = indexes[1].isin(indexes[0]).all()
    is_unrelated = not any(isinstance(index, pd.RangeIndex) for index in indexes)
    if not indexes[0].equals(indexes[1]) and (is_reordered or is_unrelated):
        raise ValueError(
            f"the weights of {label} have another index than its rows: "
            "reindex them, or give them as an array"
        )
    return weights.rename("weights")
