"""A monitor's history as one HTML page."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from fourierswarm.explain.observed import drawable
from fourierswarm.monitoring.check import Check, Finding, title, verdict
from fourierswarm.monitoring.reference import Reference
from fourierswarm.render import html, plots

_WIDTH = 9.0  # inches
_MAPPED_COLUMNS = 30
_LISTED_CHECKS = 50
_ALARM_COLOUR = "#c0392b"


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
    shown_episodes = 20
    body = html.fragment(
        Path(__file__).with_suffix(".html"),
        name=name,
        reference=reference,
        checks=checks,
        run_length=run_length,
        remarks=notes,
        n_alarms=sum(check.alarm for check in checks),
        scores=_score_plot(checks) if checks else None,
        performance=_performance_plot(checks),
        segments=_segments(checks),
        columns=_column_map(reference, checks) if checks else None,
        n_unmapped=len(reference.pool.names) - _MAPPED_COLUMNS,
        episodes=[_episode(reference, run) for run in changes[::-1][:shown_episodes]],
        n_unshown=len(changes) - shown_episodes,
        listed=checks[::-1][:_LISTED_CHECKS],
        title=title,
        verdict=verdict,
    )
    return html.page(name, body)


def _episode(reference: Reference, checks: list[Check]) -> Episode:
    """Each culprit has its latest plot, beside the words that came with it."""
    plotted = {each.place: each for check in checks for each in check._findings if each.plotted}
    ranked = dict.fromkeys(each.place for check in checks[::-1] for each in check._findings)
    plots_per_episode = 6
    findings = [plotted[place] for place in ranked if place in plotted][:plots_per_episode]
    return Episode(checks[0], checks[-1], [_card(reference, finding) for finding in findings])


def _card(reference: Reference, finding: Finding) -> tuple[object, str, str]:
    columns, usual, pairs = (
        reference.pool.encoder.columns,
        reference.shown.within(finding.segment),
        [],
    )
    for place, values in zip((finding.place, finding.partner or 0), finding.plotted, strict=False):
        sides = (pd.Series(x, name=columns[place].name) for x in (usual.values[place], values))
        pairs.append([drawable(columns[place], side) for side in sides])
    name = columns[finding.place].name
    if reference.segments and finding.segment is not None:
        name = f"{name}, in {reference.segments.column.levels[finding.segment]}"
    impact = "" if finding.impact is None else f" (impact {finding.impact:.2f})"
    return name, finding.change + impact, plots.plot(*pairs)


def _performance_plot(checks: Sequence[Check]) -> str | None:
    """A panel for each metric."""
    known = [check._performance for check in checks if check._performance]
    if not known:
        return None
    numbers, metrics = np.array([check.number for check in checks]), known[0].metrics
    with plots.styled():
        figure = Figure(figsize=(_WIDTH, 0.8 + 1.5 * len(metrics)), layout="constrained")
        panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
        for place, (axes, metric) in enumerate(zip(panels, metrics, strict=True)):
            usual, estimate, low, high, observed = np.array([p.figures[place] for p in known]).T
            has_fallen = np.array([metric in each.fallen for each in known])
            axes.axhline(usual[0], color="black", ls="--", linewidth=1, label="reference")
            axes.vlines(numbers, low, high, plots.COLOURS[0], lw=4, alpha=0.3, label="90% interval")
            axes.plot(numbers, estimate, ".-", color=plots.COLOURS[0], ms=4, label="estimate")
            axes.plot(numbers, observed, "x", color="#444", ms=5, label="observed")
            fallen = numbers[has_fallen], observed[has_fallen]
            axes.plot(*fallen, "o", color=_ALARM_COLOUR, ms=5, label="alarm")
            _mark_checks(axes, numbers)
            axes.set(ylabel=metric)
            axes.label_outer()
        handles = panels[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper right", ncols=5, frameon=False)
    return plots.data_url(figure)


def _segments(checks: Sequence[Check]) -> list[tuple[str, list[Check]]]:
    """Each segment that was at fault, the latest first, with its checks in order."""
    labels = dict.fromkeys(label for check in checks[::-1] for label in check.segments)
    return [(label, [c for c in checks if label in c.segments]) for label in labels][
        :_LISTED_CHECKS
    ]


def _score_plot(checks: Sequence[Check]) -> str:
    numbers = np.array([check.number for check in checks])
    scores = np.array([check.score for check in checks])
    linear_scores = 10  # the score's axis is logarithmic above this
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
            marked = [
                check.since is not None and check.muted == (kind == "muted") for check in checks
            ]
            if (chosen := np.array(marked)).any():
                axes.plot(numbers[chosen], scores[chosen], "o", color=colour, ms=5, label=kind)
        if marks := [check.number + 0.5 for check in checks if check.accepted]:
            in_height = axes.get_xaxis_transform()
            axes.vlines(marks, 0, 1, "#2a7d46", ":", label="a new normal", transform=in_height)
        top = max(1.5 * scores.max(), 2 * max(thresholds))
        if top > 2 * linear_scores:
            axes.set_yscale("symlog", linthresh=linear_scores, linscale=2)
            axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.set(ylim=(-0.3, top), ylabel="score")
        _mark_checks(axes, numbers)
        figure.legend(loc="outside upper right", ncols=6, frameon=False)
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
