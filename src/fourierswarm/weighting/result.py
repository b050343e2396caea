"""What `balance` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from fourierswarm import records, storage
from fourierswarm._files import PathLike
from fourierswarm._notes import listed, shortened
from fourierswarm.columns.frames import TableLike
from fourierswarm.data.weights import WeightColumn
from fourierswarm.io.chunks import open_table
from fourierswarm.io.options import ReadOptions
from fourierswarm.render.json import plain
from fourierswarm.render.text import for_console, printable
from fourierswarm.weighting.weigher import Weigher

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAMES = ("the sample", "the target")
CLOSE = 0.1  # the standardised difference that is usually taken as balance


@records.record("column balance")
class ColumnBalance(NamedTuple):
    """A row of `Balance.columns`."""

    column: Hashable
    before: float
    after: float
    term: str
    importance: float


@records.record("balance")
@dataclass(frozen=True, repr=False, eq=False)
class Balance:
    """The result of `balance`. Printed, it gives the differences; a notebook shows the report.

    Attributes
    ----------
    weights : array
        One for each row of the sample, in order, with a mean of 1. They include any base weights.
    n_rows : pair of int
    n_effective : float
        The number of equally weighted rows that the weighted sample is worth.
    unmatched : float
        The share of the target that the sample cannot stand for. The weights stand for the rest.
    unmatched_columns : list
        The columns that mark those rows.
    columns : DataFrame
        Indexed by column name: the largest standardised difference from the whole target
        ``before`` and ``after`` weighting, the ``term`` that had it before, and the column's
        ``importance``, which is its share in how the weights vary.
    only_in_sample, only_in_target : list
        Columns that the other side lacks.
    set_aside : dict
        Other columns that were left out, with what each holds.
    notes : list of str

    Examples
    --------
    >>> import fourierswarm as fs
    >>> sample = {"town": ["Oslo"] * 300 + ["Lima"] * 100}
    >>> target = {"town": ["Oslo", "Lima", "Lima", "Pune"] * 100}
    >>> result = fs.balance(sample, target, random_state=0)
    >>> round(result.unmatched, 2), result.unmatched_columns
    (0.25, ['town'])
    >>> result.weigh({"town": ["Oslo", "Lima"]}).round(2)
    array([0.44, 2.67])
    """

    weights: Annotated[np.ndarray, records.Shape("rows")]
    n_rows: tuple[int, int]
    n_effective: float
    unmatched: float
    unmatched_columns: list[Hashable]
    only_in_sample: list[Hashable]
    only_in_target: list[Hashable]
    set_aside: dict[Hashable, str]
    notes: list[str]
    _columns: list[ColumnBalance]
    _weigher: Weigher
    _base: WeightColumn | None
    _mean: float

    @property
    def columns(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns).set_index("column")

    def weigh(self, rows: TableLike) -> np.ndarray:
        """Weights for more rows from the sample's source, on the scale of `weights`.

        A column of base weights is read from these rows too; base weights that came as an array
        are left for the caller to multiply by. No row gets a larger ratio than a fitted one did.
        """
        # A few rows of a file cannot show that "007" is a label.
        labels = [str(c.name) for c in self._weigher.terms.encoder.columns if c.is_category]
        chunks = self._weigher.chunks(open_table(rows, ReadOptions(text=labels)), self._base)
        return np.concatenate([weights for _, _, weights in chunks]) / self._mean

    def save(self, path: PathLike) -> None:
        """Write a file that `load` opens. It holds the weights, and no row of either table."""
        storage.write(path, records.to_saved("Balance", self))

    @classmethod
    def _restore(cls, saved: storage.Saved) -> "Balance":
        return records.from_saved(saved)

    def to_dict(self) -> dict[str, Any]:
        """The attributes but for `weights`, as plain values, as ``--json`` prints them."""
        fields = plain(replace(self, weights=np.empty(0)))
        del fields["weights"]
        return fields | {"columns": plain(self.columns)}

    def __repr__(self) -> str:
        return for_console(describe(self))

    def _repr_html_(self) -> str:
        from fourierswarm.weighting import report  # matplotlib is slow to import

        return report.fragment(self, NAMES)

    def to_html(self, names: tuple[str, str] = NAMES) -> str:
        """The report as one self-contained page, with the sides called `names`."""
        from fourierswarm.weighting import report

        return report.page(self, names)

    def plot(self) -> "Figure":
        """The standardised differences and the weights, as one matplotlib figure."""
        from fourierswarm.weighting import report

        return report.figure(self)


def verdict(result: Balance, names: tuple[str, str]) -> list[str]:
    """The headline, and what qualifies it."""
    (sample, target), n_rows, weights = names, result.n_rows[0], result.weights
    lines = [
        f"Weighted to stand for {target}, the {n_rows:,} rows of {sample} are worth "
        f"{result.n_effective:,.0f} ({result.n_effective / n_rows:.0%}).",
        f"The weights run from {weights.min():.2f} to {weights.max():.1f}.",
    ]
    columns = result.columns
    chief = columns.importance[columns.importance >= 0.1].sort_values(ascending=False)
    if len(chief) and len(columns) > 1 and result.n_effective < 0.9 * n_rows:
        lines[-1] += f" They depend most on {listed(list(map(repr, chief.index)))}."
    if result.unmatched >= 0.0005:
        marks = listed(list(map(repr, result.unmatched_columns)))
        lines.append(
            f"{result.unmatched:.1%} of {target} is unmatched: {sample} has too few rows like it "
            f"in {marks}. The weights stand for the rest."
        )
    if len(left := columns.after[columns.after > CLOSE].sort_values(ascending=False)):
        lines.append(
            f"A difference above {CLOSE} is left in {listed(list(map(repr, left.index)))}."
        )
    return lines


def describe(result: Balance, names: tuple[str, str] = NAMES, notes: bool = True) -> str:
    """The verdict, and a table of the 20 columns that differ most."""
    shown = shown_columns(result, 20)
    labels = [printable(shortened(name, 30)) for name in ["column", *shown.index]]
    cells = ["before  after  largest in"] + [
        f"{row.before:6.2f} {row.after:6.2f}  {shortened(row.term)}" for row in shown.itertuples()
    ]
    width = max(map(len, labels))
    lines = [*verdict(result, names), "", "Standardised differences:"]
    lines += [f"  {label:{width}}  {own}" for label, own in zip(labels, cells, strict=True)]
    if more := len(result.columns) - len(shown):
        lines.append(f"  and {more:,} more")
    lines += [f"note: {note}" for note in result.notes if notes]
    return "\n".join(map(printable, lines))


def shown_columns(result: Balance, most: int) -> pd.DataFrame:
    """Those that differ most, whether before or after."""
    columns = result.columns
    return columns[
        columns[["before", "after"]].max(axis=1).rank(method="first", ascending=False) <= most
    ]
