"""What `compare` returns."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fourierswarm.render.text import for_console
from fourierswarm.twosample.summary import describe


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare`. Printed, it gives the verdict; a notebook shows the report.

    Attributes
    ----------
    pvalue : float
        Never 0: its floor is set by the number of permutations.
    reject : bool
        Whether `pvalue` is at most `level`, and `effect` at least `min_effect`.
    statistic : float
        The unbiased MMD² under the learned kernel, on held-out rows.
    effect, effect_interval
        The held-out AUC of the learned witness, with a 95% interval: 0.5 if it cannot tell a row's
        side, 1 if it always can. A better witness may exist, so read it as "at least".
    columns : DataFrame
        Indexed by column name, most suspect first: the adjusted ``pvalue``, the ``score`` behind
        it, the ``partner`` if it is a relation that changed, and the ``change`` in words.
    typical_a, typical_b : DataFrame
        The held-out rows that the witness finds most typical of each side.
    pool_pvalue, moved_pvalue, moved_share : float
        The two tests that `pvalue` joins, and the share of the level that the second gets.
    n_rows : pair of int
    only_in_a, only_in_b : list
        Columns that the other side lacks.
    set_aside : dict
        Columns that always differ, with the reason for each.
    notes : list of str
        Everything that was left out or looks doubtful.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> a, b = {"town": ["Oslo", "Lima"] * 50}, {"town": ["Oslo", "Pune"] * 50}
    >>> result = fs.compare(a, b, random_state=0)
    >>> result.reject, round(result.pvalue, 3)
    (True, 0.001)
    >>> "town" in result.to_html()
    True
    """

    pvalue: float
    reject: bool
    statistic: float
    effect: float
    effect_interval: tuple[float, float]
    level: float
    min_effect: float | None
    n_rows: tuple[int, int]
    n_permutations: int
    pool_pvalue: float
    moved_pvalue: float
    moved_share: float
    columns: pd.DataFrame
    typical_a: pd.DataFrame
    typical_b: pd.DataFrame
    only_in_a: list[Hashable]
    only_in_b: list[Hashable]
    set_aside: dict[Hashable, str]
    notes: list[str]
    _samples: list[pd.DataFrame]  # of the top columns, for the report's plots
    _witness: list[np.ndarray]

    def __repr__(self) -> str:
        return for_console(describe(self))

    def _repr_html_(self) -> str:
        from fourierswarm.twosample import report  # matplotlib is slow to import

        return report.fragment(self)

    def to_html(self, names: tuple[str, str] = ("a", "b")) -> str:
        """The report as one self-contained page, with the sides called `names`."""
        from fourierswarm.twosample import report

        return report.page(self, names)
