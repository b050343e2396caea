"""Real and generated tables brought to the same columns, each of floats or of labels."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.columns.frames import TableLike, as_frame
from fourierswarm.columns.inference import infer_spec, spec_of
from fourierswarm.columns.labels import level_codes, level_counts
from fourierswarm.columns.names import find_column, match_names
from fourierswarm.columns.precision import as_recorded
from fourierswarm.columns.privacy import reason_to_replace
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.columns.zones import to_local, zone_of
from fourierswarm.rules.expressions import Columns

FEWEST_ROWS = 20  # of each table, for three folds of a detector


class Aligned(NamedTuple):
    """Frames with the same columns, and each column's kind. A vector is its components.

    Times are in seconds, and zoned dates on the real table's clock. For each column of text that
    is set aside, `reused` says which cells of each other table hold one of the real table's values.
    """

    frames: list[pd.DataFrame]
    kinds: dict[Hashable, str]
    reused: dict[Hashable, dict[str, np.ndarray]]

    def for_rules(self, rows: pd.DataFrame) -> Columns:
        values = [
            cells.to_numpy(float)
            if cells.dtype.kind == "f"
            else cells.to_numpy(object, na_value=None)
            for _, cells in rows.items()
        ]
        kinds = [None if kind in ("vector", "huge") else kind for kind in self.kinds.values()]
        return Columns(list(rows), kinds, values)

    def readable(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with their dates as dates again."""
        rows = rows.reset_index(drop=True)
        for name in (name for name, kind in self.kinds.items() if kind == "date"):
            rows[name] = rows[name].round().to_numpy().astype("M8[s]")
        return rows


def align(tables: Mapping[str, TableLike], ignore: Iterable[Hashable]) -> Aligned:
    """The tables, with the columns of the "real" one but for identifiers and those to `ignore`."""
    frames = {label: as_frame(table, label) for label, table in tables.items()}
    real = frames["real"]
    for label, frame in frames.items():
        if len(frame) < FEWEST_ROWS:
            raise ValueError(
                f"scoring needs at least {FEWEST_ROWS} {label} rows: there are {len(frame)}"
            )
        frames[label] = match_names(frame, real.columns)
    ignored = [find_column(name, list(real)) for name in ignore]
    kinds: dict[Hashable, str] = {}
    columns: dict[Hashable, list[np.ndarray]] = {}
    reused: dict[Hashable, dict[str, np.ndarray]] = {}
    for name, column in real.items():
        if name in ignored:
            continue
        if reason := reason_to_replace(column, spec_of(column)):
            text = f"column {name!r} is set aside: it holds {reason}"
            reused[name] = _reused(name, frames)
            if n_reused := np.sum(reused[name].get("generated", 0)):
                text += f", and {n_reused:,} generated rows have one of its real values"
            notify(text)
        elif lacking := [label for label, frame in frames.items() if name not in frame]:
            raise ValueError(f"column {name!r} is missing from the {listed(lacking)} rows")
        else:
            sides = {label: frame[name] for label, frame in frames.items()}
            spec = infer_spec(sides)
            own = _columns(name, list(sides.values()), spec)
            columns |= own
            kinds |= dict.fromkeys(own, "huge" if spec.origin else spec.kind)
    if not columns:
        raise ValueError("every column is ignored, or holds identifiers or free text")
    names = pd.Index(list(columns), object, tupleize_cols=False)
    parts = (dict(enumerate(own)) for own in zip(*columns.values(), strict=True))
    return Aligned([pd.DataFrame(own).set_axis(names, axis=1) for own in parts], kinds, reused)


def _reused(name: Hashable, frames: Mapping[str, pd.DataFrame]) -> dict[str, np.ndarray]:
    """Numbers are left out, since made-up record numbers often meet real ones."""
    known = frames["real"][name].dropna().astype(object)
    if pd.api.types.infer_dtype(known) != "string":
        return {}
    return {
        label: frame[name].astype(object).isin(known).to_numpy()
        for label, frame in frames.items()
        if label != "real" and name in frame
    }


def _columns(
    name: Hashable, sides: list[pd.Series], spec: ColumnSpec
) -> dict[Hashable, list[np.ndarray]]:
    if spec.kind == "category":
        levels = level_counts(sides).index
        return {
            name: [np.array([*levels, None], object)[level_codes(own, levels)] for own in sides]
        }
    numbers = [as_recorded(spec.to_numbers(side), side.dtype) for side in sides]
    if spec.kind == "vector":
        return {f"{name}[{k}]": [own[:, k] for own in numbers] for k in range(spec.width)}
    if spec.kind == "boolean":
        words = np.array(["False", "True", None], object)
        return {name: [words[np.nan_to_num(own, nan=2).astype(int)] for own in numbers]}
    zone = zone_of(sides[0]) if spec.kind == "date" else None
    return {name: [to_local(own, zone) for own in numbers]}
