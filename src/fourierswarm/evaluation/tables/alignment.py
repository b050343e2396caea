"""Real and generated tables brought to the same columns, each of floats or of labels."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fourierswarm._notes import listed, notify
from fourierswarm.columns.frames import TableLike, as_frame, is_table
from fourierswarm.columns.inference import infer_spec, spec_of
from fourierswarm.columns.labels import as_labels, level_codes, level_counts
from fourierswarm.columns.names import find_column
from fourierswarm.columns.precision import as_recorded
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.columns.zones import to_local, zone_of
from fourierswarm.data.dependence.units import names_people
from fourierswarm.data.dependence.view import View
from fourierswarm.data.design import Design
from fourierswarm.data.identifiers import identifying_content
from fourierswarm.data.privacy import RARE_LABEL
from fourierswarm.data.schemas import Schema
from fourierswarm.rules.expressions import RuleTable

FEWEST_ROWS = 20  # of each table, for three folds of a detector


class AlignedTables(NamedTuple):
    """The real, the generated and any held-out rows. Each row's index is its place in its table.

    Attributes
    ----------
    frames : list of DataFrame
        With the same columns. A vector is its components, times are in seconds, and zoned dates
        are on the real table's clock.
    kinds : dict
    set_aside : dict
        For each column of identifiers or free text, its cells in each table.
    personal : list
        The columns that name people.
    designs : list of Design
    """

    frames: list[pd.DataFrame]
    kinds: dict[Hashable, str]
    set_aside: dict[Hashable, list[pd.Series]]
    personal: list[Hashable]
    designs: list[Design]

    def units(self, table: int, rows: pd.DataFrame) -> np.ndarray:
        """The unit of each of these `rows` of a `table`. An independent row is its own."""
        units = self.designs[table].units
        return rows.index.to_numpy() if units is None else units[rows.index]

    def for_rules(self, rows: pd.DataFrame) -> RuleTable:
        values = [
            cells.to_numpy(float)
            if cells.dtype.kind == "f"
            else cells.to_numpy(object, na_value=None)
            for _, cells in rows.items()
        ]
        kinds = [None if kind in ("vector", "huge") else kind for kind in self.kinds.values()]
        return RuleTable(list(rows), kinds, values)

    def withheld(self, name: Hashable) -> set[object]:
        """A column's real values that too few people share."""
        rare, shared = set(), set()
        for frame, design in zip(self.frames[::2], self.designs[::2], strict=True):
            may_show = design.people.may_show(frame[name])
            rare |= set(frame[name][~may_show].dropna().unique())
            shared |= set(frame[name][may_show].unique())
        return rare - shared

    def shown(self, sides: list[pd.DataFrame]) -> list[pd.DataFrame]:
        """Rows for a report: with dates as dates again, and no rare value that it would name."""
        sides = [rows.reset_index(drop=True) for rows in sides]
        for name, kind in self.kinds.items():
            real = self.frames[0][name]
            is_label = real.dtype.kind != "f"
            if is_label or real.nunique() <= 8:  # a plot names so few numbers
                rare = self.withheld(name)
                usual = RARE_LABEL if is_label else real[~real.isin(rare)].mode().min()
                for rows in sides:
                    rows[name] = rows[name].mask(rows[name].isin(rare), usual)
            for rows in sides if kind == "date" else ():
                rows[name] = rows[name].round().to_numpy().astype("M8[s]")
        return sides


def align(tables: Mapping[str, TableLike], ignore: Iterable[Hashable]) -> AlignedTables:
    """The tables, with the columns of the "real" one but for identifiers and those to `ignore`."""
    frames = _matched(tables)
    ignored = [find_column(name, list(frames["real"])) for name in ignore]
    wanted = [name for name in frames["real"] if name not in ignored]
    real, *others = frames.values()
    views = [View([real], wanted, {name: spec_of(real[name]) for name in wanted})]
    views += [View([frame], [name for name in wanted if name in frame]) for frame in others]
    # Time is not sought: generated rows stand for the whole period, and not for its end.
    designs = [Design.of(view, time=False) for view in views]
    people = designs[0].people
    kinds: dict[Hashable, str] = {}
    columns: dict[Hashable, list[np.ndarray]] = {}
    set_aside: dict[Hashable, list[pd.Series]] = {}
    for name in wanted:
        if content := identifying_content(views[0], name, people):
            notify(f"column {name!r} is set aside: it holds {content}")
            set_aside[name] = [_identifiers(frame, name, views[0]) for frame in frames.values()]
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
    aligned = [pd.DataFrame(own).set_axis(names, axis=1) for own in parts]
    personal = [name for name in {*set_aside, *people.columns} if names_people(views[0], name)]
    return AlignedTables(aligned, kinds, set_aside, personal, designs)


def _matched(tables: Mapping[str, TableLike]) -> dict[str, pd.DataFrame]:
    frames = {label: as_frame(table, label) for label, table in tables.items()}
    schema = Schema.of(frames["real"], is_table(tables["real"]))
    for label, frame in frames.items():
        if len(frame) < FEWEST_ROWS:
            raise ValueError(
                f"scoring needs at least {FEWEST_ROWS} {label} rows: there are {len(frame)}"
            )
        frames[label] = schema.match(frame, is_table(tables[label]), ("real", label)).frame
    return frames


def _identifiers(frame: pd.DataFrame, name: Hashable, real: View) -> pd.Series:
    """As labels, or as numbers if the real ones are. A table need not have the column."""
    cells = frame[name] if name in frame else pd.Series([None] * len(frame))
    labels = as_labels(cells).astype(object).reset_index(drop=True)
    is_number = real.spec(name).kind == "number" or real.frames[0][name].dtype.kind in "iuf"
    if is_number and not real.spec(name).origin:
        return pd.to_numeric(labels, errors="coerce").astype(float)
    return labels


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
