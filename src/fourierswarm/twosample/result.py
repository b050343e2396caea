"""What `compare` returns."""

from typing import TYPE_CHECKING, Any

from fourierswarm.render.json import plain
from fourierswarm.render.text import for_console
from fourierswarm.twosample.outcome import Outcome
from fourierswarm.twosample.summary import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Outcome):
    """The result of `compare`. Printed, it gives the verdict; a notebook shows the report.

    Attributes
    ----------
    pvalue, min_pvalue : float
        The p-value, and the smallest that these rows and permutations could give. If that is over
        the `level`, the test cannot tell.
    reject : bool
        Whether `pvalue` is at most `level`, and `effect` at least `min_effect`; or a column is
        gone, has collapsed or has doubled; or, if `strict`, whether `schema` has anything.
    culprits : list
        The fewest columns that account for the difference, worst first.
    alternatives : dict
        For a culprit that the data cannot tell from other columns, those columns.
    effect, effect_interval
        The AUC with which a model tells the sides of held-out rows, with a 95% interval: 0.5 if it
        cannot, 1 if it always can. A better model may exist, so read it as "at least".
    columns : DataFrame
        Indexed by column name, most suspect first: the adjusted ``pvalue``, the ``score`` behind
        it, the ``partner`` if it is a relation that changed, the ``change`` in words, and the
        ``effect``, which is the AUC of this column alone or with its partner.
    schema : dict
        The columns that are missing, new, retyped, respelled, collapsed or doubled, in words.
    segments : DataFrame
        With `by`, indexed by segment, most suspect first: the adjusted ``pvalue``, the ``effect``
        of its most suspect column, its ``culprits``, and the first one's ``change`` in words.
    dependence : str or None
        How the rows were found to depend on each other, and so were tested.
    typical_a, typical_b : DataFrame
        With `examples`, the held-out rows that are most typical of each side.
    statistic : float
        The unbiased MMD² under the learned kernel, on held-out rows.
    pool_pvalue, moved_pvalue, moved_share : float
        The two tests that `pvalue` joins, and the share of the level that the second gets.
    n_rows : pair of int
    n_effective : pair of float, or None
        With `weights` or `adjust`, the number of equally weighted rows that each side is worth.
    adjusted_for : list
    only_in_a, only_in_b : list
        Columns that the other side lacks.
    set_aside : dict
        Columns of which only the gaps are compared, with the reason for each.
    notes : list of str
        Everything that was left out or looks doubtful.

    Examples
    --------
    >>> import fourierswarm as fs
    >>> a, b = {"town": ["Oslo", "Lima"] * 50}, {"town": ["Oslo", "Pune"] * 50}
    >>> result = fs.compare(a, b, random_state=0)
    >>> result.reject, result.culprits
    (True, ['town'])
    >>> result.columns.loc["town", "change"]
    "label renamed: 'Lima' → 'Pune' (50.0% of rows)"
    >>> figure = result.plot()
    """

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, as ``--json`` prints them."""
        return plain(self)

    def __repr__(self) -> str:
        return for_console(describe(self))

    def _repr_html_(self) -> str:
        from fourierswarm.twosample import report  # matplotlib is slow to import

        return report.fragment(self)

    def to_html(self, names: tuple[str, str] = ("a", "b")) -> str:
        """The report as one self-contained page, with the sides called `names`."""
        from fourierswarm.twosample import report

        return report.page(self, names)

    def plot(self, names: tuple[str, str] = ("a", "b")) -> "Figure":
        """The changed columns and pairs on both sides, as one matplotlib figure."""
        from fourierswarm.twosample import report

        return report.figure(self, names)
