"""How a table's rows depend on each other: as copies, in groups, or in time."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from fourierswarm.columns.labels import as_labels
from fourierswarm.data.dependence.copies import find_copies
from fourierswarm.data.dependence.times import find_time, read_times
from fourierswarm.data.dependence.units import as_units, find_unit_columns
from fourierswarm.data.dependence.view import View
from fourierswarm.data.privacy import People

# A value for each row; None to search for it; False for none. For time, True is the rows' order.
Given: TypeAlias = pd.Series | bool | None


@dataclass(frozen=True)
class Design:
    """What the user declared, or else what the rows show. Each array has a value for every row.

    Attributes
    ----------
    groups, copies : arrays, or None
        Each row's group, and its set of copies, numbered from 0 up.
    times : array, or None
    groups_column, time_column
        The columns that those came from, if any.
    identifiers : dict
        The columns that were found to name units, alike or not, with each row's unit.
    found : str or None
        What was found without being declared, in words.
    """

    n_rows: int
    groups: np.ndarray | None = None
    copies: np.ndarray | None = None
    times: np.ndarray | None = None
    groups_column: Hashable | None = None
    time_column: Hashable | None = None
    identifiers: dict[Hashable, np.ndarray] = field(default_factory=dict)
    found: str | None = None

    @classmethod
    def of(
        cls,
        view: View,
        groups: Given = None,
        time: Given = None,
        *,
        outcomes: list[Hashable] | None = None,
        sampled_share: float = 1.0,
    ) -> Self:
        """Take what is given, and search for the rest. Declared groups or time end the search.

        Serial dependence is sought in the `outcomes`, or else in all the measured columns. The view
        holds a `sampled_share` of the rows.
        """
        design = cls(len(view))
        if isinstance(groups, pd.Series):
            design = replace(design, groups=as_units(as_labels(groups)), groups_column=groups.name)
        if isinstance(time, pd.Series):
            design = replace(design, times=read_times(time), time_column=time.name)
        elif time is True:
            design = replace(design, times=np.arange(len(view), dtype=float))
        if groups is None:
            design = design._with_units(view, sampled_share)
        if time is None and design.groups is None:
            design = design._with_time(view, view.measured if outcomes is None else outcomes)
        return design

    @property
    def units(self) -> np.ndarray | None:
        """Each row's group, or else its set of copies."""
        return self.copies if self.groups is None else self.groups

    @property
    def people(self) -> People:
        """Who the rows are about, as far as the search went."""
        units = [own for own in (self.groups, self.copies) if own is not None]
        return People([*units, *self.identifiers.values()], list(self.identifiers))

    @property
    def is_independent(self) -> bool:
        return self.units is None and self.times is None

    def take(self, rows: np.ndarray) -> Self:
        """For only the rows with these numbers."""
        groups, copies = (
            None if x is None else as_units(x[rows]) for x in (self.groups, self.copies)
        )
        times = None if self.times is None else self.times[rows]
        identifiers = {name: units[rows] for name, units in self.identifiers.items()}
        taken = replace(self, groups=groups, copies=copies, times=times, identifiers=identifiers)
        return replace(taken, n_rows=len(rows))

    def hold_out(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Mark about `count` rows, random ones or the latest. A unit or a time is never divided."""
        order = rng.random(self.n_rows) if self.times is None else self.times
        if self.units is not None:
            by_unit = pd.Series(order).groupby(self.units)
            first_or_typical = by_unit.first() if self.times is None else by_unit.median()
            order = first_or_typical.rank(method="first").to_numpy()[self.units]
        held = (order >= np.sort(order)[-max(count, 1)]) & (order > order.min())
        if not held.any():
            name = "time" if self.groups is None else "groups"
            raise ValueError(f"{name} has only one value, so no rows can be held out by it")
        return held

    def _with_units(self, view: View, sampled_share: float) -> Self:
        columns = find_unit_columns(view)
        copies = find_copies(view, sampled_share)
        design = replace(self, copies=copies, identifiers={c.name: c.units for c in columns})
        alike = next((column for column in columns if column.are_alike), None)
        if alike and self.times is None:
            found = (
                f"rows with the same {alike.name!r} are alike, so they count as "
                f"{alike.units.max() + 1:,} groups (groups=False takes them as independent)"
            )
            return replace(design, groups=alike.units, groups_column=alike.name, found=found)
        if copies is None:
            return design
        found = (
            f"{len(copies) - copies.max() - 1:,} of {len(copies):,} rows are copies of others, so "
            "they add no evidence (groups=False takes them as independent)"
        )
        return replace(design, found=found)

    def _with_time(self, view: View, names: list[Hashable]) -> Self:
        if self.copies is not None:  # a copy beside its original would pass for a series
            firsts = np.unique(self.copies, return_index=True)[1]
            if not find_time(view.take(np.sort(firsts)), names):
                return self
        if not (time := find_time(view, names)):
            return self
        column, times = time
        order = "the order that they stand in" if column is None else f"the order of {column!r}"
        found = (
            f"the rows are serially dependent in {order}, so they count as a time series "
            "(time=False takes them as independent)"
        )
        return replace(self, times=times, time_column=column, found=found)
