"""A comparison as HTML, with plots."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fourierswarm.render import html, plots
from fourierswarm.twosample.summary import verdict

if TYPE_CHECKING:
    from fourierswarm.twosample.result import Comparison

_LISTED_COLUMNS = 30  # more would bury the typical rows below them
_SHOWN_COLUMNS = 8  # of a typical row: what fits across a page


def page(result: "Comparison", names: tuple[str, str]) -> str:
    """A whole page."""
    return html.page(" against ".join(map(str, names)), fragment(result, names))


def fragment(result: "Comparison", names: tuple[str, str] = ("a", "b")) -> str:
    """The page's body, for a notebook."""
    differ = result.pvalue <= result.level
    shown = result.columns.index[:_SHOWN_COLUMNS]
    return html.fragment(
        Path(__file__).with_suffix(".html"),
        result=result,
        names=names,
        differ=differ,
        verdict=verdict(result, names),
        cards=cards(result) if differ else [],
        columns=list(result.columns.head(_LISTED_COLUMNS).itertuples(name=None)),
        shown=list(shown),
        typical=[
            [(label, *map(_cell, cells)) for label, *cells in rows[shown].itertuples(name=None)]
            for rows in (result.typical_a, result.typical_b)
        ],
    )


def cards(result: "Comparison") -> list[tuple[Hashable, str, str]]:
    """A title, a caption and a plot for each changed column or pair, and for the witness."""
    found, drawn = [], set()
    for name, pvalue, _, partner, change in result.columns.itertuples(name=None):
        sampled = all(each in result._samples[0] for each in (name, partner) if each is not None)
        if pvalue > result.level or not sampled or (partner, name) in drawn:
            continue
        drawn.add((name, partner))
        partners = None if partner is None else [sample[partner] for sample in result._samples]
        found.append(
            (name, change, plots.plot([sample[name] for sample in result._samples], partners))
        )
    if min(map(len, result._witness)) > 20:
        caption = (
            "One learned score for each held-out row: the less overlap, the larger the difference."
        )
        found.append(
            ("All columns together", caption, plots.plot(list(map(pd.Series, result._witness))))
        )
    return found


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e6 else str(value)[:60]
