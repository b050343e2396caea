"""A generated table's evaluation as HTML, with plots."""

from pathlib import Path

import pandas as pd

from fourierswarm.evaluation.tables.outcome import TableOutcome
from fourierswarm.evaluation.tables.summary import CAUTION, NAMES, score_rows, verdict_lines
from fourierswarm.render import html, plots
from fourierswarm.twosample.report import cards
from fourierswarm.twosample.summary import verdict


def page(result: TableOutcome) -> str:
    """A whole page."""
    return html.page(" against ".join(NAMES), fragment(result))


def fragment(result: TableOutcome) -> str:
    """The page's body, for a notebook."""
    comparison, (real, made) = result.comparison, result._samples
    caption = "Generated rows should lie no nearer than other real rows do."
    distances = plots.plot(list(map(pd.Series, result._distances)))
    plotted_columns = 60  # each plot takes a tenth of a second
    return html.fragment(
        Path(__file__).with_suffix(".html"),
        result=result,
        names=NAMES,
        opening=verdict_lines(result),
        rules=list(result.rules.itertuples(name=None)),
        scores=score_rows(result),
        caution=CAUTION,
        verdict=verdict(comparison, NAMES),
        differences=cards(comparison) if comparison.reject else [],
        nearness=[("Distance to the nearest training row", caption, distances)],
        columns=[
            (name, "", plots.plot([real[name], made[name]]))
            for name in real.columns[:plotted_columns]
        ],
        unshown=max(real.shape[1] - plotted_columns, 0),
    )
