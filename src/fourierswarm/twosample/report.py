"""A comparison in pictures: as an HTML page, or as a matplotlib figure."""

import math
import textwrap
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fourierswarm.render import html, plots
from fourierswarm.render.text import printable
from fourierswarm.twosample.summary import column_pvalue, verdict

if TYPE_CHECKING:
    from fourierswarm.twosample.result import Comparison

_LISTED_COLUMNS = 30  # more would bury the typical rows below them
_SHOWN_COLUMNS = 8  # of a typical row: what fits across a page
_PANELS_ACROSS = 3
_CAPTION_WIDTH = 55  # the characters that fit over one panel
_MIN_SCORES = 20  # on each side, for a histogram


class Panel(NamedTuple):
    """A column on both sides, perhaps against its partner."""

    title: Hashable
    caption: str
    sides: list[pd.Series]
    partners: list[pd.Series] | None = None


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
        columns=[
            (name, pvalue <= result.level, column_pvalue(result, pvalue), effect, change)
            for name, pvalue, _, _, change, effect in result.columns.head(
                _LISTED_COLUMNS
            ).itertuples()
        ],
        shown=list(shown),
        typical=[
            [(label, *map(_cell, cells)) for label, *cells in rows[shown].itertuples(name=None)]
            for rows in (result.typical_a, result.typical_b)
        ],
    )


def cards(result: "Comparison") -> list[tuple[Hashable, str, str]]:
    """A title, a caption and a picture for each changed column or pair, and for the whole."""
    return [(p.title, p.caption, plots.plot(p.sides, p.partners)) for p in _panels(result)]


def figure(result: "Comparison", names: tuple[str, str]) -> Figure:
    """The report's plots under its headline."""
    panels = _panels(result)
    across = min(max(len(panels), 1), _PANELS_ACROSS)
    down = math.ceil(len(panels) / across)
    with plots.styled():
        size = plots.SIZE[0] * across, (plots.SIZE[1] + 0.6) * down + 1
        made = Figure(figsize=size, layout="constrained")
        made.suptitle(textwrap.fill(printable(verdict(result, names)[0]), 45 * across))
        grid = made.add_gridspec(max(down, 1), across)
        for place, (title, caption, sides, partners) in enumerate(panels):
            panel = made.add_subfigure(grid[place])
            plots.draw(panel.subplots(), sides, partners)
            lines = textwrap.wrap(printable(f"{title}: {caption}"), _CAPTION_WIDTH, max_lines=3)
            panel.suptitle("\n".join(lines), fontsize=9)
        keys = [Patch(color=colour) for colour in plots.COLOURS]
        made.legend(keys, map(printable, names), loc="outside lower center", ncols=2, frameon=False)
    return made


def _panels(result: "Comparison") -> list[Panel]:
    panels, drawn, samples = [], set(), result._samples
    for name, _, _, partner, change, _ in result.columns.itertuples(name=None):
        is_sampled = all(each in samples[0] for each in (name, partner) if each is not None)
        if change and is_sampled and (partner, name) not in drawn:
            drawn.add((name, partner))
            partners = None if partner is None else [sample[partner] for sample in samples]
            panels.append(Panel(name, change, [sample[name] for sample in samples], partners))
    if min(map(len, result._scores)) > _MIN_SCORES:
        caption = "a model's score for each row; the less overlap, the larger the difference"
        panels.append(Panel("All columns together", caption, list(map(pd.Series, result._scores))))
    return panels


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e6 else str(value)[:60]
