"""A balance in pictures: as an HTML page, or as a matplotlib figure."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from fourierswarm.render import html, plots
from fourierswarm.weighting.result import CLOSE, Balance, shown_columns, verdict


def page(result: Balance, names: tuple[str, str]) -> str:
    """A whole page."""
    return html.page(" weighted to ".join(names), fragment(result, names))


def fragment(result: Balance, names: tuple[str, str]) -> str:
    """The page's body, for a notebook."""
    return html.fragment(
        Path(__file__).with_suffix(".html"),
        result=result,
        verdict=verdict(result, names),
        picture=plots.data_url(figure(result)),
        columns=list(shown_columns(result, 100).itertuples(name=None)),
    )


def figure(result: Balance) -> Figure:
    """The standardised differences (a Love plot), beside a histogram of the weights."""
    shown = shown_columns(result, 25)[::-1]
    with plots.styled():
        made = Figure(figsize=(9, max(3, 1 + 0.22 * len(shown))), layout="constrained")
        axes, histogram = made.subplots(1, 2, width_ratios=[3, 2])
        places = np.arange(len(shown))
        axes.hlines(places, shown.before, shown.after, color="0.8")
        for name, colour, marker in zip(("before", "after"), plots.COLOURS, "oD", strict=True):
            axes.plot(shown[name], places, marker, color=colour, label=name, clip_on=False)
        axes.axvline(CLOSE, color="0.5", linestyle=":")
        axes.set_yticks(places, list(map(plots.label, shown.index)))
        axes.set(xlabel="standardised difference from the target", xlim=0, ylim=(-1, len(shown)))
        axes.legend(frameon=False, loc="lower right")
        _draw_weights(histogram, result)
        for each in axes, histogram:
            each.spines[["top", "right"]].set_visible(False)
    return made


def _draw_weights(axes: Axes, result: Balance) -> None:
    weights = result.weights.clip(0.01)  # the first bin has all that hardly count
    edges = np.geomspace(min(weights.min(), 0.5), max(weights.max(), 2), 31)
    shares = np.histogram(weights, edges)[0] * 100 / len(weights)
    axes.stairs(shares, edges, fill=True, color=plots.COLOURS[1])
    axes.set(xscale="log", xlabel="weight", ylabel="% of the sample's rows")
    axes.set_xticks(
        [t for t in (0.01, 0.1, 0.5, 1, 2, 5, 10, 100, 1000) if edges[0] <= t <= edges[-1]]
    )
    axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes.set_title(f"{len(weights):,} rows are worth {result.n_effective:,.0f}", fontsize=9)
