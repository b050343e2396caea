"""The result of `evaluate_table`, as text, HTML and plain values."""

from typing import Any

from fourierswarm.evaluation.tables.outcome import TableOutcome
from fourierswarm.evaluation.tables.summary import describe
from fourierswarm.render.json import plain
from fourierswarm.render.text import for_console


class TableEvaluation(TableOutcome):
    """The result of `evaluate_table`. Printed, it gives the scores; a notebook shows the report.

    Attributes
    ----------
    verdict : Verdict
    privacy : Privacy
    rules : DataFrame
        Indexed by each rule in words: the shares of ``generated`` and ``real`` rows that break it.
    generated, floor : TableScores
        The generated rows' scores, and those that other real rows get in their place.
    nearer_to_training : float or None
        The share of generated rows whose nearest real row is a training row, rescaled as if as
        many were held out. It is a half for fresh rows, and 1 for a copy.
    held_out : bool
        Whether real rows that the generator never saw were given.
    target, utility_metric
        The column behind `utility`, and ``"auc"`` or ``"r2"``.
    n : int
        The rows on each side of the detector.
    comparison : Comparison
        `compare`'s account of what still differs, from the real rows to the generated ones.
    notes : list of str

    Examples
    --------
    >>> import fourierswarm as fs
    >>> real = {"x": [k / 7 for k in range(40)]}
    >>> result = fs.evaluate_table(real, real, held_out={"x": [k / 7 + 0.05 for k in range(40)]})
    >>> result.n, result.nearer_to_training
    (40, 1.0)
    """

    def __repr__(self) -> str:
        return for_console(describe(self))

    def _repr_html_(self) -> str:
        from fourierswarm.evaluation.tables import report  # matplotlib is slow to import

        return report.fragment(self)

    def to_html(self) -> str:
        """The report as one self-contained page."""
        from fourierswarm.evaluation.tables import report

        return report.page(self)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, as ``--json`` prints them."""
        return plain(self)
