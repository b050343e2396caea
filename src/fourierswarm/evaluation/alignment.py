"""Real and generated tables brought to the same columns, each of floats or of labels."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from fourierswarm._notes import Note, listed
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.columns.inference import infer_spec
from fourierswarm.columns.labels import level_codes, level_counts
from fourierswarm.columns.names import match_names
from fourierswarm.columns.privacy import reason_to_replace
from fourierswarm.columns.spec import ColumnSpec

FEWEST_ROWS = 20  # of each table, for three folds of a detector


def align(
    tables: Mapping[str, TableLike], notes: list[Note]
) -> tuple[list[pd.DataFrame], dict[Hashable, ColumnSpec]]:
    """The tables, with the columns of the "real" one but for identifiers; and each one's spec."""
    frames = {label: as_frame(table, label) for label, table in tables.items()}
    real = frames["real"]
    for label, frame in frames.items():
        if len(frame) < FEWEST_ROWS:
            raise ValueError(
                f"scoring needs at least {FEWEST_ROWS} {label} rows: there are {len(frame)}"
            )
        frames[label] = match_names(frame, real.columns, notes)
    specs, columns = {}, {}
    for name, column in real.items():
        if reason := reason_to_replace(column, infer_spec({"real": column}, [])):
            notes.append(
                Note("set-aside", f"column {name!r} is set aside: it holds {reason}", name)
            )
        elif lacking := [label for label, frame in frames.items() if name not in frame]:
            raise ValueError(f"column {name!r} is missing from the {listed(lacking)} rows")
        else:
            sides = {label: frame[name] for label, frame in frames.items()}
            specs[name] = infer_spec(sides, notes)
            columns[name] = _values(list(sides.values()), specs[name], notes)
    if not columns:
        raise ValueError("every column holds identifiers or free text: there is nothing to score")
    parts = zip(*columns.values(), strict=True)
    return [pd.DataFrame(dict(zip(columns, own, strict=True))) for own in parts], specs


def readable(rows: pd.DataFrame, specs: Mapping[Hashable, ColumnSpec]) -> pd.DataFrame:
    """Aligned rows with their dates and booleans as themselves again."""
    rows = rows.reset_index(drop=True)
    for name, spec in specs.items():
        if spec.kind == "date":
            rows[name] = rows[name].round().to_numpy().astype("M8[s]")
        elif spec.kind == "boolean":
            rows[name] = rows[name].map({0: "False", 1: "True"})
    return rows


def _values(sides: list[pd.Series], spec: ColumnSpec, notes: list[Note]) -> list[np.ndarray]:
    if spec.kind != "category":
        return list(map(spec.to_numbers, sides))
    levels = level_counts(sides, notes).index
    return [np.array([*levels, None], object)[level_codes(side, levels)] for side in sides]
