"""Results as HTML that needs no other file, no script and no network."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from markupsafe import Markup

from fourierswarm.reports import plots, synthetic
from fourierswarm.reports.comparison import verdict
from fourierswarm.reports.text import printable

if TYPE_CHECKING:
    from fourierswarm.evaluation.tables import TableEvaluation
    from fourierswarm.twosample.result import Comparison

_LISTED, _SHOWN_COLUMNS, _PLOTTED_COLUMNS = 30, 8, 60
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fourierswarm.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
)


def page(result: "Comparison", names: tuple[str, str]) -> str:
    """A whole page."""
    return _TEMPLATES.get_template("page.html").render(
        _content(result, names), body="comparison.html"
    )


def fragment(result: "Comparison") -> str:
    """The page's body, for a notebook."""
    return _TEMPLATES.get_template("comparison.html").render(_content(result, ("a", "b")))


def evaluation(result: "TableEvaluation", whole: bool = True) -> str:
    """A generated table's report: a `whole` page, or its body for a notebook."""
    comparison, (real, made) = result.comparison, result._samples
    caption = "Generated rows should lie no nearer than other real rows do."
    return _TEMPLATES.get_template("page.html" if whole else "evaluation.html").render(
        body="evaluation.html",
        result=result,
        names=synthetic.NAMES,
        colours=plots.COLOURS,
        scores=synthetic.score_rows(result),
        caution=synthetic.CAUTION,
        verdict=verdict(comparison, synthetic.NAMES),
        differences=_cards(comparison) if comparison.reject else [],
        nearness=[
            (
                "Distance to the nearest training row",
                caption,
                plots.plot(list(map(pd.Series, result._distances))),
            )
        ],
        columns=[
            (name, "", plots.plot([real[name], made[name]]))
            for name in real.columns[:_PLOTTED_COLUMNS]
        ],
        unshown=max(real.shape[1] - _PLOTTED_COLUMNS, 0),
    )


def _content(result: "Comparison", names: tuple[str, str]) -> dict[str, Any]:
    differ = result.pvalue <= result.level
    shown = result.columns.index[:_SHOWN_COLUMNS]
    return {
        "result": result,
        "names": names,
        "colours": plots.COLOURS,
        "differ": differ,
        "verdict": verdict(result, names),
        "cards": _cards(result) if differ else [],
        "columns": list(result.columns.head(_LISTED).itertuples(name=None)),
        "shown": list(shown),
        "typical": [
            [(label, *map(_cell, cells)) for label, *cells in rows[shown].itertuples(name=None)]
            for rows in (result.typical_a, result.typical_b)
        ],
    }


def _cards(result: "Comparison") -> list[tuple[Hashable, str, str]]:
    """A title, a caption and a plot for each changed column or pair, and for the witness."""
    cards, drawn = [], set()
    for name, pvalue, _, partner, change in result.columns.itertuples(name=None):
        sampled = all(each in result._samples[0] for each in (name, partner) if each is not None)
        if pvalue > result.level or not sampled or (partner, name) in drawn:
            continue
        drawn.add((name, partner))
        partners = None if partner is None else [sample[partner] for sample in result._samples]
        cards.append(
            (name, change, plots.plot([sample[name] for sample in result._samples], partners))
        )
    if min(map(len, result._witness)) > 20:
        caption = (
            "One learned score for each held-out row: the less overlap, the larger the difference."
        )
        cards.append(
            ("All columns together", caption, plots.plot(list(map(pd.Series, result._witness))))
        )
    return cards


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e6 else str(value)[:60]
