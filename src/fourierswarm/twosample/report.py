"""A comparison in pictures: as an HTML page, or as a matplotlib figure."""

import math
import textwrap
from collections.abc import Hashable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fourierswarm.render import html, plots
from fourierswarm.render.text import printable
from fourierswarm.twosample.outcome import Outcome
from fourierswarm.twosample.summary import column_pvalue, verdict


def page(result: Outcome, names: tuple[str, str]) -> str:
    """A whole page."""
    return html.page(" against ".join(map(str, names)), fragment(result, names))


def fragment(result: Outcome, names: tuple[str, str] = ("a", "b")) -> str:
    """The page's body, for a notebook."""
    differ = result._differs_as_a_whole
    shown_columns = 8  # of a typical row: what fits across a page
    shown = [name for name in result.columns.index if name in result.typical_a][:shown_columns]
    listed_columns = 30  # more would bury the typical rows below them
    columns = [
        (name, pvalue <= result.level, column_pvalue(result, pvalue), effect, change)
        for name, pvalue, _, _, change, effect in result.columns[:listed_columns].itertuples()
    ]
    return html.fragment(
        Path(__file__).with_suffix(".html"),
        result=result,
        names=names,
        differ=differ,
        verdict=verdict(result, names),
        cards=cards(result) if differ else [],
        columns=columns,
        shown=shown,
        segments=list(result.segments[:listed_columns].itertuples(name=None)),
        typical=[
            [(label, *map(_cell, cells)) for label, *cells in rows[shown].itertuples(name=None)]
            for rows in (result.typical_a, result.typical_b)
        ],
    )


def cards(result: Outcome) -> list[tuple[Hashable, str, str]]:
    """A title, a caption and a picture for each changed column or pair, and for the whole."""
    return [(p.title, p.caption, plots.plot(p.sides, p.partners)) for p in result._panels]


def figure(result: Outcome, names: tuple[str, str]) -> Figure:
    """The report's plots under its headline."""
    panels = result._panels
    panels_across = 3
    across = min(max(len(panels), 1), panels_across)
    down = math.ceil(len(panels) / across)
    caption_width = 55  # the characters that fit over one panel
    with plots.styled():
        size = plots.SIZE[0] * across, (plots.SIZE[1] + 0.6) * down + 1
        made = Figure(figsize=size, layout="constrained")
        made.suptitle(textwrap.fill(printable(verdict(result, names)[0]), 45 * across))
        grid = made.add_gridspec(max(down, 1), across)
        for place, (title, caption, sides, partners) in enumerate(panels):
            panel = made.add_subfigure(grid[place])
            plots.draw(panel.subplots(), sides, partners)
            lines = textwrap.wrap(printable(f"{title}: {caption}"), caption_width, max_lines=3)
            panel.suptitle("\n".join(lines), fontsize=9)
        keys = [Patch(color=colour) for colour in plots.COLOURS]
        made.legend(keys, map(printable, names), loc="outside lower center", ncols=2, frameon=False)
    return made


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e6 else str(value)[:60]
