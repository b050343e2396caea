"""A monitor's history as one HTML page."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from fourierswarm.monitoring.check import Check, Finding, title, verdict
from fourierswarm.monitoring.reference import Reference
from fourierswarm.render import html, plots

_WIDTH = 9.0  # inches
_MAPPED_COLUMNS = 30
_SHOWN_EPISODES = 20
_PLOTS_PER_EPISODE = 6
_LISTED_CHECKS = 50
_ALARM_COLOUR = "#c0392b"
_LINEAR_SCORES = 10  # the score's axis is logarithmic above this


class Episode(NamedTuple):
    """Consecutive checks that found a change with one beginning, and its culprits' plots."""

    first: Check
    last: Check
    cards: list[tuple[object, str, str]]


def page(
    name: str, reference: Reference, checks: Sequence[Check], run_length: float, notes: list[str]
) -> str:
    """A whole page."""
    runs = groupby(checks, lambda check: (check.since, check.muted))
    changes = [list(run) for (since, _), run in runs if since is not None]
    body = html.fragment(
        Path(__file__).with_suffix(".html"),
        name=name,
        reference=reference,
        checks=checks,
        run_length=run_length,
        remarks=notes,
        n_alarms=sum(check.alarm for check in checks),
        scores=_score_plot(checks) if checks else None,
        columns=_column_map(reference, checks) if checks else None,
        n_unmapped=len(reference.pool.names) - _MAPPED_COLUMNS,
        episodes=[_episode(reference, run) for run in changes[::-1][:_SHOWN_EPISODES]],
        n_unshown=len(changes) - _SHOWN_EPISODES,
        listed=checks[::-1][:_LISTED_CHECKS],
        title=title,
        verdict=verdict,
    )
    return html.page(name, body)


def _episode(reference: Reference, checks: list[Check]) -> Episode:
    """Each culprit has its first plot and its latest words, which rest on the most rows."""
    latest_first = [finding for check in checks[::-1] for finding in check._findings]
    plotted = {finding.place: finding for finding in latest_first if finding.plotted}
    latest = {finding.place: finding for finding in latest_first[::-1]}
    places = [k for k in dict.fromkeys(finding.place for finding in latest_first) if k in plotted]
    findings = [
        replace(plotted[k], change=latest[k].change, impact=latest[k].impact)
        for k in places[:_PLOTS_PER_EPISODE]
    ]
    return Episode(checks[0], checks[-1], [_card(reference, finding) for finding in findings])


def _card(reference: Reference, finding: Finding) -> tuple[object, str, str]:
    columns, pairs = reference.pool.encoder.columns, []
    for place, values in zip((finding.place, finding.partner or 0), finding.plotted, strict=False):
        column = columns[place]
        sides = [pd.Series(x, name=column.name) for x in (reference.shown.values[place], values)]
        if column.use == "words":
            sides = [side.astype(object).str.len().astype(float) for side in sides]
        elif column.use == "values" and column.spec.kind == "date":
            sides = [pd.to_datetime(side, unit="s") for side in sides]
        pairs.append(sides)
    impact = "" if finding.impact is None else f" (impact {finding.impact:.2f})"
    return columns[finding.place].name, finding.change + impact, plots.plot(*pairs)


def _score_plot(checks: Sequence[Check]) -> str:
    numbers = np.array([check.number for check in checks])
    scores = np.array([check.score for check in checks])
    with plots.styled():
        figure = Figure(figsize=(_WIDTH, 2.8), layout="constrained")
        axes = figure.subplots()
        axes.plot(numbers, scores, ".-", color=plots.COLOURS[0], markersize=4, label="score")
        alone = [check.batch_score for check in checks]
        axes.plot(numbers, alone, color="#999", linewidth=0.8, zorder=1, label="the batch alone")
        thresholds = [check.threshold for check in checks]
        edges = np.append(numbers, numbers[-1] + 1) - 0.5
        axes.stairs(thresholds, edges, baseline=None, color="black", ls="--", label="threshold")
        for kind, colour in (("alarm", _ALARM_COLOUR), ("muted", plots.COLOURS[1])):
            if (chosen := np.array([getattr(check, kind) for check in checks])).any():
                axes.plot(numbers[chosen], scores[chosen], "o", color=colour, ms=5, label=kind)
        top = max(1.5 * scores.max(), 2 * max(thresholds))
        if top > 2 * _LINEAR_SCORES:
            axes.set_yscale("symlog", linthresh=_LINEAR_SCORES, linscale=2)
            axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.set(ylim=(-0.3, top), ylabel="score")
        _mark_checks(axes, numbers)
        figure.legend(loc="outside upper right", ncols=5, frameon=False)
    return plots.data_url(figure)


def _column_map(reference: Reference, checks: Sequence[Check]) -> str:
    """A culprit that changed only in its relation to others is given the check's whole score."""
    scores = np.transpose([check._scores for check in checks])
    for place, check in enumerate(checks):
        for finding in check._findings:
            if scores[finding.place, place] < check.threshold:
                scores[finding.place, place] = check.score
    order = np.argsort(-scores.max(axis=1), kind="stable")[:_MAPPED_COLUMNS]
    numbers, threshold = np.array([check.number for check in checks]), checks[-1].threshold
    shades = [(0, "#f7f7f7"), (0.25, plots.COLOURS[1]), (1, _ALARM_COLOUR)]
    with plots.styled():
        figure = Figure(figsize=(_WIDTH, 1.2 + 0.22 * len(order)), layout="constrained")
        axes = figure.subplots()
        mesh = axes.pcolormesh(
            np.append(numbers, numbers[-1] + 1) - 0.5,
            np.arange(len(order) + 1) - 0.5,
            scores[order],
            cmap=LinearSegmentedColormap.from_list("scores", shades),
            norm=Normalize(0, 4 * threshold),
            rasterized=True,
        )
        axes.set_yticks(range(len(order)), [plots.label(reference.pool.names[k]) for k in order])
        axes.invert_yaxis()
        _mark_checks(axes, numbers)
        bar = figure.colorbar(mesh, ax=axes, extend="max", pad=0.02, aspect=4 + len(order))
        bar.set_ticks(
            [0, threshold, 4 * threshold], labels=["0", "threshold", f"{4 * threshold:.0f}"]
        )
    return plots.data_url(figure)


def _mark_checks(axes: Axes, numbers: np.ndarray) -> None:
    axes.set(xlim=(numbers[0] - 0.5, numbers[-1] + 0.5), xlabel="check")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
