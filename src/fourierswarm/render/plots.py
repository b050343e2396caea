"""Small plots of how two sides differ."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from fourierswarm.render.text import printable

COLOURS = ("#0072b2", "#e69f00")
SIZE = (4.2, 2.6)  # of one plot, in inches
_BARS = 8  # a column with no more values than this is drawn as categories
# The browser draws the text, in any script, and "$" starts no formula.
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "svg.hashsalt": "fourierswarm",
}


def plot(sides: Sequence[pd.Series], partners: Sequence[pd.Series] | None = None) -> str:
    """One column on both sides, or against its partner: an SVG picture as a data URL."""
    with styled():
        figure = Figure(figsize=SIZE, layout="constrained")
        draw(figure.subplots(), sides, partners)
    return data_url(figure)


def data_url(figure: Figure) -> str:
    """A figure as SVG, for the `src` of an image."""
    file = io.BytesIO()
    with styled():
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


@contextmanager
def styled() -> Iterator[None]:
    """The context to make a figure in."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        yield


def draw(axes: Axes, sides: Sequence[pd.Series], partners: Sequence[pd.Series] | None) -> None:
    """Histograms or bars for one column; with a partner, a scatter plot or a heat map."""
    axes.spines[["top", "right"]].set_visible(False)
    if partners is not None and _are_categories(sides) and _are_categories(partners):
        _heat_map(axes, sides, partners)
    elif partners is not None:
        _scatter(axes, sides, partners)
    elif _are_dates(sides):
        _histograms(axes, _as_days(sides))
        _mark_dates(axes.xaxis)
    elif _are_categories(sides):
        _bars(axes, sides)
    else:
        _histograms(axes, sides)


def _are_categories(sides: Sequence[pd.Series]) -> bool:
    if not (is_numeric_dtype(sides[0]) or _are_dates(sides)):
        return True
    return pd.concat(sides).replace([np.inf, -np.inf], np.nan).nunique() <= _BARS


def _are_dates(sides: Sequence[pd.Series]) -> bool:
    return all(side.dtype.kind == "M" for side in sides)


def _as_days(sides: Sequence[pd.Series]) -> list[pd.Series]:
    return [pd.Series(dates.date2num(side.to_numpy())) for side in sides]


def _mark_dates(axis: Axis) -> None:
    axis.set_major_locator(locator := dates.AutoDateLocator(maxticks=6))
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def label(value: object) -> str:
    """A value as a short, printable line."""
    if pd.isna(value) is True:
        return "(missing)"
    text = printable(f"{value:.10g}" if isinstance(value, float) else value)
    longest_label = 24  # characters
    return text if len(text) <= longest_label else text[: longest_label - 1] + "…"


def _span(sides: Sequence[pd.Series]) -> tuple[float, float]:
    """Where nearly all the values lie."""
    values = np.concatenate([side.to_numpy(np.float64) for side in sides])
    values = np.append(values[np.isfinite(values)], [] if np.isfinite(values).any() else 0.0)
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    return (low, high) if low < high else (values.min() - 0.5, values.max() + 0.5)


def _grid_unit(sides: Sequence[pd.Series], low: float, high: float) -> float | None:
    """The spacing of the values between `low` and `high`, if they lie on a grid."""
    values = np.unique(np.concatenate([side.to_numpy(np.float64) for side in sides]))
    values = values[(low <= values) & (values <= high)]
    grid_slack = 0.05  # of a step, since a grid's values may have been rounded
    if len(values) > _BARS:
        steps = np.diff(values) / np.median(np.diff(values))
        if np.allclose(steps, np.maximum(steps.round(), 1), atol=grid_slack):
            return float(np.ptp(values) / steps.round().sum())
    return None if (values % 1).any() else 1.0


def _histograms(axes: Axes, sides: Sequence[pd.Series]) -> None:
    low, high = _span(sides)
    count = int(np.clip(min(map(len, sides)) ** 0.5, 8, 30))
    edges = np.linspace(low, high, count + 1)
    if unit := _grid_unit(sides, low, high):  # bins with unequal numbers of points make a comb
        n_points = round((high - low) / unit) + 1
        step = np.ceil(n_points / count)
        edges = low + unit * (step * np.arange(np.ceil(n_points / step) + 1) - 0.5)
    for side, colour in zip(sides, COLOURS, strict=True):
        shares = np.histogram(side.dropna().clip(low, high), edges)[0] * 100 / max(len(side), 1)
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.3)
        axes.stairs(shares, edges, color=colour)
    axes.set_ylabel("% of rows")
    axes.locator_params(axis="x", nbins=5)
    if any(side.hasnans for side in sides):
        axes.set_xlabel("missing: " + " → ".join(f"{side.isna().mean():.1%}" for side in sides))


def _bars(axes: Axes, sides: Sequence[pd.Series]) -> None:
    shares = pd.concat(
        [side.value_counts(normalize=True, dropna=False) for side in sides], axis=1
    ).fillna(0)
    shares = shares.iloc[
        np.argsort(np.abs(shares.iloc[:, 0] - shares.iloc[:, 1]).to_numpy())[-_BARS:]
    ]
    shares = shares.sort_index(ascending=False) if is_numeric_dtype(sides[0]) else shares
    places = np.arange(len(shares))
    for index, colour in enumerate(COLOURS):
        axes.barh(places + 0.2 - 0.4 * index, 100 * shares.iloc[:, index], 0.4, color=colour)
    axes.set_yticks(places, list(map(label, shares.index)))
    axes.set_xlabel("% of rows")


def _mark_levels(axis: Axis, sides: Sequence[pd.Series]) -> list[np.ndarray]:
    """Put the commonest levels on the axis, and give each cell's place there, or −1."""
    levels = pd.concat(sides).value_counts(dropna=False).index[:_BARS]
    levels = levels.sort_values() if is_numeric_dtype(levels) else levels
    labels = list(map(label, levels))
    axis.set_ticks(range(len(levels)), labels)
    if axis.axis_name == "x" and sum(map(len, labels)) > 30:  # type: ignore[attr-defined]
        for text in axis.get_ticklabels():
            text.set(rotation=35, ha="right", rotation_mode="anchor")
    return [levels.get_indexer(side) for side in sides]


def _heat_map(axes: Axes, sides: Sequence[pd.Series], partners: Sequence[pd.Series]) -> None:
    """Each pair of levels in the colour of the side that has the larger share of it."""
    places = _mark_levels(axes.xaxis, sides), _mark_levels(axes.yaxis, partners)
    change = np.zeros((len(axes.get_yticks()) + 1, len(axes.get_xticks()) + 1))
    for x, y, sign in zip(*places, (-1, 1), strict=True):
        np.add.at(change, (y, x), sign * 100 / len(x))
    change = change[:-1, :-1]  # the rarer levels fell in the last row and column
    colours = LinearSegmentedColormap.from_list("sides", [COLOURS[0], "white", COLOURS[1]])
    edges = (np.arange(count + 1) - 0.5 for count in change.shape[::-1])
    mesh = axes.pcolormesh(*edges, change, cmap=colours, norm=CenteredNorm())
    axes.figure.colorbar(mesh, ax=axes, label="change in % of rows")
    axes.set(xlabel=label(sides[0].name), ylabel=label(partners[0].name))


def _scatter(axes: Axes, sides: Sequence[pd.Series], partners: Sequence[pd.Series]) -> None:
    rng, places = np.random.default_rng(0), []
    for columns, axis, limit in (
        (sides, axes.xaxis, axes.set_xlim),
        (partners, axes.yaxis, axes.set_ylim),
    ):
        axis.set_label_text(label(columns[0].name))
        if _are_categories(columns):
            codes = [np.where(own < 0, np.nan, own) for own in _mark_levels(axis, columns)]
            places.append([own + rng.uniform(-0.3, 0.3, len(own)) for own in codes])
            continue
        if _are_dates(columns):
            columns = _as_days(columns)
            _mark_dates(axis)
        low, high = _span(columns)
        limit(low - (high - low) / 10, high + (high - low) / 10)
        places.append([side.to_numpy(np.float64) for side in columns])
    points = 400  # of each side in a scatter plot; more hide each other
    for x, y, colour in zip(*places, COLOURS, strict=True):
        axes.plot(x[:points], y[:points], ".", color=colour, markersize=3, alpha=0.6)
